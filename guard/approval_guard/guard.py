"""What an agent's author uses: `protect` for each tool, and `wrap` for the application."""

import asyncio
import concurrent.futures
import functools
import inspect
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, overload

from .arguments import Arguments
from .console import Attempt, Console, Permit, Refusal, logger
from .runs import App, Runs

Tool = TypeVar("Tool", bound=Callable[..., Any])

_RECEIPT_WAIT_SECONDS = 2  # after this the tool's result goes on its way, and the receipt follows when it can


class NotApproved(Exception):
    """The tool did not run. The message says why."""


class Guard:
    """`url` is the console's address, by default `APPROVAL_CONSOLE_URL`. A permit may take `timeout` seconds."""

    def __init__(self, url: str | None = None, *, timeout: float = 10) -> None:
        self._console = Console(url, timeout)
        self._runs = Runs()
        self._names: set[str] = set()
        self._permit: ContextVar[Permit] = ContextVar("permit")

    @property
    def permit_id(self) -> str:
        """Inside a protected tool: the id of the permit that it runs under, which makes a good idempotency key."""
        return self._permit.get().id

    def wrap(self, app: App) -> App:
        """The ASGI application, taking each run's grant from its request and naming the tools in its response."""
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
        name, ignored = name or tool.__name__, {ignore} if isinstance(ignore, str) else set(ignore)
        self._names.add(name)
        protect = self._protect_async if inspect.iscoroutinefunction(tool) else self._protect_plain
        return functools.wraps(tool)(protect(tool, name, ignored))

    def _protect_plain(self, tool: Callable[..., Any], name: str, ignored: set[str]) -> Callable[..., Any]:
        def protected(*args: Any, **kwargs: Any) -> Any:
            attempt, asking = self._ask(name, Arguments(tool, ignored, args, kwargs))
            concurrent.futures.wait([asking], self._console.timeout)
            permit = self._permit_from(asking, attempt)
            try:
                with self._running_under(permit):
                    result = tool(*args, **kwargs)
            except BaseException as error:
                concurrent.futures.wait([self._console.report_error(permit, error)], _RECEIPT_WAIT_SECONDS)
                raise
            if inspect.isawaitable(result):  # an async function under a plain decorator, which has yet to run
                return self._await_under(permit, lambda: result)
            concurrent.futures.wait([self._console.report_result(permit, result)], _RECEIPT_WAIT_SECONDS)
            return result

        return protected

    def _protect_async(self, tool: Callable[..., Any], name: str, ignored: set[str]) -> Callable[..., Any]:
        async def protected(*args: Any, **kwargs: Any) -> Any:
            attempt, asking = self._ask(name, Arguments(tool, ignored, args, kwargs))
            try:
                await _wait(asking, self._console.timeout)
            except asyncio.CancelledError:
                self._console.void(attempt)
                raise
            return await self._await_under(self._permit_from(asking, attempt), lambda: tool(*args, **kwargs))

        return protected

    async def _await_under(self, permit: Permit, start: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self._running_under(permit):
                result = await start()
        except BaseException as error:
            await _wait(self._console.report_error(permit, error), _RECEIPT_WAIT_SECONDS)
            raise
        await _wait(self._console.report_result(permit, result), _RECEIPT_WAIT_SECONDS)
        return result

    def _ask(self, name: str, arguments: Arguments) -> tuple[Attempt, Future[Permit | Refusal]]:
        if (run := self._runs.current()) is None:
            why = "no request from the console is behind this call, or the application is not wrapped by this guard"
            raise _not_approved(name, f"{why}.")
        attempt = Attempt(run.grant, name)
        run.asking.append(asking := self._console.ask(attempt, arguments))
        return attempt, asking

    def _permit_from(self, asking: Future[Permit | Refusal], attempt: Attempt) -> Permit:
        answer = asking.result() if asking.done() else self._console.too_slow
        if isinstance(answer, Permit):
            return answer
        if answer.permit_may_exist:
            self._console.void(attempt)
        raise _not_approved(attempt.tool, answer.reason)

    @contextmanager
    def _running_under(self, permit: Permit) -> Iterator[None]:
        token = self._permit.set(permit)
        try:
            yield
        finally:
            self._permit.reset(token)


def _not_approved(name: str, why: str) -> NotApproved:
    logger.warning("%s did not run: %s", name, why)  # some frameworks swallow what a tool raises
    return NotApproved(f"[Approval Guard] {name} did not run: {why}")


async def _wait(work: Future[Any], seconds: float) -> None:
    await asyncio.wait([asyncio.wrap_future(work)], timeout=seconds)
