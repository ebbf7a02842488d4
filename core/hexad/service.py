"""A package's tasks as a BentoML service, which its `hexad.services` entry point names."""

from hexad.serving.app import domain_service

__all__ = ["domain_service"]
