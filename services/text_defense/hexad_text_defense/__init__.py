"""Robust text: classify text under attack, and audit training data."""
