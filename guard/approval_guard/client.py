"""The console's REST API, as a program that asks for itself uses it."""

import asyncio
import functools
import json
import os
import ssl
import time
from dataclasses import dataclass, field
from typing import Any

import httpx

from .refusals import code_of, name_of, reason_of

NO_URL = "set APPROVAL_CONSOLE_URL to the console's address, with its http:// or https://."
_LONGEST_PAUSE_SECONDS = 2


class Refused(Exception):
    """The call must not run. The message ends the sentence "It did not run: …"."""


class AlreadyUsed(Refused):
    """Another attempt has had this call's permit."""


class Unanswered(Refused):
    """The console gave no definite answer in time, so it may have done what it was asked."""


def setting(given: str | None, variable: str) -> str:
    """Settings are read at each use, because applications often load them after they have defined their tools."""
    return (given or os.environ.get(variable, "")).strip()


@dataclass(frozen=True)
class Client:
    given_url: str | None = None
    given_token: str | None = field(default=None, repr=False)
    given_agent: str | None = None
    timeout: float = 10

    @property
    def url(self) -> str:
        url = setting(self.given_url, "APPROVAL_CONSOLE_URL").rstrip("/").removesuffix("/api/v1")
        if not _is_an_address(url):
            raise Refused(NO_URL)
        return url

    @property
    def agent(self) -> str:
        agent = setting(self.given_agent, "APPROVAL_CONSOLE_AGENT")
        if not agent:
            raise Refused("set APPROVAL_CONSOLE_AGENT to the slug of an agent that asks for itself.")
        return agent

    @property
    def _token(self) -> str:
        token = setting(self.given_token, "APPROVAL_CONSOLE_TOKEN").removeprefix("Bearer ")
        if not (token and token.isascii() and token.isprintable()):  # httpx's own error would quote it.
            raise Refused("set APPROVAL_CONSOLE_TOKEN to a token from `approval-console token`.")
        return token

    async def send(
        self, method: str, path: str, body: Any = None, *, patience: float, held_for: float = 0, key: str = ""
    ) -> Any:
        """Repeat the request until the console answers, for `patience` seconds. Every request is safe to repeat.

        `held_for` asks the console to wait that many seconds for a decision.
        """
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        if key:
            headers["Idempotency-Key"] = key
        url = f"{self.url}/api/v1/{path}"
        content = None if body is None else json.dumps(body)
        give_up_at = time.monotonic() + held_for + patience
        if held_for:
            url += f"?wait={held_for:g}"
        pause = 0.05
        while True:
            try:
                reply = await asyncio.wait_for(_once(method, url, headers, content), held_for + self.timeout)
            except (httpx.TransportError, asyncio.TimeoutError) as error:
                trouble = name_of(error)
            else:
                if not _may_pass(reply):
                    return _body_of(reply)
                trouble = f"HTTP {reply.status_code}"
            if time.monotonic() + pause >= give_up_at:
                raise Unanswered(f"the console at APPROVAL_CONSOLE_URL did not answer ({trouble}).")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


async def _once(method: str, url: str, headers: dict[str, str], content: str | None) -> httpx.Response:
    # With a transport of its own it uses no proxy of the environment's, which would see the token.
    transport = httpx.AsyncHTTPTransport(verify=_tls_context())
    async with httpx.AsyncClient(transport=transport, timeout=None) as http:
        return await http.request(method, url, headers=headers, content=content)


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _is_an_address(url: str) -> bool:
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    return parts.scheme in ("http", "https") and bool(parts.host) and 0 < (parts.port or 80) < 65536


def _may_pass(reply: httpx.Response) -> bool:
    """Say whether the reply is a trouble that may be over soon. A proxy may say anything while the console restarts."""
    if reply.is_success:
        return reply.status_code != 204 and not reply.headers.get("content-type", "").startswith("application/json")
    is_busy = reply.status_code == 429 and code_of(reply) != "too_many_open_requests"
    return reply.is_server_error or is_busy or not code_of(reply)


def _body_of(reply: httpx.Response) -> Any:
    if reply.status_code == 204:
        return None
    if reply.is_success:
        return reply.json()
    if reply.status_code == 401:
        raise Refused("the console does not take APPROVAL_CONSOLE_TOKEN. It is wrong, revoked or for another console.")
    if code_of(reply) == "already_used":
        raise AlreadyUsed("its approval has already been used.")
    if code_of(reply) == "idempotency_key_reused":
        raise Refused("its key belongs to a request with other calls, or with another message or job.")
    raise Refused(reason_of(reply))
