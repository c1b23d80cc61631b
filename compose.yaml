# Put CONSOLE_SECRET_KEY and POSTGRES_PASSWORD in a file named .env. docs/deployment.md has the steps.
services:
  console:
    build: .
    env_file: .env
    environment:
      CONSOLE_SECRET_KEY: ${CONSOLE_SECRET_KEY:?set it in .env}
      DATABASE_URL: postgresql://console@postgres/console
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      REDIS_URL: redis://redis/0
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["console:/data"]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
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
