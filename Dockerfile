FROM python:3.11-slim

# EXTRAS picks what the image can run: "serve" for the gateway, "serve,tables,splice" for a service.
ARG EXTRAS=serve,tables,splice
# Torch's CUDA build, which is PyPI's, takes several gigabytes more. TORCH=cuda picks it.
ARG TORCH=cpu

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY core core
COPY examples examples
COPY gateway gateway
COPY services services
COPY training training
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --constraint constraints.txt \
        $([ "$TORCH" = cuda ] || echo --torch-backend cpu) ".[${EXTRAS}]" \
    && useradd --create-home --uid 10001 hexad \
    && install --directory --owner hexad /data

USER 10001
WORKDIR /home/hexad
ENV HEXAD_HOME=/data HEXAD_CACHE=/data/cache HF_HOME=/data/huggingface
CMD ["hexad", "serve", "--host", "0.0.0.0", "--make-key"]
