"""Convert and run the parser's encoder and the language model."""
