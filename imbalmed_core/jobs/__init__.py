"""Long-running work."""
