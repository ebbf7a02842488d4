"""The `rst-complete` task: decoding that is steered by the parser."""
