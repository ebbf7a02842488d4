"""Recordings: their channels and events, and the windows that are cut from them."""
