"""What an operator sets, through the environment. `docs/settings.md` lists them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext

from approvals.core.limits import Limits

from .environment import (
    certificates_setting,
    choice_setting,
    database_setting,
    flag_setting,
    hosts_setting,
    number_setting,
    secret_setting,
    text_setting,
    url_setting,
    whole_number_setting,
)
from .secret_key import secret_keys

django_stubs_ext.monkeypatch()

# Data

_DATA_HOME = Path(text_setting("XDG_DATA_HOME", "~/.local/share"))
DATA_DIR = Path(text_setting("CONSOLE_DATA_DIR") or _DATA_HOME / "approval-console").expanduser().resolve()
try:
    DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
except OSError as _error:
    raise SystemExit(f"CONSOLE_DATA_DIR must be a folder that can be made. {DATA_DIR}: {_error.strerror}.") from None

_in_data_dir: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "console.sqlite3"}
_database = database_setting("DATABASE_URL") or _in_data_dir
if _database["ENGINE"].endswith("sqlite3"):
    # Without all three, concurrent writers fail instead of waiting their turn.
    _database["OPTIONS"] = {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": 30}
    # What is erased must leave the file.
    _database["OPTIONS"]["init_command"] += "; PRAGMA secure_delete=ON"
else:
    from console.postgresql import Connection

    _database["CONN_HEALTH_CHECKS"] = True
    _database["OPTIONS"] = {
        "connect_timeout": 5,
        "keepalives_idle": 5,  # With these, no wait outlives a server that has vanished.
        "keepalives_interval": 3,
        "keepalives_count": 3,
        "tcp_user_timeout": 15_000,
        **_database.get("OPTIONS", {}),
        "pool": {
            "min_size": 3,
            # The runner keeps one for its leases.
            "max_size": whole_number_setting("CONSOLE_DATABASE_POOL", 20, 2) + 1,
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
        "CONFIG": {"hosts": [REDIS_URL], "serializer_format": "json"},  # Msgpack refuses lone surrogates.
    }

# Runs

LIMITS = Limits(
    request_bytes=whole_number_setting("CONSOLE_MAX_REQUEST_BYTES", Limits.request_bytes),
    event_bytes=whole_number_setting("CONSOLE_MAX_EVENT_BYTES", Limits.event_bytes),
    run_bytes=whole_number_setting("CONSOLE_MAX_RUN_BYTES", Limits.run_bytes),
    json_depth=whole_number_setting("CONSOLE_MAX_JSON_DEPTH", Limits.json_depth, 10, 200),
    batch_items=whole_number_setting("CONSOLE_MAX_BATCH_ITEMS", Limits.batch_items),
    silence_seconds=number_setting("CONSOLE_SILENCE_SECONDS", Limits.silence_seconds, 0.1),
    messages=whole_number_setting("CONSOLE_MAX_MESSAGES", Limits.messages),
)
DATA_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes
FILE_UPLOAD_MAX_MEMORY_SIZE = LIMITS.request_bytes  # Daphne has the body in memory already, and the disk may be full
MAX_RUN_SECONDS = number_setting("CONSOLE_MAX_RUN_SECONDS", 4 * 3600, 0.1)
MAX_RUN_CPU_SECONDS = number_setting("CONSOLE_MAX_RUN_CPU_SECONDS", 20, 0.1)
MAX_RUN_VALUES = whole_number_setting("CONSOLE_MAX_RUN_VALUES", 8_000_000)
MAX_RUNS = whole_number_setting("CONSOLE_MAX_RUNS", 500)
LEASE_SECONDS = number_setting("CONSOLE_LEASE_SECONDS", 20, 0.5, 29)
CONNECT_PATIENCE_SECONDS = number_setting("CONSOLE_CONNECT_PATIENCE_SECONDS", 300, 0)
GRACE_SECONDS = number_setting("CONSOLE_GRACE_SECONDS", 20, 0)
SLOW_READER_SECONDS = number_setting("CONSOLE_SLOW_READER_SECONDS", 60, 0.1)
TOKEN_REQUESTS_PER_MINUTE = whole_number_setting("CONSOLE_TOKEN_REQUESTS_PER_MINUTE", 6000)
TOKEN_STREAMS = whole_number_setting("CONSOLE_TOKEN_STREAMS", 2000)

# Security

DEBUG = flag_setting("CONSOLE_DEBUG", False)
SECRET_KEY, *SECRET_KEY_FALLBACKS = secret_keys(DATA_DIR)
METRICS_TOKEN = secret_setting("CONSOLE_METRICS_TOKEN")
CA_FILE = certificates_setting("CONSOLE_CA_FILE")

PUBLIC_URL = url_setting("CONSOLE_URL", "https", "http").rstrip("/")
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *hosts_setting("CONSOLE_ALLOWED_HOSTS")]
CSRF_TRUSTED_ORIGINS = []
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS.append(f"{_public.scheme}://{_public.netloc}")

BEHIND_PROXY = flag_setting("CONSOLE_BEHIND_PROXY", False)
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_PROXY else None
SECURE_SSL_REDIRECT = BEHIND_PROXY and _public.scheme == "https"
SECURE_SSL_HOST = _public.netloc or None
SECURE_REDIRECT_EXEMPT = [r"^metrics$"]  # Each process is scraped at its own port.
SECURE_HSTS_SECONDS = whole_number_setting("CONSOLE_HSTS_SECONDS", 365 * 24 * 3600, 0)
# These two bind other sites of the company too, and browsers remember them, so only an operator may ask for them.
SECURE_HSTS_INCLUDE_SUBDOMAINS = flag_setting("CONSOLE_HSTS_SUBDOMAINS", False)
SECURE_HSTS_PRELOAD = flag_setting("CONSOLE_HSTS_PRELOAD", False)
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]  # They ask for those two.
if SECURE_HSTS_PRELOAD and not SECURE_HSTS_INCLUDE_SUBDOMAINS:
    raise SystemExit("CONSOLE_HSTS_PRELOAD needs CONSOLE_HSTS_SUBDOMAINS, or browsers will not preload the site.")

_level = choice_setting("CONSOLE_LOG_LEVEL", ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"], "INFO")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"discreet": {"class": "console.logs.DiscreetFormatter"}, "whole": {}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "whole" if DEBUG else "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "approvals": {"level": _level.upper()},
        # The console reports these failures itself. Apprise would quote URLs, which hold secrets.
        **{name: {"level": "CRITICAL"} for name in ("apprise", "channels_redis")},
    },
}
