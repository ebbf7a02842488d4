"""The task hic-forecast."""
