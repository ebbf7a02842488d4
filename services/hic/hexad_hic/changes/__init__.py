"""The task hic-changes."""
