"""The splice service: splice sites in DNA."""
