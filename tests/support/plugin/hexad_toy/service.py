from hexad.serving.app import domain_service

service = domain_service("toy")
