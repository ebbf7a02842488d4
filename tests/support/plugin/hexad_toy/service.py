from hexad.service import domain_service

service = domain_service("toy")
