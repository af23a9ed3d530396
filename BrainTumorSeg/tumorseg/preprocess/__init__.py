"""Registration and brain extraction."""
