"""What an operator sets, through the environment. `docs/deployment.md` lists them."""

import math
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from approvals.core.limits import Limits

from .secret_key import stored_secret_key

django_stubs_ext.monkeypatch()
env = environ.Env()

_Number = TypeVar("_Number", int, float)


def number_setting(
    name: str, kind: type[_Number], default: _Number, least: float = 1, most: float = math.inf
) -> _Number:
    try:
        value = kind(env.str(name, "").strip() or default)
        if least <= value <= most and math.isfinite(value):
            return value
    except ValueError:
        pass
    bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
    # Django would bury an `ImproperlyConfigured` under an unrelated traceback.
    raise SystemExit(f"{name} must be a {'whole ' * (kind is int)}number, {bounds}.")


def url_setting(name: str, *schemes: str) -> str:
    url: str = env.str(name, "").strip()
    if url and url.partition("://")[0] not in schemes:
        raise SystemExit(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}.")
    return url


# Data

_DATA_HOME = Path(env.str("XDG_DATA_HOME", "") or "~/.local/share")
DATA_DIR = Path(env.str("CONSOLE_DATA_DIR", "") or _DATA_HOME / "approval-console").expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "console.sqlite3"}
if _database_url := url_setting("DATABASE_URL", "postgresql", "postgres", "sqlite"):
    _database = env.db_url_config(_database_url)
if _database["ENGINE"].endswith("sqlite3"):
    # Without all three, concurrent writers fail instead of waiting their turn.
    _database["OPTIONS"] = {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 30}
    _database["OPTIONS"]["init_command"] += "; PRAGMA secure_delete=ON"  # so that what is erased leaves the file
else:
    from console.postgresql import Connection

    _database["CONN_HEALTH_CHECKS"] = True
    _database["OPTIONS"] = {
        "connect_timeout": 5,
        "keepalives_idle": 5,  # with these, no wait outlives a server that has vanished
        "keepalives_interval": 3,
        "keepalives_count": 3,
        "tcp_user_timeout": 15_000,
        **_database.get("OPTIONS", {}),
        "pool": {
            "min_size": 3,
            "max_size": number_setting("CONSOLE_DATABASE_POOL", int, 20, 2) + 1,  # the runner keeps one for its leases
            "timeout": 15,
            "connection_class": Connection,
        },
    }
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = url_setting("REDIS_URL", "redis", "rediss", "unix")
CHANNEL_LAYERS = {}
if REDIS_URL:
    CHANNEL_LAYERS["hub"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [REDIS_URL], "serializer_format": "json"},  # msgpack refuses lone surrogates
    }

# Runs

LIMITS = Limits(
    request_bytes=number_setting("CONSOLE_MAX_REQUEST_BYTES", int, Limits.request_bytes),
    event_bytes=number_setting("CONSOLE_MAX_EVENT_BYTES", int, Limits.event_bytes),
    run_bytes=number_setting("CONSOLE_MAX_RUN_BYTES", int, Limits.run_bytes),
    json_depth=number_setting("CONSOLE_MAX_JSON_DEPTH", int, Limits.json_depth, 10, 200),
    batch_items=number_setting("CONSOLE_MAX_BATCH_ITEMS", int, Limits.batch_items),
    silence_seconds=number_setting("CONSOLE_SILENCE_SECONDS", float, Limits.silence_seconds, 0.1),
    messages=number_setting("CONSOLE_MAX_MESSAGES", int, Limits.messages),
)
DATA_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes
FILE_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes  # Daphne has the body in memory already, and the disk may be full
MAX_RUN_SECONDS = number_setting("CONSOLE_MAX_RUN_SECONDS", float, 4 * 3600, 0.1)
MAX_RUN_CPU_SECONDS = number_setting("CONSOLE_MAX_RUN_CPU_SECONDS", float, 20, 0.1)
MAX_RUN_VALUES = number_setting("CONSOLE_MAX_RUN_VALUES", int, 8_000_000)
MAX_RUNS = number_setting("CONSOLE_MAX_RUNS", int, 500)
LEASE_SECONDS = number_setting("CONSOLE_LEASE_SECONDS", float, 20, 0.5, 29)
CONNECT_PATIENCE_SECONDS = number_setting("CONSOLE_CONNECT_PATIENCE_SECONDS", float, 300, 0)
GRACE_SECONDS = number_setting("CONSOLE_GRACE_SECONDS", float, 20, 0)
SLOW_READER_SECONDS = number_setting("CONSOLE_SLOW_READER_SECONDS", float, 60, 0.1)
TOKEN_REQUESTS_PER_MINUTE = number_setting("CONSOLE_TOKEN_REQUESTS_PER_MINUTE", int, 6000)
TOKEN_STREAMS = number_setting("CONSOLE_TOKEN_STREAMS", int, 2000)

# Security

DEBUG = env.bool("CONSOLE_DEBUG", False)
SECRET_KEY = env.str("CONSOLE_SECRET_KEY", "") or stored_secret_key(DATA_DIR)
SECRET_KEY_FALLBACKS = env.list("CONSOLE_OLD_SECRET_KEYS", default=[])
METRICS_TOKEN = env.str("CONSOLE_METRICS_TOKEN", "").strip()

PUBLIC_URL = url_setting("CONSOLE_URL", "https", "http").rstrip("/")
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *map(str.strip, env.list("CONSOLE_ALLOWED_HOSTS", default=[]))]
CSRF_TRUSTED_ORIGINS = []
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS.append(f"{_public.scheme}://{_public.netloc}")

BEHIND_PROXY = env.bool("CONSOLE_BEHIND_PROXY", False)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_PROXY else None
SECURE_SSL_REDIRECT = BEHIND_PROXY and _public.scheme == "https"
SECURE_SSL_HOST = _public.netloc or None
SECURE_REDIRECT_EXEMPT = [r"^metrics$"]  # each process is scraped at its own port
SECURE_HSTS_SECONDS = number_setting("CONSOLE_HSTS_SECONDS", int, 365 * 24 * 3600, 0)
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"discreet": {"class": "console.logs.DiscreetFormatter"}, "whole": {}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "whole" if DEBUG else "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "approvals": {"level": env.str("CONSOLE_LOG_LEVEL", "").upper() or "INFO"},
        # The console reports these failures itself. Apprise would quote URLs, which hold secrets.
        **{name: {"level": "CRITICAL"} for name in ("apprise", "channels_redis")},
    },
}
