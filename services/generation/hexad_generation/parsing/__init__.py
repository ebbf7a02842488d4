"""The discourse parser, and the `rst-parse` task."""
