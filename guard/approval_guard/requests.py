"""One request to the console, from asking to the last receipt. Every form of asking goes through this file."""

import asyncio
import contextlib
import hashlib
import math
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .client import AlreadyUsed, Client, Refused, Unanswered
from .refusals import logger, name_of

Json = dict[str, Any]
Result = TypeVar("Result")

OUTAGE_SECONDS = 300  # Once the console has a request, it may be away this long, as for a restart.
_LEAVING_SECONDS = 3  # A program that is leaving tries this long to say so.
_HOLD_SECONDS = 50  # Proxies often cut a silent request after 60.
_REFUSALS = {"reject": "it was rejected", "cancel": "it was cancelled", "expire": "nobody decided it in time"}

_unfinished: set[asyncio.Task[Any]] = set()  # The event loop holds its tasks only weakly.


@dataclass(frozen=True)
class Permit:
    id: str
    call_id: str
    attempt: str
    arguments: Json = field(repr=False)  # The call must run with these, which a reviewer may have edited.


class Request:
    """`key` names the request for good: whoever asks again with it gets the same one. `about` is more of its body."""

    def __init__(
        self,
        client: Client,
        calls: Sequence[Json],
        *,
        key: str = "",
        on_waiting: Callable[[str], None] | None = None,
        **about: Any,
    ) -> None:
        self._on_waiting = on_waiting  # It gets the request's page, if people must decide.
        self._client = client
        self._key = _header_for(key or uuid.uuid4().hex)
        self._body = {"calls": calls, **{name: value for name, value in about.items() if value}}
        self.shown: Json = {}  # The console last showed the request like this.

    async def make(self) -> None:
        """Make the request, unless that has been done."""
        if not self.shown:
            body = {"agent": self._client.agent, **self._body}
            made = await self._client.send("POST", "requests/", body, patience=self._client.timeout, key=self._key)
            self.shown = self.shown or made

    async def decided(self) -> None:
        """Wait until the request has been decided, however long that takes."""
        await self.make()
        if self.is_waiting and self._on_waiting:
            self._on_waiting(self.shown["url"])
        while self.is_waiting:
            path = f"requests/{self.shown['id']}/"
            self.shown = await self._client.send("GET", path, patience=OUTAGE_SECONDS, held_for=_HOLD_SECONDS)
            if self.is_waiting:
                await asyncio.sleep(0.2)  # A console that is stopping answers at once.

    @property
    def is_waiting(self) -> bool:
        return self.shown.get("status") == "waiting"

    async def only_permit(self) -> Permit:
        await self.decided()
        return await self.permit(0)

    async def within(self, seconds: float | None, waiting: Awaitable[Result]) -> Result:
        """Bound a wait, and withdraw the request if the wait ends without the console's answer."""
        if seconds is not None:  # Reviewers see the deadline, and it ends the request if this process is killed.
            self._body["deadline_seconds"] = max(1, math.ceil(seconds))
        try:
            return await asyncio.wait_for(waiting, seconds)
        except asyncio.TimeoutError:
            await self.withdraw()
            if self.is_waiting:
                raise Refused(f"nobody decided it within {seconds:g} seconds.") from None
            raise Refused(f"the console did not answer within {seconds:g} seconds.") from None
        except BaseException as error:
            is_the_consoles_answer = isinstance(error, Refused) and not isinstance(error, Unanswered)
            if self.is_waiting or not is_the_consoles_answer:
                await self.withdraw()
            raise

    async def permit(self, position: int) -> Permit:
        """Use one call's approval up. Only a permit lets a call run, whatever else the console has said."""
        call = self.shown["calls"][position]
        if call["decision"] != "approve":
            refusal = _REFUSALS.get(call["decision"], "it was not approved")
            raise Refused(f"{refusal}. {call['reason']}".strip())
        if call["status"] in ("executed", "failed"):
            raise AlreadyUsed(f"its approval has already been used, and that call ended as {call['status']}.")
        attempt = uuid.uuid4().hex
        path = f"tool-calls/{call['id']}/permit/"
        try:
            given = await self._client.send("POST", path, {"attempt": attempt}, patience=OUTAGE_SECONDS)
        except (Unanswered, asyncio.CancelledError):  # The console may have given one, and would wait for its receipt.
            await self._void(call["id"], attempt)
            raise
        return Permit(given["id"], call["id"], attempt, dict(given["arguments"]))

    async def give_back(self, permit: Permit) -> None:
        """Say that the call will not start after all."""
        await self._void(permit.call_id, permit.attempt)

    async def _void(self, call_id: str, attempt: str) -> None:
        path = f"tool-calls/{call_id}/void/"
        await _while_leaving(self._client.send("POST", path, {"attempt": attempt}, patience=_LEAVING_SECONDS))

    async def report(self, permit: Permit, receipt: Json) -> None:
        """Send the receipt. If that fails, it is logged, because the call has run all the same."""
        try:
            await to_its_end(send_receipt(self._client, permit.call_id, receipt))
        except Exception as error:
            logger.error("The console did not take the receipt for call %s: %s", permit.call_id, name_of(error))

    async def withdraw(self) -> None:
        """Cancel what is undecided, and take back the approvals that have no permit."""
        await _while_leaving(self._withdraw())

    async def _withdraw(self) -> None:
        # The console may have made the request, in an answer that never arrived.
        made = self.shown or await _find(self._client, self._key, _LEAVING_SECONDS)
        await self._client.send("POST", f"threads/{made['id']}/withdraw/", {}, patience=_LEAVING_SECONDS)


async def find(client: Client, key: str) -> Json:
    """Find the request that another process has made with this key."""
    return await _find(client, _header_for(key), OUTAGE_SECONDS)


async def _find(client: Client, header: str, patience: float) -> Json:
    page = await client.send("GET", f"requests/?key={header}", patience=patience)
    for found in page["results"]:
        if found["agent"] == client.agent:
            return dict(found)
    raise Refused("the console has no request for this call.")


async def send_receipt(client: Client, call_id: str, receipt: Json) -> None:
    await client.send("PUT", f"tool-calls/{call_id}/receipt/", receipt, patience=OUTAGE_SECONDS)


def _header_for(key: str) -> str:
    """A key may hold any text, and a header may not."""
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()


def to_its_end(work: Coroutine[Any, Any, Any]) -> asyncio.Future[Any]:
    """Start the work in a task that goes on if whoever awaits it is cancelled."""
    task = asyncio.create_task(work)
    _unfinished.add(task)
    task.add_done_callback(_unfinished.discard)
    return asyncio.shield(task)


async def _while_leaving(message: Coroutine[Any, Any, Any]) -> None:
    """Try briefly to tell the console. If it does not hear, what is left lapses there, and nothing runs."""

    async def tell() -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(message, _LEAVING_SECONDS)

    await to_its_end(tell())
