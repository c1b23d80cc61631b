"""A function that asks before it runs."""

import functools
import inspect
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from . import context, receipts
from .blocking import block_on
from .client import Client, Refused
from .own_arguments import OwnArguments
from .refusals import name_of, not_approved
from .requests import Json, Permit, Request


@dataclass(frozen=True)
class Function:
    code: Callable[..., Any]
    name: str
    ignored: frozenset[str] = frozenset()


# It leads from each function that `asking` has made to the one inside.
asking_functions: "weakref.WeakKeyDictionary[Callable[..., Any], Function]" = weakref.WeakKeyDictionary()


def asking(client: Client, function: Function, message: str, wait: float | None) -> Callable[..., Any]:
    async def permitted(args: Any, kwargs: Any) -> Permitted:
        call = Call(function, args, kwargs)
        request = Request(client, [call.proposal()], message=message, **context.job.get({}))
        with failing_closed(function.name):
            return await call.under(request, await request.within(wait, request.only_permit()))

    def plain(*args: Any, **kwargs: Any) -> Any:
        return block_on(permitted(args, kwargs)).run()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await (await permitted(args, kwargs)).run_async()

    wrapper = functools.wraps(function.code)(awaited if inspect.iscoroutinefunction(function.code) else plain)
    asking_functions[wrapper] = function
    return wrapper


class Call:
    def __init__(self, function: Function, args: Any, kwargs: Any) -> None:
        self.function = function
        self._arguments = OwnArguments(function.code, set(function.ignored), args, kwargs)
        if unreadable := ", ".join(self._arguments.unreadable()):
            why = f"no reviewer could read {unreadable}. Give plain values, or list what needs no review in ignore=."
            raise not_approved(function.name, why)

    def proposal(self) -> Json:
        is_editable = self._arguments.are_plain()  # An edit is JSON, which cannot stand in for another kind of value.
        return {"tool": self.function.name, "arguments": self._arguments.as_json(), "editable": is_editable}

    async def under(self, request: Request, permit: Permit) -> "Permitted":
        try:
            start = self._arguments.call_with(permit.arguments)
        except TypeError as error:
            await request.give_back(permit)
            raise Refused(f"the approved arguments do not fit it ({error}).") from None
        return Permitted(request, permit, start)


@dataclass(frozen=True)
class Permitted:
    """A call that has its permit, and the approved arguments."""

    request: Request
    permit: Permit
    start: Callable[[], Any]

    def run(self) -> Any:
        try:
            with context.holding(context.permit_id, self.permit.id):
                result = self.start()
        except BaseException as error:
            block_on(self._report(receipts.failed(error)))
            raise
        if inspect.isawaitable(result):  # An async function under a plain decorator has yet to run.
            return self.run_async(result)
        block_on(self._report(receipts.executed(result)))
        return result

    async def run_async(self, started: Awaitable[Any] | None = None) -> Any:
        try:
            with context.holding(context.permit_id, self.permit.id):
                result = started or self.start()
                if inspect.isawaitable(result):
                    result = await result
        except BaseException as error:
            await self._report(receipts.failed(error))
            raise
        await self._report(receipts.executed(result))
        return result

    def _report(self, receipt: Json) -> Coroutine[Any, Any, None]:
        return self.request.report(self.permit, receipt)


@contextmanager
def failing_closed(tool: str) -> Iterator[None]:
    """Turn whatever goes wrong before a tool runs into `NotApproved`."""
    try:
        yield
    except Refused as refusal:
        raise not_approved(tool, str(refusal)) from None
    except Exception as error:
        raise not_approved(tool, f"the guard failed ({name_of(error)}).") from error
