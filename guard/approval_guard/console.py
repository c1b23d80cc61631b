"""What a protected tool sends to the console: for a permit, to void an attempt, and with a receipt."""

import json
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from .arguments import Arguments
from .client import NO_URL, setting
from .queues import Errand, Queue
from .refusals import code_of, logger, name_of, reason_of
from .runs import Run

_REPORT_PATIENCE_SECONDS = 3600
_LONGEST_PAUSE_SECONDS = 15


@dataclass(frozen=True)
class Permit:
    id: str
    run: Run
    approved: dict[str, Any] = field(repr=False)  # These are the arguments that it was given for.


@dataclass(frozen=True)
class Attempt:
    """One call's request for a permit. A repeat of it gets the same permit, so a lost answer uses no approval up."""

    run: Run
    tool: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Refusal:
    reason: str
    permit_may_exist: bool = False  # The console may have given one, in an answer that never arrived.


class Console:
    def __init__(self, url: str | None, timeout: float) -> None:
        self._url = url
        self.timeout = timeout
        self.too_slow = Refusal(f"the console gave no permit within {timeout:g} seconds.", permit_may_exist=True)
        # With a transport of its own it uses no proxy of the environment's, which would see the grants.
        self._http = httpx.Client(transport=httpx.HTTPTransport(limits=httpx.Limits(max_connections=None)))
        # There are two queues, so that no receipt waits for a batch of permits, and no permit for a receipt.
        self._asking = Queue()
        self._telling = Queue()

    @property
    def url(self) -> str:
        return setting(self._url, "APPROVAL_CONSOLE_URL").rstrip("/")

    def ask(self, attempt: Attempt, arguments: Arguments) -> Errand[Permit | Refusal]:
        errand: Errand[Permit | Refusal] = Errand(self._asking, attempt.run.grant)

        def ask() -> Permit | Refusal:
            with errand.turn():
                return self._ask(attempt, arguments, errand.deadline(self.timeout))

        def unanswered(error: Exception) -> Refusal:
            return Refusal(f"the console could not be asked for a permit ({name_of(error)}).", permit_may_exist=True)

        attempt.run.asking.append(errand)
        errand.start(ask, unanswered)
        return errand

    def _ask(self, attempt: Attempt, arguments: Arguments, deadline: float) -> Permit | Refusal:
        if not self.url.startswith(("http://", "https://")):
            return Refusal(NO_URL)

        def send(call: dict[str, Any], **options: bool) -> httpx.Response:
            body = {"tool": attempt.tool, "attempt": attempt.id, **call, **options}
            return _repeat(lambda: self._send("POST", "", attempt.run, body), deadline)

        as_called: dict[str, Any] = {"arguments": arguments.as_json(), "defaulted": arguments.defaulted()}
        call = _take_source(attempt.run.approvals.get(attempt.tool, []), arguments) or as_called
        reply = send(call, tentative=True)
        withheld = []
        if reply.status_code in (403, 409) and time.monotonic() < deadline:
            # The framework may have parsed the values out of recognition, so try the other way round.
            approved = reply.json().get("approved", [])
            if source := _take_source(approved, arguments):
                call = source
                attempt.run.approvals[attempt.tool] = approved  # The rest of the batch need not fetch them again.
            elif code_of(reply) not in ("already_used", "attempt_voided"):
                withheld = arguments.objects_not_in(approved)  # People read a refusal, and these may hold secrets.
                call = {**as_called, "arguments": arguments.as_json(withheld)}
            reply = send(call)
        if reply.status_code == 201:
            given = {name: value for name, value in call["arguments"].items() if name not in call["defaulted"]}
            return Permit(reply.json()["id"], attempt.run, given)
        if withheld:
            advice = f" If the framework injects {', '.join(withheld)}, list that in ignore=."
        else:
            advice = ""
        has_ended = reply.status_code == 409 and code_of(reply) == "grant_ended"
        return Refusal(reason_of(reply) + advice, permit_may_exist=has_ended)

    def void(self, attempt: Attempt) -> None:
        """The tool will not start. The console may have given a permit all the same, and would wait for its receipt."""
        self._tell("POST", "void/", attempt.run, {"attempt": attempt.id})

    def report(self, permit: Permit, receipt: dict[str, Any]) -> Errand[None]:
        return self._tell("PUT", f"{permit.id}/receipt/", permit.run, receipt)

    def _tell(self, method: str, path: str, run: Run, body: dict[str, Any]) -> Errand[None]:
        errand: Errand[None] = Errand(self._telling, run.grant)

        def send() -> httpx.Response:
            with errand.turn():  # Each try queues anew, so that one which keeps failing holds up no other.
                return self._send(method, path, run, body)

        def tell() -> None:
            _repeat(send, time.monotonic() + _REPORT_PATIENCE_SECONDS).raise_for_status()

        run.telling.append(errand)
        errand.start(tell, lambda error: logger.error("The console did not take %s: %s", path, name_of(error)))
        return errand

    def _send(self, method: str, path: str, run: Run, body: dict[str, Any]) -> httpx.Response:
        """Raise `httpx.HTTPError` unless the console gives a definite answer."""
        url = f"{self.url}/api/v1/guard/permits/{path}"
        headers = {"Authorization": f"Bearer {run.grant}", "Content-Type": "application/json"}
        reply = self._http.request(method, url, content=json.dumps(body), headers=headers, timeout=self.timeout)
        if reply.is_server_error or reply.status_code == 429:
            reply.raise_for_status()
        return reply


def _repeat(send: Callable[[], httpx.Response], deadline: float) -> httpx.Response:
    """Repeat the request until it is answered. Raises the last failure at the deadline."""
    pause = 0.05
    while True:
        try:
            return send()
        except httpx.HTTPError:
            if time.monotonic() + pause >= deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _take_source(approvals: list[dict[str, Any]], arguments: Arguments) -> dict[str, Any] | None:
    """Remove the approval that the values were parsed from, if there is one, and return it as a call to ask for."""
    for approved in list(approvals):
        if arguments.came_from(approved):
            with suppress(ValueError):  # An equal call in another thread may have taken it this moment.
                approvals.remove(approved)
            return {"arguments": approved, "defaulted": []}
    return None
