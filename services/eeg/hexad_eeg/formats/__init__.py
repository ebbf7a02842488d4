"""Recordings from the files that devices and data sets have."""
