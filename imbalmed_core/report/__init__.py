"""The patient's PDF."""
