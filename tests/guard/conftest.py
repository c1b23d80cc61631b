import asyncio
import contextlib
import inspect
import json

import pytest

from approval_guard import Guard

from .support import GUARDED, Grant, Host


@pytest.fixture
def guarded(console, root, scripted):
    """Like `play`, with `deploy` guarded. A reply can be a function of the run's `Grant`."""

    def start(*replies, named=GUARDED, **settings):
        def with_its_grant(reply):
            return (lambda _: reply(Grant(console, agent))) if callable(reply) else reply

        agent = scripted(*map(with_its_grant, replies), reply_headers=named)
        return root.start(root.register(agent.url, **settings)), agent

    return start


@pytest.fixture
def guard(console):
    return Guard(console.url)


@pytest.fixture
def approve(root):
    """Has calls with these arguments approved. Returns the thread, and what `act` then returned or raised."""
    with contextlib.ExitStack() as stack:

        def run(guard, act, *approved):
            host = stack.enter_context(
                Host(guard, act if inspect.iscoroutinefunction(act) else lambda: asyncio.to_thread(act))
            )
            thread = root.start(root.register(host.url), json.dumps(approved))
            thread.submit(*["approve"] * len(approved))
            assert not any(b"approval-console-grant" in each for each in host.headers)
            return thread, host.outcomes[0]

        yield run
