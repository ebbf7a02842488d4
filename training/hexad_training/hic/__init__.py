"""Recipes for the hic service."""
