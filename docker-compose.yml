# The team deployment: see docs/guides/deploy.md.
name: evalreg

x-evalreg: &evalreg
  build: .
  init: true
  restart: unless-stopped
  # Brings in named endpoints, webhooks and the other settings, whose names this file cannot know.
  env_file:
    - path: .env
      required: false
  environment:
    EVALREG_HOME: /data
    EVALREG_REQUIRE_AUTH: "true"
    EVALREG_BROKER_URL: redis://redis:6379/0
    EVALREG_DATABASE_URL: postgresql://evalreg@postgres:5432/evalreg
    # Kept out of the address, where it would need percent-encoding.
    PGPASSWORD: &password ${EVALREG_POSTGRES_PASSWORD:?Set it in .env. There is no default.}
    OLLAMA_BASE_URL: ${OLLAMA_BASE_URL:-http://host.docker.internal:11434}
    # Under other names, so that a key from the shell is never sent to an address from .env.
    EVALREG_COMPOSE_OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
    EVALREG_COMPOSE_OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    EVALREG_COMPOSE_ANTHROPIC_BASE_URL: ${ANTHROPIC_BASE_URL:-}
    EVALREG_COMPOSE_ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    # The host's paths mean nothing in a container, so its certificates are mounted below.
    REQUESTS_CA_BUNDLE: ""
    CURL_CA_BUNDLE: ""
    SSL_CERT_FILE: /etc/evalreg-ca
    SSL_CERT_DIR: /etc/evalreg-ca:/etc/ssl/certs
  volumes:
    - &authorities
      type: bind
      source: ${REQUESTS_CA_BUNDLE:-${CURL_CA_BUNDLE:-${SSL_CERT_FILE:-/dev/null}}}
      target: /etc/evalreg-ca
      read_only: true
  extra_hosts:
    - host.docker.internal:host-gateway
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  # A stopping worker waits up to 20 s for the calls in flight, then stores them.
  stop_grace_period: 30s

x-checked: &checked
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  web:
    <<: *evalreg
    command: [evalreg, serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${EVALREG_PUBLISH:-127.0.0.1:8080}:8080
    volumes:
      - home:/data
      - *authorities
    healthcheck:
      <<: *checked
      test: [CMD, python, scripts/healthcheck.py, web, "8080"]

  worker:
    <<: *evalreg
    command: [evalreg, worker]
    healthcheck:
      <<: *checked
      test: [CMD, python, scripts/healthcheck.py, worker]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: evalreg
      POSTGRES_DB: evalreg
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      # Over TCP, because the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, evalreg]

  redis:
    image: redis:7
    restart: unless-stopped
    # Its messages only wake a worker, so it keeps nothing on disk.
    command: [redis-server, --save, ""]
    healthcheck:
      <<: *checked
      test: [CMD, redis-cli, -e, -p, "6379", ping]

volumes:
  home:
  postgres:
