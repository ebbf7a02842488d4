"""Model bundles: their store, their pretrained bases and conversions, and a loaded model."""
