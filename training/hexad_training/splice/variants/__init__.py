"""Training and evaluation of `splice-variants`."""
