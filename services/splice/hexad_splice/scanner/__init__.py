"""The splice-site scanner, on which all four tasks are built."""
