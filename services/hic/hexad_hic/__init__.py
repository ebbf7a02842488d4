"""The hic service: contact map forecasting and TAD calling."""
