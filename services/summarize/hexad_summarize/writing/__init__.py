"""Generate summaries and items, and check them against the transcript."""
