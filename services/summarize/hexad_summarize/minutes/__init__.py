"""The `meeting-minutes` task."""
