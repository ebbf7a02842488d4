"""Recipes for the eeg service."""
