"""The hic service: forecasts of contact maps, and their domains."""
