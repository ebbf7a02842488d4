"""Recipes for the generation service."""
