"""What an operator sets, through the environment. `docs/deployment.md` lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from approvals.core.limits import Limits

from .secret_key import stored_secret_key

django_stubs_ext.monkeypatch()
env = environ.Env()


# Data

_DATA_HOME = Path(env.str("XDG_DATA_HOME", "") or "~/.local/share")
DATA_DIR = Path(env.str("CONSOLE_DATA_DIR", "") or _DATA_HOME / "approval-console").expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "console.sqlite3"}
if _database_url := env.str("DATABASE_URL", ""):
    _database = env.db_url_config(_database_url)
if _database["ENGINE"].endswith("sqlite3"):
    # Without all three, concurrent writers fail instead of waiting their turn.
    _database["OPTIONS"] = {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 30}
else:
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 2, "max_size": env.int("CONSOLE_DATABASE_POOL", 20)}
    _database["CONN_HEALTH_CHECKS"] = True
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = env.str("REDIS_URL", "")
CHANNEL_LAYERS = {}
if REDIS_URL:
    CHANNEL_LAYERS["hub"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [REDIS_URL]},
    }

# Runs

LIMITS = Limits(
    request_bytes=env.int("CONSOLE_MAX_REQUEST_BYTES", Limits.request_bytes),
    event_bytes=env.int("CONSOLE_MAX_EVENT_BYTES", Limits.event_bytes),
    run_bytes=env.int("CONSOLE_MAX_RUN_BYTES", Limits.run_bytes),
    json_depth=env.int("CONSOLE_MAX_JSON_DEPTH", Limits.json_depth),
    batch_items=env.int("CONSOLE_MAX_BATCH_ITEMS", Limits.batch_items),
    silence_seconds=env.float("CONSOLE_SILENCE_SECONDS", Limits.silence_seconds),
)
DATA_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes
LEASE_SECONDS = env.float("CONSOLE_LEASE_SECONDS", 20)
CONNECT_PATIENCE_SECONDS = env.float("CONSOLE_CONNECT_PATIENCE_SECONDS", 300)
GRACE_SECONDS = env.float("CONSOLE_GRACE_SECONDS", 25)
MAX_RUNS = env.int("CONSOLE_MAX_RUNS", 500)

# Security

DEBUG = env.bool("CONSOLE_DEBUG", False)
SECRET_KEY = env.str("CONSOLE_SECRET_KEY", "") or stored_secret_key(DATA_DIR)
SECRET_KEY_FALLBACKS = env.list("CONSOLE_OLD_SECRET_KEYS", default=[])

PUBLIC_URL = env.str("CONSOLE_URL", "").rstrip("/")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("CONSOLE_ALLOWED_HOSTS", default=[])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if _public_host := urlsplit(PUBLIC_URL).hostname:
    ALLOWED_HOSTS.append(_public_host)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name} {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "approvals": {"level": env.str("CONSOLE_LOG_LEVEL", "INFO").upper()},
    },
}
