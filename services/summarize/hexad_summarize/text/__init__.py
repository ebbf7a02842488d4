"""A transcript's utterances, sentences, words and speakers."""
