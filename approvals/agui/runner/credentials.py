"""Getting and renewing an agent's access token, by OAuth 2's client credentials grant."""

import asyncio
import re
import time
from collections import defaultdict
from functools import partial
from typing import Any

import httpx2
from authlib.integrations.httpx_client import AsyncOAuth2Client

from approvals.common import outbound
from approvals.core.values import Json, as_dict, as_text, dumps

from ..runs.sending import Undeliverable
from .transport import Unreachable

_SECONDS = 15
_MARGIN_SECONDS = 120  # A token with less time left than this could expire on its way.
_PASSING_STATUSES = (408, 425, 429)
_PASSING_CODES = ("server_error", "slow_down", "temporarily_unavailable")
_CODE = re.compile(r"[a-z_]{1,40}|E[0-9]{7}|AADSTS[0-9]{1,9}")  # OAuth's, Okta's and Entra's

_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
_tokens: dict[str, tuple[str, float]] = {}  # These are by settings: the token, and until when it is used.


async def authorization(auth: Json) -> str:
    """Give the header's value. It raises `Unreachable` if another try may help, and otherwise `Undeliverable`."""
    key = dumps(auth)
    try:
        async with asyncio.timeout(2 * _SECONDS), _locks[key]:
            if _tokens.get(key, ("", 0))[1] <= time.time():
                _tokens[key] = await _fetch(auth)
            return f"Bearer {_tokens[key][0]}"
    except (httpx2.HTTPError, OSError, ValueError, TypeError, outbound.UnusableProxy) as error:
        cause = type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cause = "TLS failed; if the issuer's certificate is from a company's own authority, set CONSOLE_CA_FILE"
        raise Unreachable(f"could not get a token for the agent ({cause})") from None


def forget(auth: Json) -> None:
    """The agent has refused the token, so the next run gets a new one."""
    _tokens.pop(dumps(auth), None)


async def _fetch(auth: Json) -> tuple[str, float]:
    url = auth["token_url"]
    method = auth.get("token_endpoint_auth_method", "client_secret_basic")
    wishes: dict[str, Any] = {name: auth[name] for name in ("scope", "audience") if auth.get(name)}
    options: dict[str, Any] = {"transport": outbound.transport_to(httpx2.URL(url)), "timeout": _SECONDS}
    async with AsyncOAuth2Client(auth["client_id"], auth["client_secret"], method, **options) as client:
        client.register_compliance_hook("access_token_response", partial(_raise_if_failed, auth["client_secret"]))
        token = await client.fetch_token(url, grant_type="client_credentials", **wishes)
    value = as_text(token.get("access_token"))
    if not (value and value.isascii() and value.isprintable()):
        raise ValueError
    return value, (token.get("expires_at") or 0) - _MARGIN_SECONDS


def _raise_if_failed(secret: str, reply: httpx2.Response) -> httpx2.Response:
    """Issuers word their errors in many ways, so each is final unless the issuer says that it is down or busy."""
    try:
        body = as_dict(reply.json())
    except ValueError:
        body = {}
    if reply.status_code < 300 and "error" not in body and "errorCode" not in body:
        return reply
    codes = _error_codes(body, secret)
    cause = ", ".join([f"HTTP {reply.status_code}", *codes])
    if reply.status_code >= 500 or reply.status_code in _PASSING_STATUSES or body.get("error") in _PASSING_CODES:
        raise Unreachable(f"the issuer of the agent's tokens is down or busy ({cause})")
    if reply.is_redirect:
        raise Undeliverable(f"the issuer of the agent's tokens redirected ({cause}), and redirects are not followed")
    raise Undeliverable(f"the issuer of the agent's tokens refused to give one ({cause})")


def _error_codes(body: Json, secret: str) -> list[str]:
    """Return only what has the form of a code, because the issuer's own words could quote the secret."""
    codes = [as_text(body.get("error")), as_text(body.get("errorCode"))]
    if isinstance(numbers := body.get("error_codes"), list):
        codes += [f"AADSTS{number}" for number in numbers[:3]]
    return [code for code in codes if _CODE.fullmatch(code) and secret not in code and code not in secret]
