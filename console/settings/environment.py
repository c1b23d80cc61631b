"""Reading environment variables. Each is read as it is written, and a faulty one stops the command with one line.

An empty variable counts as not set. These raise `SystemExit`, because Django would bury any other error under an
unrelated traceback.
"""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from marshmallow import ValidationError, fields, validate


def secret_setting(name: str) -> str:
    """Read a secret. Only the spaces around it are left out, so quotes and a dollar sign are part of it."""
    return os.environ.get(name, "").strip()


def text_setting(name: str, default: str = "") -> str:
    """Read text. Some tools pass on the quotes that a file of variables has around a value."""
    return _unquoted(secret_setting(name)) or default


def list_setting(name: str) -> list[str]:
    """Read entries that are separated by commas."""
    entries = (_unquoted(each.strip()) for each in text_setting(name).split(","))
    return [each for each in entries if each]


def hosts_setting(name: str) -> list[str]:
    """Read host names. None has a space in it, so spaces separate them too."""
    return [host for entry in list_setting(name) for host in entry.split()]


def _unquoted(text: str) -> str:
    for quote in "\"'":
        if text.startswith(quote) and text.endswith(quote) and text.count(quote) == 2:
            return text[1:-1].strip()
    return text


def flag_setting(name: str, default: bool) -> bool:
    return bool(_read(name, fields.Boolean(), str(default), "true or false"))


def choice_setting(name: str, choices: list[str], default: str) -> str:
    field = fields.String(validate=validate.OneOf([each.lower() for each in choices]))
    return str(_read(name, field, default, f"one of {', '.join(choices)}"))


def whole_number_setting(name: str, default: int, least: int = 1, most: int | None = None) -> int:
    field = fields.Integer(validate=validate.Range(least, most))
    return int(_read(name, field, str(default), f"a whole number, {_bounds(least, most)}"))


def number_setting(name: str, default: float, least: float, most: float | None = None) -> float:
    field = fields.Float(validate=validate.Range(least, most))
    return float(_read(name, field, str(default), f"a number, {_bounds(least, most)}"))


def _bounds(least: float, most: float | None) -> str:
    if most is None:
        return f"at least {least}"
    return f"from {least} to {most}"


def _read(name: str, field: fields.Field[Any], default: str, expected: str) -> Any:
    try:
        return field.deserialize(text_setting(name, default).lower())
    except ValidationError:
        raise SystemExit(f"{name} must be {expected}.") from None


def url_setting(name: str, *schemes: str) -> str:
    url = text_setting(name)
    if not url:
        return ""
    if url.partition("://")[0] not in schemes:
        raise SystemExit(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}.")
    try:
        parts = urlsplit(url)
        _ = parts.port  # Reading it checks it.
    except ValueError:
        raise _unreadable_url(name) from None
    if parts.scheme in ("http", "https") and not parts.hostname:
        raise SystemExit(f"{name} must name a host.")
    # A password with / ? or # in it ends the address early, so its @ turns up further on.
    if parts.netloc and "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
        raise _unreadable_url(name)
    return url


def _unreadable_url(name: str) -> SystemExit:
    return SystemExit(
        f"{name} cannot be read as an address. Check its port, and in a password write / as %2F, ? as %3F, # as %23, "
        "[ as %5B and ] as %5D."
    )


def certificates_setting(name: str) -> Path | None:
    """Read the path of a file of certificates."""
    if not text_setting(name):
        return None
    file = Path(text_setting(name)).expanduser().resolve()
    try:
        ssl.create_default_context(cafile=file)
    except ssl.SSLError:
        raise SystemExit(f"{name} must be a file of certificates in PEM format, and {file} is not.") from None
    except OSError as error:
        raise SystemExit(f"{name} must be a file that can be read. {file}: {error.strerror}.") from None
    return file


def database_setting(name: str) -> dict[str, Any] | None:
    url = url_setting(name, "postgresql", "postgres", "sqlite")
    if url:
        return dict(dj_database_url.parse(url))
    return None
