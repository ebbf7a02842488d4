"""Text classification that holds up under attack, and audits of training data."""
