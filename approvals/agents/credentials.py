"""Checking the credentials with which the console calls an agent. No message quotes any of them."""

import ssl
from typing import Any

import httpx2
from django.core.exceptions import ValidationError

from approvals.agui.protocol.responses import bodies
from approvals.common import outbound
from approvals.common.errors import ApplicationError, raise_all
from approvals.core.values import Json, storable
from approvals.models.agents import validate_url

_REQUIRED = ("type", "token_url", "client_id", "client_secret")
_OPTIONAL = ("scope", "audience", "token_endpoint_auth_method")
AUTH_METHODS = ("client_secret_basic", "client_secret_post")


def checked_auth(given: Any) -> Json:
    """Give the settings as they are to be stored. An empty object stands for none."""
    if not isinstance(given, dict):
        raise ApplicationError("invalid", f"Give an object with {', '.join(_REQUIRED)}.", "auth")
    auth = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
    auth = {name: value for name, value in auth.items() if value not in ("", None)}
    if given:
        problems = {name: _problem(name, auth.get(name)) for name in (*_REQUIRED, *auth)}
    else:
        problems = {}
    raise_all([ApplicationError("invalid", text, f"auth.{storable(name)}") for name, text in problems.items() if text])
    return auth


def _problem(name: str, value: Any) -> str:
    if name not in _REQUIRED + _OPTIONAL:
        return f"Unknown field. The fields are: {', '.join(_REQUIRED + _OPTIONAL)}."
    if value is None:
        return "This is needed to get a token."
    if not (isinstance(value, str) and value.isprintable()):
        return "Give one line of text."
    if name == "type" and value != "oauth2":
        return "The only type is oauth2."
    if name == "token_endpoint_auth_method" and value not in AUTH_METHODS:
        return f"Use {' or '.join(AUTH_METHODS)}."
    if name == "token_url" and not _is_safe_for_a_secret(value):
        return "Give the issuer's whole https address for tokens. Plain http is only for this machine."
    return ""


def _is_safe_for_a_secret(url: str) -> bool:
    try:
        validate_url(url)
    except ValidationError:
        return False
    return httpx2.URL(url).scheme == "https" or outbound.is_this_machine(httpx2.URL(url))


def checked_certificate(given: str) -> str:
    """Check the certificate, any intermediates and the private key, as PEM. Empty text stands for none."""
    pem = "\n".join(line.strip() for line in given.strip("\ufeff").strip().splitlines() if line.strip())
    try:
        if pem:
            outbound.tls_context(pem)
    except (ssl.SSLError, UnicodeError):
        detail = "Give the certificate and its own private key together, as PEM text, with no passphrase on the key."
        raise ApplicationError("invalid", detail, "client_certificate") from None
    return pem


def checked_request_fields(given: Any) -> Json:
    """Check what is to go into each request to a Responses host. An empty object stands for none."""
    if not isinstance(given, dict):
        raise ApplicationError("invalid", 'Give a JSON object, such as {"model": "gpt-5"}.', "request_fields")
    if own := [name for name in bodies.OWN_FIELDS if name in given]:
        raise ApplicationError("invalid", f"Remove {' and '.join(own)}, which the console controls.", "request_fields")
    return given
