"""The task hic-tads."""
