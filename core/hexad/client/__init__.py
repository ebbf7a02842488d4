"""Hexad from Python: in this process, or on a gateway, with the same calls."""
