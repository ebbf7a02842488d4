# docker compose -f docker-compose.yml -f deploy/docker-compose.gpu.yml up --build
services:
  splice:
    build:
      args: {EXTRAS: "serve,tables,splice,gpu", TORCH: cuda}
    environment:
      HEXAD_DEVICE: cuda
    deploy: &gpu
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  hic:
    build:
      args: {EXTRAS: "serve,tables,hic,gpu", TORCH: cuda}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  eeg:
    build:
      args: {EXTRAS: "serve,tables,eeg,gpu", TORCH: cuda}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  summarize:
    build:
      args: {TORCH: cuda}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  generation:
    build:
      args: {TORCH: cuda}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
  text-defense:
    build:
      args: {TORCH: cuda}
    environment:
      HEXAD_DEVICE: cuda
    deploy: *gpu
