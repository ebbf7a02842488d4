name: hexad

x-hexad: &hexad
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-healthcheck: &healthcheck
  test:
    - CMD
    - python
    - -c
    - import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['HEXAD_PORT']), timeout=4); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)
  interval: 10s
  timeout: 5s
  start_period: 60s

services:
  gateway:
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: serve}
    command: [hexad, serve, --make-key]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "8000"
      HEXAD_GRPC_PORT: "8001"
      HEXAD_HOME: /data
      HEXAD_API_KEYS: ${HEXAD_API_KEYS:-}
      HEXAD_UPSTREAMS: splice=http://splice:3000,summarize=http://summarize:3001,generation=http://generation:3002,text_defense=http://text-defense:3003,hic=http://hic:3004,eeg=http://eeg:3005
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:8001:8001
    volumes:
      - models:/data
    healthcheck: *healthcheck
    depends_on:
      splice: {condition: service_healthy}
      hic: {condition: service_healthy}
      eeg: {condition: service_healthy}
      summarize: {condition: service_started}  # its first start downloads models
      generation: {condition: service_started}
      text-defense: {condition: service_started}

  splice:
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: "serve,tables,splice"}
    command: [hexad, serve, splice, --no-gateway, --preload]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "3000"
      HEXAD_HOME: /data
    volumes:
      - models:/data
    healthcheck: *healthcheck

  hic:
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: "serve,tables,hic"}
    command: [hexad, serve, hic, --no-gateway, --preload]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "3004"
      HEXAD_HOME: /data
    volumes:
      - models:/data
    healthcheck: *healthcheck

  eeg:
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: "serve,tables,eeg"}
    command: [hexad, serve, eeg, --no-gateway, --preload]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "3005"
      HEXAD_HOME: /data
    volumes:
      - models:/data
    healthcheck: *healthcheck

  summarize:
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: "serve,tables,summarize,audio,llm"}
    command: [hexad, serve, summarize, --no-gateway, --preload]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "3001"
      HEXAD_HOME: /data
      HEXAD_LLM_URL: ${HEXAD_LLM_URL:-}
      HEXAD_LLM_MODEL: ${HEXAD_LLM_MODEL:-}
      HEXAD_LLM_KEY: ${HEXAD_LLM_KEY:-}
    volumes:
      - models:/data
    healthcheck:
      <<: *healthcheck
      start_period: 20m

  generation:
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: "serve,tables,generation"}
    command: [hexad, serve, generation, --no-gateway, --preload]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "3002"
      HEXAD_HOME: /data
    volumes:
      - models:/data
    healthcheck:
      <<: *healthcheck
      start_period: 20m

  text-defense:  # a host's name may not hold an underscore
    <<: *hexad
    build:
      context: .
      args: {EXTRAS: "serve,tables,text-defense"}
    command: [hexad, serve, text_defense, --no-gateway, --preload]
    environment:
      HEXAD_HOST: 0.0.0.0
      HEXAD_PORT: "3003"
      HEXAD_HOME: /data
    volumes:
      - models:/data
    healthcheck:
      <<: *healthcheck
      start_period: 20m

volumes:
  models:
