"""Meeting minutes from transcripts and recordings."""
