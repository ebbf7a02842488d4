"""Detect action items and decisions, with their owners and due dates."""
