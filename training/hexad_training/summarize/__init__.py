"""Recipes for meeting minutes."""
