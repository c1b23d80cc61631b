"""Asking once for many calls, and then running the approved ones in order."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from . import context
from .arguments import require_function
from .asking import Call, Function, Permitted, asking_functions, failing_closed
from .blocking import block_on
from .client import AlreadyUsed, Client, Unanswered
from .refusals import NotApproved
from .requests import Request


@dataclass(frozen=True)
class Outcome:
    """How one call ended. `status` is in the console's words, so it also tells of an earlier start of the job."""

    call: Callable[[], Any]
    status: str
    result: Any = None
    error: Exception | None = None  # It is a `NotApproved` if the call did not run this time.


class Batch:
    def __init__(self, client: Client, given: Iterable[Callable[[], Any]], *, message: str, key: str) -> None:
        self._given = list(given)
        self._calls = [_call_in(each) for each in self._given]
        proposals = [call.proposal() for call in self._calls]
        self._request = Request(client, proposals, key=key, message=message, **context.job.get({}))
        self._outage: Unanswered | None = None
        self._used_elsewhere: set[int] = set()

    def run(self, wait: float | None) -> list[Outcome]:
        if any(inspect.iscoroutinefunction(inspect.unwrap(call.function.code)) for call in self._calls):
            raise TypeError("ask_all cannot run an async function. Await ask_all_async.")
        block_on(self._decided(wait))
        try:
            return [self._run_one(position) for position in range(len(self._calls))]
        except BaseException:
            block_on(self._request.withdraw())
            raise

    async def run_async(self, wait: float | None) -> list[Outcome]:
        await self._decided(wait)
        try:
            return [await self._run_one_async(position) for position in range(len(self._calls))]
        except BaseException:
            await self._request.withdraw()
            raise

    def _run_one(self, position: int) -> Outcome:
        permitted = block_on(self._permitted(position))
        if isinstance(permitted, Outcome):
            return permitted
        try:
            result = permitted.run()
            if inspect.iscoroutine(result):  # A plain function has returned work that has yet to be done.
                result = block_on(result)
            return Outcome(self._given[position], "executed", result)
        except Exception as error:
            return Outcome(self._given[position], "failed", error=error)

    async def _run_one_async(self, position: int) -> Outcome:
        permitted = await self._permitted(position)
        if isinstance(permitted, Outcome):
            return permitted
        try:
            return Outcome(self._given[position], "executed", await permitted.run_async())
        except Exception as error:
            return Outcome(self._given[position], "failed", error=error)

    async def _decided(self, wait: float | None) -> None:
        if self._calls:
            with failing_closed(", ".join(dict.fromkeys(call.function.name for call in self._calls))):
                await self._request.within(wait, self._request.decided())

    async def _permitted(self, position: int) -> Permitted | Outcome:
        """Take the call's permit, or say how it ends without one."""
        try:
            with failing_closed(self._calls[position].function.name):
                return await self._take_permit(position)
        except NotApproved as refusal:
            return Outcome(self._given[position], self._status_without_permit(position), error=refusal)

    async def _take_permit(self, position: int) -> Permitted:
        if self._outage:  # Each further call would wait as long again.
            raise self._outage
        try:
            return await self._calls[position].under(self._request, await self._request.permit(position))
        except Unanswered as outage:
            self._outage = outage
            raise
        except AlreadyUsed:
            self._used_elsewhere.add(position)
            raise

    def _status_without_permit(self, position: int) -> str:
        status: str = self._request.shown["calls"][position]["status"]
        if status not in ("waiting", "running"):
            return status
        if status == "running" or position in self._used_elsewhere:  # Another start of the job has its permit.
            return "unconfirmed"
        return "not_run"


def _call_in(given: Callable[[], Any]) -> Call:
    """Read a `functools.partial`. If its function asks for itself, the batch asks in its place."""
    bound = functools.partial(given)
    code: Any = bound.func
    args = bound.args
    if inspect.ismethod(code) and code.__func__ in asking_functions:
        args = (code.__self__, *args)
        code = code.__func__
    require_function(code)
    if code.__name__ == "<lambda>":
        raise TypeError("A reviewer could not see a lambda's arguments. Use functools.partial.")
    inner = inspect.unwrap(code, stop=lambda each: each in asking_functions)
    if inner is not code and inner in asking_functions:  # It would ask a second time, with other settings.
        raise TypeError(f"Put @guard.ask above the other decorators of {code.__name__}, or take it away.")
    function = asking_functions.get(code) or Function(code, code.__name__)
    return Call(function, args, bound.keywords)
