"""The `splice-variants` task: what a change of bases does to the splice sites near it."""
