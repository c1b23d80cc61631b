"""Which browser origins may call the gateway."""

from .environment import list_setting

# An origin copied from the address bar ends in a slash.
_origins = [each.rstrip("/").lower() for each in list_setting("CONSOLE_GATEWAY_ORIGINS")]

CORS_URLS_REGEX = r"^/agui/"
CORS_ALLOW_ALL_ORIGINS = "*" in _origins
CORS_ALLOWED_ORIGINS = [origin for origin in _origins if origin not in ("", "*")]
CORS_ALLOW_METHODS = ["POST"]
CORS_ALLOW_HEADERS = ["authorization", "content-type", "*"]  # An agent's `forward_headers` may name any.
CORS_EXPOSE_HEADERS = ["retry-after"]
