# docker compose -f docker-compose.yml -f deploy/docker-compose.gpu.yml up --build
services:
  splice:
    build:
      args: {EXTRAS: "serve,tables,splice,gpu"}
    environment:
      HEXAD_DEVICE: cuda
    deploy: &gpu
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  hic:
    build:
      args: {EXTRAS: "serve,tables,hic,gpu"}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  eeg:
    build:
      args: {EXTRAS: "serve,tables,eeg,gpu"}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  summarize:
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  generation:
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  text-defense:
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
