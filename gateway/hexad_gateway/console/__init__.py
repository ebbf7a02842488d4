"""The web console: its static files and their routes."""
