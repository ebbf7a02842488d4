"""The task eeg-seizure."""
