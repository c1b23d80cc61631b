# Put CONSOLE_SECRET_KEY and POSTGRES_PASSWORD in a file named .env. docs/deployment.md has the steps.
x-required: ${CONSOLE_SECRET_KEY:?set it in .env}

services:
  console:
    build: .
    env_file: [compose.env, .env]  # the last wins, and anything under `environment` would override both
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["console:/data"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17  # the Dockerfile installs the client tools of the same version
    environment:
      POSTGRES_USER: console
      POSTGRES_DB: console
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "console"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    command: ["redis-server", "--save", "", "--appendonly", "no"]
    restart: unless-stopped

volumes:
  console:
  postgres:
