"""Recipes of the splice service."""
