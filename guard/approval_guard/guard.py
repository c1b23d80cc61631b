"""What a program's author uses."""

import functools
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, overload

from . import context
from .arguments import require_function
from .asking import Function, asking
from .batches import Batch, Outcome
from .client import Client
from .protecting import Protector
from .runs import App

Tool = TypeVar("Tool", bound=Callable[..., Any])


class Guard:
    """The defaults are `APPROVAL_CONSOLE_URL`, `_TOKEN` and `_AGENT`. The console has `timeout` seconds to answer.

    A program that asks for itself uses `ask`. An agent that the console runs uses `protect` and `wrap`, with no token.
    """

    def __init__(
        self, url: str | None = None, *, timeout: float = 10, token: str | None = None, agent: str | None = None
    ) -> None:
        self.client = Client(url, token, agent, timeout)
        self._protector = Protector(url, timeout)

    @property
    def permit_id(self) -> str:
        """Inside a tool, give the id of the permit that it runs under. It makes a good idempotency key."""
        return context.permit_id.get()

    @overload
    def ask(
        self,
        tool: Tool,
        /,
        *,
        name: str = "",
        ignore: Collection[str] = (),
        message: str = "",
        wait: float | None = None,
    ) -> Tool: ...

    @overload
    def ask(
        self, /, *, name: str = "", ignore: Collection[str] = (), message: str = "", wait: float | None = None
    ) -> Callable[[Tool], Tool]: ...

    def ask(
        self,
        tool: Any = None,
        /,
        *,
        name: str = "",
        ignore: Collection[str] = (),
        message: str = "",
        wait: float | None = None,
    ) -> Any:
        """Make each call of the function wait for a decision, and raise `NotApproved` unless it gets a permit.

        Reviewers read `message`, and see every parameter but those in `ignore`. They have `wait` seconds.
        """
        if tool is None:
            return functools.partial(self.ask, name=name, ignore=ignore, message=message, wait=wait)
        require_function(tool)
        return asking(self.client, Function(tool, name or tool.__name__, frozenset(_names(ignore))), message, wait)

    def ask_all(
        self, calls: Iterable[Callable[[], Any]], *, message: str = "", key: str = "", wait: float | None = None
    ) -> list[Outcome]:
        """Ask once for some calls, each a `functools.partial`, and run the approved ones in order.

        A job that starts again with the same `key` finds its request, and runs only what has not begun.
        """
        return Batch(self.client, calls, message=message, key=key).run(wait)

    async def ask_all_async(
        self, calls: Iterable[Callable[[], Any]], *, message: str = "", key: str = "", wait: float | None = None
    ) -> list[Outcome]:
        return await Batch(self.client, calls, message=message, key=key).run_async(wait)

    def job(self, name: str, *, on_behalf_of: str = "") -> AbstractContextManager[None]:
        """Inside the `with` block, each request belongs to this run of the program, and is for this end user."""
        return context.holding(context.job, {"job": name, "on_behalf_of": on_behalf_of})

    def wrap(self, app: App) -> App:
        """Give the ASGI application, taking each run's grant from its request and naming the tools in its response."""
        return self._protector.wrap(app)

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
        require_function(tool)
        return self._protector.protect(tool, name, _names(ignore))


def _names(given: Collection[str]) -> set[str]:
    if isinstance(given, str):
        return {given}
    return set(given)
