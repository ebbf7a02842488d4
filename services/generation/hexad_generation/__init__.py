"""Discourse: see how a text's clauses relate, and steer what is written next."""
