"""Whole runs: scoring files with a journal to resume from, and running a recipe."""
