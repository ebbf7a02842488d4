"""Genome folding: call the domains of Hi-C maps, and follow them over time."""
