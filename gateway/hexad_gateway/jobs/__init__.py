"""Durable jobs: their store, the runner that takes them to services, and their routes."""
