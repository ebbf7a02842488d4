"""Discourse parsing, and text generation that is steered by discourse relations."""
