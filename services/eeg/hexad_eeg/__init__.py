"""The eeg service: movement decoded from EEG, and seizures forecast."""
