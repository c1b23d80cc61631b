FROM python:3.11-slim-trixie

# PostgreSQL's client tools are for `backup` and `restore`. They serve any server up to their own version.
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-client-17 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home console && install --directory --owner console --mode 700 /data

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY approvals approvals
COPY console console
COPY guard guard
COPY static static
COPY templates templates
# The commit is not known here, so the version has the time of the build.
RUN UV_DYNAMIC_VERSIONING_BYPASS="0.2.$(date -u +%Y%m%d%H%M%S)+image" pip install --no-cache-dir --constraint constraints.txt .

USER 10001
WORKDIR /data
ENV CONSOLE_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["approval-console"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
