"""The `rst-relation` task."""
