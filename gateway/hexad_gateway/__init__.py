"""The gateway: one data plane, with HTTP and gRPC adapters."""
