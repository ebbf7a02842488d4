"""Meetings: turn a transcript or a recording into minutes."""
