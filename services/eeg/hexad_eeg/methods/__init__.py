"""What turns windows of signal into scores."""
