"""The media types that several tasks' writers have."""

TEXT = "text/plain; charset=utf-8"
HTML = "text/html; charset=utf-8"
PNG = "image/png"
ZIP = "application/zip"
