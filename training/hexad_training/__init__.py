"""Recipes: training, evaluation and export, a subpackage for each service."""
