"""Getting and renewing an agent's access token, by OAuth 2's client credentials grant."""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import requests
from authlib.integrations.base_client import OAuthError
from authlib.integrations.requests_client import OAuth2Session

from approvals import outbound
from approvals.core.values import Json, as_text, dumps
from approvals.services.runs.sending import Undeliverable

from .transport import Unreachable

_SECONDS = 15
_MARGIN_SECONDS = 120  # a token with less time left than this could expire on its way
_PERMANENT = {"invalid_client", "invalid_grant", "invalid_request", "invalid_scope", "unauthorized_client"}
_PERMANENT |= {"unsupported_grant_type", "access_denied", "invalid_target"}

# These are apart from the event loop's own workers, which look up every agent's name.
_workers = ThreadPoolExecutor(16, thread_name_prefix="token")
_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
_tokens: dict[str, tuple[str, float]] = {}  # by settings: the token, and until when it is used


async def authorization(auth: Json) -> str:
    """The header's value. Raises `Unreachable` if another try may help, and otherwise `Undeliverable`."""
    key = dumps(auth)
    try:
        async with asyncio.timeout(2 * _SECONDS), _locks[key]:
            if _tokens.get(key, ("", 0))[1] <= time.time():
                _tokens[key] = await asyncio.get_running_loop().run_in_executor(_workers, _fetch, auth)
            return f"Bearer {_tokens[key][0]}"
    except OAuthError as error:
        # Only a standard code is repeated, because the issuer's own words could quote the secret.
        if (code := as_text(error.error)) in _PERMANENT:
            raise Undeliverable(f"the issuer of the agent's tokens refused its credentials ({code})") from None
        raise Unreachable("the issuer of the agent's tokens answered with an error") from None
    except requests.HTTPError as error:
        status = error.response.status_code
        failure = Unreachable if status >= 500 or status in (408, 429) else Undeliverable
        raise failure(f"the issuer of the agent's tokens answered HTTP {status}") from None
    except (requests.RequestException, TimeoutError, ValueError, TypeError) as error:
        raise Unreachable(f"could not get a token for the agent ({type(error).__name__})") from None


def forget(auth: Json) -> None:
    """The agent has refused the token, so the next run gets a new one."""
    _tokens.pop(dumps(auth), None)


def _fetch(auth: Json) -> tuple[str, float]:
    url, method = auth["token_url"], auth.get("token_endpoint_auth_method", "client_secret_basic")
    wishes: dict[str, Any] = {name: auth[name] for name in ("scope", "audience") if auth.get(name)}
    options = outbound.requests_options(url)
    with OAuth2Session(auth["client_id"], auth["client_secret"], method, **options) as session:
        token = session.fetch_token(url, grant_type="client_credentials", allow_redirects=False, **wishes)
    value = as_text(token.get("access_token"))
    if not (value and value.isascii() and value.isprintable()):
        raise ValueError
    return value, (token.get("expires_at") or 0) - _MARGIN_SECONDS
