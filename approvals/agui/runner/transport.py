"""One POST to an agent, and how it ended."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

import httpx2

from approvals.common import outbound
from approvals.core.audiences import without_keys, without_secrets
from approvals.core.limits import LimitExceeded, Limits, run_too_large

from ..protocol.outcome.conclusion import Ending, Transport
from .clock import clock

# With these statuses the agent never started the run. Any other may come from a proxy, after the agent did.
NEVER_STARTED = frozenset({400, 401, 403, 404, 405, 407, 413, 415, 422, 429})
_CONNECT_SECONDS = 10
_EXCERPT = 300
_EXCERPT_SECONDS = 5
_UNREADABLE = "the reply is compressed in a way that the console cannot read"
_READABLE_ENCODINGS = ("", "identity", "gzip", "deflate")

_TakeHeaders = Callable[[httpx2.Headers], Awaitable[None]]
_Take = Callable[[bytes | None], Awaitable[None]]


class Unreachable(Exception):
    """The request's body did not leave, so the agent has nothing to act on."""


class Post:
    def __init__(
        self,
        url: str,
        headers: dict[str, str],
        body: bytes,
        limits: Limits,
        client_certificate: str,
        secrets: Sequence[str],
    ) -> None:
        self._secrets = [*headers.values(), *secrets]
        self._url = url
        self._headers = headers
        self._body = body
        self._limits = limits
        self._client_certificate = client_certificate
        self.sent = False
        self.status = 0
        self.not_a_stream: Ending | None = None  # It ended so, unless the reply held events all the same.
        self.silence = f"the agent was silent for {limits.silence_seconds:g} seconds"
        self._listening_since: float | None = None

    @property
    def silent_for(self) -> float:
        """The caller watches this. httpx's own timer would count a pause of this process as the agent's silence."""
        if self._listening_since is None:
            return 0
        return clock.now() - self._listening_since

    async def stream(
        self, before_sending: Callable[[], Awaitable[None]], take_headers: _TakeHeaders, take: _Take
    ) -> Ending:
        """Hand over the reply's headers, each of its chunks, and then None if it came whole. Raises `Unreachable`."""

        async def body() -> AsyncIterator[bytes]:
            # httpx asks for this once it has connected, and no agent can act on the headers alone.
            connecting.reschedule(None)
            await before_sending()
            self.sent = True
            yield self._body
            self._listening_since = clock.now()

        own = {"content-type": "application/json", "accept": "text/event-stream", "accept-encoding": "identity"}
        own["content-length"] = str(len(self._body))
        timeout = httpx2.Timeout(self._limits.silence_seconds, connect=_CONNECT_SECONDS, read=None).as_dict()
        request = httpx2.Request(
            "POST",
            self._url,
            headers={"user-agent": "approval-console", **self._headers, **own},
            content=body(),
            extensions={"timeout": timeout},
        )
        try:
            transport = outbound.transport_to(request.url, self._client_certificate)
            async with asyncio.timeout(_CONNECT_SECONDS) as connecting:  # A proxy's answer to CONNECT counts too.
                response = await transport.handle_async_request(request)
            self.status = response.status_code
            self._listening_since = None
            try:
                if not self.sent:
                    raise Unreachable(f"the agent answered HTTP {response.status_code} before it had the request")
                await take_headers(response.headers)
                return await (self._events(response, take) if response.is_success else self._status(response))
            finally:
                await response.aclose()
        except LimitExceeded as error:
            return Ending(Transport.STOPPED, str(error))
        except httpx2.DecodingError:  # What came before it has been read, and may have been the whole run.
            return Ending(cause=_UNREADABLE)
        except (httpx2.HTTPError, OSError, outbound.UnusableProxy) as error:
            if not self.sent:
                raise Unreachable(f"could not connect to the agent ({self._name(error)})") from None
            if isinstance(error, httpx2.TimeoutException):
                return Ending(cause=self.silence)
            return Ending(cause=f"the connection broke ({self._name(error)})")

    async def _events(self, response: httpx2.Response, take: _Take) -> Ending:
        if response.headers.get("content-encoding", "").strip().lower() not in _READABLE_ENCODINGS:
            return Ending(Transport.STOPPED, _UNREADABLE)
        opening = b""
        self._listening_since = clock.now()
        inflating = httpx2.Response(response.status_code, headers=response.headers, content=self._on_the_wire(response))
        async for chunk in inflating.aiter_bytes():
            opening = opening or chunk[:4096]
            self._listening_since = None
            await take(chunk)
            self._listening_since = clock.now()
        self._listening_since = None
        await take(None)
        if not (kind := response.headers.get("content-type", "")).startswith("text/event-stream"):
            described = (self._quote(kind.encode()) or "no content type") + self._excerpt(opening)
            self.not_a_stream = Ending(cause=f"the reply was not an event stream but {described}")
        return Ending()

    async def _on_the_wire(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        """The limit holds before inflating too, because compressed bytes can add up to nothing."""
        async for chunk in response.aiter_raw():
            yield chunk
            if response.num_bytes_downloaded > self._limits.run_bytes:
                raise run_too_large(self._limits)

    async def _status(self, response: httpx2.Response) -> Ending:
        try:
            async with asyncio.timeout(_EXCERPT_SECONDS):
                opening = await anext(response.aiter_bytes(), b"")
        except (httpx2.HTTPError, TimeoutError):
            opening = b""
        cause = f"the agent answered HTTP {response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}"
        if response.is_redirect:
            cause += ", and redirects are not followed"
        if response.status_code in NEVER_STARTED:
            transport = Transport.UNDELIVERED
        else:
            transport = Transport.CLOSED
        return Ending(transport, cause + self._excerpt(opening[:4096]))

    def _name(self, error: Exception) -> str:
        # Several of httpx's errors have no message.
        return ": ".join(filter(None, [type(error).__name__, self._quote(str(error).encode())]))

    def _excerpt(self, body: bytes) -> str:
        if text := self._quote(body):
            return f" ({text})"
        return ""

    def _quote(self, raw: bytes) -> str:
        """Give the agent's words on one short line, without any secret that it handed back."""
        text = without_keys(raw.decode(errors="replace"), self._url)
        text = " ".join(without_secrets(text, self._secrets).split())
        if len(text) <= _EXCERPT:
            return text
        return text[:_EXCERPT] + "…"
