"""What the recipes share: the training loop, LoRA, export and provenance."""
