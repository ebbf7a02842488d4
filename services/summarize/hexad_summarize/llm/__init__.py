"""Minutes by a large language model, whose every item cites lines that are then checked."""
