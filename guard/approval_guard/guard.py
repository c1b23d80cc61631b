"""What an agent's author uses: `protect` for each tool, and `wrap` for the application."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from .arguments import Arguments
from .console import Attempt, Console, Permit, Refusal, logger
from .queues import Errand
from .runs import App, Runs

Tool = TypeVar("Tool", bound=Callable[..., Any])

_RECEIPT_WAIT_SECONDS = 2  # after this the tool's result goes on its way, and the receipt follows when it can
_PROTECTION = "_approval_guard_protection"  # A protected function has its `Protection` in this attribute.


class NotApproved(Exception):
    """The tool did not run. The message says why."""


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


class Guard:
    """`url` is the console's address, by default `APPROVAL_CONSOLE_URL`. It has `timeout` seconds to answer."""

    def __init__(self, url: str | None = None, *, timeout: float = 10) -> None:
        self._console = Console(url, timeout)
        self._runs = Runs()
        self._names: set[str] = set()

    @property
    def permit_id(self) -> str:
        """Give inside a protected tool: the id of the permit that it runs under, which makes a good idempotency key."""
        return _execution.get().permit.id

    def wrap(self, app: App) -> App:
        """Give the ASGI application, taking each run's grant from its request and naming the tools in its response."""
        return self._runs.wrap(app, self._names, self._console.timeout)

    @overload
    def protect(self, tool: Tool, /, *, name: str = "", ignore: Collection[str] = ()) -> Tool: ...

    @overload
    def protect(self, /, *, name: str = "", ignore: Collection[str] = ()) -> Callable[[Tool], Tool]: ...

    def protect(self, tool: Any = None, /, *, name: str = "", ignore: Collection[str] = ()) -> Any:
        """Make the function raise `NotApproved` unless the console gives this call a permit.

        `name` is the tool's name in the framework, if that is not the function's. `ignore` lists the parameters that
        the framework injects, which no reviewer sees.
        """
        if tool is None:
            return functools.partial(self.protect, name=name, ignore=ignore)
        inner = inspect.unwrap(tool)
        if not inspect.isroutine(tool) or inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise TypeError("protect takes a plain or async function. Put it below the framework's own decorator.")
        protection = _protection_of(tool, name, {ignore} if isinstance(ignore, str) else set(ignore))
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
                self._console.report_error(execution.permit, error).wait(_RECEIPT_WAIT_SECONDS)
                raise
            if inspect.isawaitable(result):  # an async function under a plain decorator, which has yet to run
                return self._await_during(execution, lambda: result)
            self._console.report_result(execution.permit, result).wait(_RECEIPT_WAIT_SECONDS)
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
            await self._console.report_error(execution.permit, error).wait_async(_RECEIPT_WAIT_SECONDS)
            raise
        await self._console.report_result(execution.permit, result).wait_async(_RECEIPT_WAIT_SECONDS)
        return result

    def _ask(self, protection: Protection, args: Any, kwargs: Any) -> tuple[Attempt, Errand[Permit | Refusal]]:
        arguments = Arguments(protection.tool, protection.ignored, args, kwargs)
        if (run := self._runs.current()) is None:
            why = "no request from the console is behind this call, or the application is not wrapped by this guard"
            raise _not_approved(protection.name, f"{why}.")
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
        raise _not_approved(attempt.tool, answer.reason)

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
    token = _execution.set(execution)
    try:
        yield
    finally:
        _execution.reset(token)


def _not_approved(name: str, why: str) -> NotApproved:
    logger.warning("%s did not run: %s", name, why)  # Some frameworks swallow what a tool raises.
    return NotApproved(f"[Approval Guard] {name} did not run: {why}")
