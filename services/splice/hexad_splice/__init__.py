"""RNA splicing: find splice sites in DNA, and see what variants do to them."""
