"""Recipes of the text_defense service."""
