"""The BentoML service."""

from hexad.serving.backend import domain_service

service = domain_service("eeg")
