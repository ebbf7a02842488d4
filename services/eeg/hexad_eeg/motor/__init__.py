"""The tasks `eeg-motor` and `eeg-finger`."""
