"""The requests to the console. Each runs in a thread of its own, so that its caller can stop waiting for it."""

import json
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx

from .arguments import Arguments

logger = logging.getLogger("approval_guard")

T = TypeVar("T")

_REPORT_PATIENCE_SECONDS = 3600
_LONGEST_PAUSE_SECONDS = 15
_LONGEST_RESULT = 100_000


@dataclass(frozen=True)
class Permit:
    id: str
    grant: str = field(repr=False)


@dataclass(frozen=True)
class Attempt:
    """One call's request for a permit. A repeat of it gets the same permit, so a lost answer uses no approval up."""

    grant: str = field(repr=False)
    tool: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Refusal:
    reason: str
    permit_may_exist: bool = False  # the console may have given one, in an answer that never arrived


class Console:
    def __init__(self, url: str | None, timeout: float) -> None:
        self._url, self.timeout = url, timeout
        self.too_slow = Refusal(f"the console gave no permit within {timeout:g} seconds.", permit_may_exist=True)
        # With a transport of its own it uses no proxy of the environment's, which would see the grants.
        self._http = httpx.Client(transport=httpx.HTTPTransport(limits=httpx.Limits(max_connections=None)))

    @property
    def url(self) -> str:
        """Read at each use, because applications often load their settings after they have defined their tools."""
        return (self._url or os.environ.get("APPROVAL_CONSOLE_URL", "")).strip().rstrip("/")

    def ask(self, attempt: Attempt, arguments: Arguments) -> Future[Permit | Refusal]:
        grant, deadline = attempt.grant, time.monotonic() + self.timeout
        named = {"tool": attempt.tool, "attempt": attempt.id}

        def ask() -> Permit | Refusal:
            if not self.url.startswith(("http://", "https://")):
                return Refusal("set APPROVAL_CONSOLE_URL to the console's address, with its http:// or https://.")
            as_called = {"arguments": arguments.as_json(), "defaulted": arguments.defaulted()}
            reply = self._send("POST", "", grant, {**named, **as_called, "tentative": True}, deadline)
            withheld = []
            if reply.status_code in (403, 409) and time.monotonic() < deadline:
                # The framework may have parsed the values out of recognition, so try the other way round.
                approved = reply.json().get("approved", ())
                source = next((each for each in approved if arguments.came_from(each)), None)
                if source is None and _code(reply) not in ("already_used", "attempt_voided"):
                    withheld = arguments.objects_not_in(approved)  # people read a refusal, and these may hold secrets
                final = (
                    {**as_called, "arguments": arguments.as_json(withheld)} if source is None else {"arguments": source}
                )
                reply = self._send("POST", "", grant, {**named, **final}, deadline)
            if reply.status_code == 201:
                return Permit(reply.json()["id"], grant)
            advice = f" If the framework injects {', '.join(withheld)}, list that in ignore=." if withheld else ""
            has_ended = reply.status_code == 409 and _code(reply) == "grant_ended"
            return Refusal(_reason(reply) + advice, permit_may_exist=has_ended)

        def unanswered(error: Exception) -> Refusal:
            return Refusal(f"the console could not be asked for a permit ({_name(error)}).", permit_may_exist=True)

        return _in_a_thread(ask, unanswered)

    def void(self, attempt: Attempt) -> None:
        """The tool will not start. The console may have given a permit all the same, and would wait for its receipt."""
        self._tell("POST", "void/", attempt.grant, {"attempt": attempt.id})

    def report_result(self, permit: Permit, result: Any) -> Future[None]:
        return self._report(permit, "executed", lambda: _text(result))

    def report_error(self, permit: Permit, error: BaseException) -> Future[None]:
        return self._report(permit, "failed", lambda: _name(error))

    def _report(self, permit: Permit, status: str, text: Callable[[], str]) -> Future[None]:
        try:
            receipt = {"status": status, "result": text()[:_LONGEST_RESULT]}
        except Exception:  # that a result cannot be written down must not change it, nor lose its receipt
            receipt = {"status": status, "result": "(The result could not be written as text.)"}
        return self._tell("PUT", f"{permit.id}/receipt/", permit.grant, receipt)

    def _tell(self, method: str, path: str, grant: str, body: dict[str, Any]) -> Future[None]:
        def tell() -> None:
            self._send(method, path, grant, body, time.monotonic() + _REPORT_PATIENCE_SECONDS).raise_for_status()

        return _in_a_thread(tell, lambda error: logger.error("The console did not take %s: %s", path, _name(error)))

    def _send(self, method: str, path: str, grant: str, body: dict[str, Any], deadline: float) -> httpx.Response:
        """Repeat the request until the console gives a definite answer. Raises the last failure at the deadline."""
        url, pause = f"{self.url}/api/v1/guard/permits/{path}", 0.05
        headers = {"Authorization": f"Bearer {grant}", "Content-Type": "application/json"}
        while True:
            try:
                reply = self._http.request(method, url, content=json.dumps(body), headers=headers, timeout=self.timeout)
                return reply.raise_for_status() if reply.is_server_error or reply.status_code == 429 else reply
            except httpx.HTTPError:
                if time.monotonic() + pause >= deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _in_a_thread(work: Callable[[], T], on_failure: Callable[[Exception], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_result(on_failure(error))

    threading.Thread(target=run, name="approval-guard", daemon=True).start()
    return future


def _code(reply: httpx.Response) -> str:
    return str(reply.json()["errors"][0]["code"])


def _reason(reply: httpx.Response) -> str:
    try:
        return "{detail} ({code})".format(**reply.json()["errors"][0])
    except (ValueError, LookupError, TypeError):
        return f"the console's address answered HTTP {reply.status_code}. Check APPROVAL_CONSOLE_URL."


def _name(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _text(result: Any) -> str:
    def plain(value: Any) -> Any:
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)

    return result if isinstance(result, str) else json.dumps(result, default=plain, ensure_ascii=False)
