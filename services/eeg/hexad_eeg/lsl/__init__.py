"""Lab Streaming Layer: decode its streams, and replay a file as such."""
