"""Daphne, with bounds on what it buffers in each direction.

Daphne has no setting for these, so this module uses its internals and Twisted's. No other module uses a library's
private interface. `pyproject.toml` caps both versions: run `tests/operations/test_clients.py` before raising them.
"""

import asyncio
import contextlib
import ipaddress
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

# isort: off
from daphne.server import Server as Daphne  # This comes first, because importing it installs the reactor.
from daphne.http_protocol import WebRequest
from daphne.ws_protocol import WebSocketProtocol

# isort: on
from django.conf import settings
from twisted.web.http_headers import Headers

from approvals.common.bodies import error_body
from approvals.common.errors import ApplicationError, DatabaseUnavailable, RequestTooLarge
from approvals.core.limits import MEGABYTE
from approvals.core.values import Json, dumps

_LINGER_SECONDS = 10
_SOCKET_BACKLOG_BYTES = 4 * MEGABYTE
_SOCKET_INBOX_MESSAGES = 200
_RESTARTING = 1012


class Backpressure:
    """A Twisted producer. It is paused while the client reads more slowly than the console writes."""

    def __init__(self, transport: Any) -> None:
        self._transport = transport
        self._timeout: asyncio.TimerHandle | None = None
        self.open = asyncio.Event()
        self.open.set()
        self.backlog = 0  # So many bytes have been written since the transport was paused.

    def pauseProducing(self) -> None:
        if self.open.is_set():
            self.open.clear()
            loop = asyncio.get_event_loop()
            self._timeout = loop.call_later(settings.SLOW_READER_SECONDS, self._transport.abortConnection)

    def resumeProducing(self) -> None:
        if self._timeout:
            self._timeout.cancel()
        self.backlog = 0
        self.open.set()

    stopProducing = resumeProducing


def _address_in(entry: str) -> str | None:
    """Some proxies add the client's port, as in `203.0.113.9:4000` or `[2001:db8::1]:4000`."""
    for candidate in (entry, entry.rpartition(":")[0]):
        with contextlib.suppress(ValueError):
            return str(ipaddress.ip_address(candidate.strip("[]").partition("%")[0]))
    return None


class Request(WebRequest):
    backpressure: Backpressure | None = None
    _size = 0
    _lingering: asyncio.TimerHandle | None = None

    def __init__(self, channel: Any, *_: Any) -> None:
        super().__init__(channel, parsePOSTFormSubmission=False)  # Django does, off the event loop

    def gotLength(self, length: int | None) -> None:
        if length and length > settings.LIMITS.request_bytes:
            self._refuse(RequestTooLarge(settings.LIMITS.request_bytes))
        else:
            with self._refusing_without_room():
                super().gotLength(length)

    def handleContentChunk(self, data: bytes) -> None:
        self._size += len(data)
        if not self._lingering and self._size > settings.LIMITS.request_bytes:
            self._refuse(RequestTooLarge(settings.LIMITS.request_bytes))
        if not self._lingering:
            with self._refusing_without_room():
                super().handleContentChunk(data)
                self.content.flush()

    @contextlib.contextmanager
    def _refusing_without_room(self) -> Iterator[None]:
        """Twisted keeps a large body in a temporary file."""
        try:
            yield
        except OSError:
            self._refuse(DatabaseUnavailable("The console's disk is full, so nothing was done. Try again later."))

    def requestReceived(self, *request_line: bytes) -> None:
        if self._lingering:
            self.channel.loseConnection()
            return
        if settings.BEHIND_PROXY and (hops := self.requestHeaders.getRawHeaders(b"x-forwarded-for")):
            # Only the last entry is the proxy's own word. The client wrote the rest.
            client = _address_in(hops[-1].rpartition(b",")[2].strip().decode("ascii", "ignore"))
            self.requestHeaders.setRawHeaders(b"x-forwarded-for", [client or self.getClientAddress().host])
        super().requestReceived(*request_line)

    def _refuse(self, error: ApplicationError) -> None:
        body = dumps(error_body(error)).encode()
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body))), ("Connection", "close")]
        status = (b"%d" % error.status, HTTPStatus(error.status).phrase.encode())
        self.channel.writeHeaders(b"HTTP/1.1", *status, [*headers, *error.headers.items()])
        self.channel.write(body)
        self.requestHeaders.removeHeader(b"expect")
        # Most clients read only when they have sent everything, so the rest is read and dropped for a while.
        self._lingering = asyncio.get_event_loop().call_later(_LINGER_SECONDS, self.transport.abortConnection)

    def handle_reply(self, message: Json) -> None:
        # A response with a length is in memory already, and waiting would only keep its database connection.
        streams = message.get("more_body") and not self.responseHeaders.hasHeader(b"content-length")
        if streams and not self.backpressure and not self.finished and self.channel:
            self.backpressure = Backpressure(self.transport)
            self.registerProducer(self.backpressure, True)
        super().handle_reply(message)

    def handle_exception(self, exception: BaseException) -> None:
        if self.startedWriting and not self.finished:  # It is too late for a status, so the client must see a cut.
            self.transport.abortConnection()
        else:
            self._response_started = False
            self.responseHeaders = Headers()
            super().handle_exception(exception)

    def finish(self) -> None:
        if self.backpressure:
            self.backpressure.stopProducing()
            self.unregisterProducer()
        super().finish()


class Socket(WebSocketProtocol):
    def onOpen(self) -> None:
        self._backpressure = Backpressure(self.transport)
        self.transport.unregisterProducer()  # The producer is the HTTP channel that it was upgraded from.
        self.transport.registerProducer(self._backpressure, True)
        super().onOpen()

    def serverSend(self, content: Any, binary: bool = False) -> None:
        """This never waits, since one task writes to every socket. A dropped client reconnects and reads afresh."""
        if self.state != self.STATE_OPEN:
            return
        if not self._backpressure.open.is_set():
            self._backpressure.backlog += len(content)
        if self._backpressure.backlog > _SOCKET_BACKLOG_BYTES:
            self.dropConnection(abort=True)
        else:
            self.sendMessage(content if binary else content.encode(), binary)

    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        if self.application_queue.qsize() > _SOCKET_INBOX_MESSAGES:
            self.dropConnection(abort=True)
        else:
            super().onMessage(payload, isBinary)


class Server(Daphne):
    def install_protocols(self) -> None:
        """Call once `run` has made its factories, before the reactor accepts anything."""
        build = self.http_factory.buildProtocol

        def build_protocol(address: Any) -> Any:
            channel = build(address)
            channel.requestFactory = Request
            return channel

        self.http_factory.buildProtocol = build_protocol
        self.ws_factory.protocol = Socket

    async def handle_reply(self, protocol: Any, message: Json) -> None:
        await super().handle_reply(protocol, message)
        if isinstance(protocol, Request) and protocol.backpressure:
            await protocol.backpressure.open.wait()

    def _applications(self) -> list[asyncio.Task[None]]:
        tasks = (details.get("application_instance") for details in self.connections.values())
        return [task for task in tasks if task and not task.done()]

    async def close_connections(self, seconds: float) -> None:
        """Tell sockets to come back later, and give requests a moment to end."""
        for protocol in list(self.connections):
            if isinstance(protocol, Socket) and protocol.state == protocol.STATE_OPEN:
                protocol.sendCloseFrame(_RESTARTING)
        if applications := self._applications():
            await asyncio.wait(applications, timeout=seconds)
        await asyncio.sleep(0.05)  # The last replies leave their buffers.

    def kill_all_applications(self) -> None:
        for task in self._applications():
            task.cancel()
