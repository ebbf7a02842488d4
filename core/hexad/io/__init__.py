"""Inputs, outputs and the file formats that every task shares."""
