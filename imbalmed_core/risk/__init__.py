"""The clinical risk model."""
