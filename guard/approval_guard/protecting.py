"""Tools of an agent that the console runs. Each takes a permit with its run's grant."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from . import context, receipts
from .arguments import Arguments
from .console import Attempt, Console, Permit, Refusal
from .queues import Errand
from .refusals import not_approved
from .runs import App, Runs

_RECEIPT_WAIT_SECONDS = 2  # Then the tool's result goes on its way, and the receipt follows when it can.
_PROTECTION = "_approval_guard_protection"  # A protected function has its `Protection` in this attribute.


@dataclass(frozen=True, eq=False)
class Protection:
    """One use of `protect`."""

    tool: Callable[..., Any]
    name: str
    all_names: frozenset[str]  # These include the names under which the function was protected already.
    ignored: set[str]


class Execution:
    """A tool at work under its permit."""

    def __init__(self, protection: Protection, permit: Permit) -> None:
        self.permit = permit
        self._outermost = protection
        self._entered = {protection}
        self._lock = threading.Lock()

    def admits(self, inner: Protection, args: Any, kwargs: Any) -> bool:
        """Say whether this is the same call, reaching a tool that is protected twice.

        Each layer is admitted only once.
        """
        if inner.name not in self._outermost.all_names:
            return False
        arguments = Arguments(inner.tool, inner.ignored | self._outermost.ignored, args, kwargs)
        with self._lock:
            if inner in self._entered or not arguments.came_from(self.permit.approved):
                return False
            self._entered.add(inner)
            return True


# All guards share this, because two of them may protect one tool.
_execution: ContextVar[Execution] = ContextVar("execution")


class Protector:
    def __init__(self, url: str | None, timeout: float) -> None:
        self._console = Console(url, timeout)
        self._runs = Runs()
        self._names: set[str] = set()

    def wrap(self, app: App) -> App:
        return self._runs.wrap(app, self._names, self._console.timeout)

    def protect(self, tool: Callable[..., Any], name: str, ignored: set[str]) -> Callable[..., Any]:
        protection = _protection_of(tool, name, ignored)
        self._names.add(protection.name)
        if inspect.iscoroutinefunction(tool):
            protect = self._protect_async
        else:
            protect = self._protect_plain
        protected = functools.wraps(tool)(protect(protection))
        setattr(protected, _PROTECTION, protection)
        return protected

    def _protect_plain(self, protection: Protection) -> Callable[..., Any]:
        def protected(*args: Any, **kwargs: Any) -> Any:
            if _has_its_permit(protection, args, kwargs):
                return protection.tool(*args, **kwargs)
            attempt, asking = self._ask(protection, args, kwargs)
            asking.wait(self._console.timeout)
            execution = Execution(protection, self._permit_from(asking, attempt))
            try:
                with _during(execution):
                    result = protection.tool(*args, **kwargs)
            except BaseException as error:
                self._console.report(execution.permit, receipts.failed(error)).wait(_RECEIPT_WAIT_SECONDS)
                raise
            if inspect.isawaitable(result):  # An async function under a plain decorator has yet to run.
                return self._await_during(execution, lambda: result)
            self._console.report(execution.permit, receipts.executed(result)).wait(_RECEIPT_WAIT_SECONDS)
            return result

        return protected

    def _protect_async(self, protection: Protection) -> Callable[..., Any]:
        async def protected(*args: Any, **kwargs: Any) -> Any:
            if _has_its_permit(protection, args, kwargs):
                return await protection.tool(*args, **kwargs)
            attempt, asking = self._ask(protection, args, kwargs)
            try:
                await asking.wait_async(self._console.timeout)
            except asyncio.CancelledError:
                self._give_up(asking, attempt)
                raise
            execution = Execution(protection, self._permit_from(asking, attempt))
            return await self._await_during(execution, lambda: protection.tool(*args, **kwargs))

        return protected

    async def _await_during(self, execution: Execution, start: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with _during(execution):
                result = await start()
        except BaseException as error:
            await self._console.report(execution.permit, receipts.failed(error)).wait_async(_RECEIPT_WAIT_SECONDS)
            raise
        await self._console.report(execution.permit, receipts.executed(result)).wait_async(_RECEIPT_WAIT_SECONDS)
        return result

    def _ask(self, protection: Protection, args: Any, kwargs: Any) -> tuple[Attempt, Errand[Permit | Refusal]]:
        arguments = Arguments(protection.tool, protection.ignored, args, kwargs)
        if (run := self._runs.current()) is None:
            why = "no request from the console is behind this call, or the application is not wrapped by this guard"
            raise not_approved(protection.name, f"{why}.")
        attempt = Attempt(run, protection.name)
        return attempt, self._console.ask(attempt, arguments)

    def _permit_from(self, asking: Errand[Permit | Refusal], attempt: Attempt) -> Permit:
        if asking.outcome.done():
            answer = asking.outcome.result()
        else:
            answer = self._console.too_slow
        if isinstance(answer, Permit):
            return answer
        if answer.permit_may_exist:
            self._give_up(asking, attempt)
        raise not_approved(attempt.tool, answer.reason)

    def _give_up(self, asking: Errand[Permit | Refusal], attempt: Attempt) -> None:
        was_never_sent = asking.outcome.cancel()
        if not was_never_sent:
            self._console.void(attempt)


def _protection_of(tool: Callable[..., Any], name: str, ignored: set[str]) -> Protection:
    """A function that is protected already keeps its name, unless it is given another, and what it ignores."""
    if (inner := getattr(tool, _PROTECTION, None)) is None:
        name = name or tool.__name__
        return Protection(tool, name, frozenset([name]), ignored)
    name = name or inner.name
    return Protection(tool, name, inner.all_names | {name}, inner.ignored | ignored)


def _has_its_permit(protection: Protection, args: Any, kwargs: Any) -> bool:
    execution = _execution.get(None)
    return execution is not None and execution.admits(protection, args, kwargs)


@contextmanager
def _during(execution: Execution) -> Iterator[None]:
    with context.holding(_execution, execution), context.holding(context.permit_id, execution.permit.id):
        yield
