"""The `text-classify` task: purify a text, classify it and certify the label."""
