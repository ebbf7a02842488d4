"""Brain signals: decode movement from EEG, and forecast seizures."""
