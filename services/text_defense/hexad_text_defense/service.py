"""The BentoML service."""

from hexad.service import domain_service

service = domain_service("text_defense")
