FROM python:3.11-slim

# EXTRAS picks what the image can run: "serve" for the gateway, "serve,tables,splice" for a service.
ARG EXTRAS=serve,tables,splice

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY core core
COPY examples examples
COPY gateway gateway
COPY services services
COPY training training
RUN pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]" \
    && useradd --create-home --uid 10001 hexad \
    && install --directory --owner hexad /data

USER 10001
WORKDIR /home/hexad
ENV HEXAD_HOME=/data HEXAD_CACHE=/data/cache HF_HOME=/data/huggingface
CMD ["hexad", "serve", "--host", "0.0.0.0", "--make-key"]
