"""Convert and run the classifier, the masked language model and the sentence encoder."""
