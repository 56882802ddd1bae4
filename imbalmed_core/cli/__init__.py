"""The `imbalmed` command."""
