"""What the services and the gateway share: their BentoML factory, HTTP helpers and the hop."""
