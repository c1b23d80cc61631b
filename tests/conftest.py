import contextlib

import pytest

from tests.rules.support import refunder
from tests.support.agent import ScriptedAgent
from tests.support.server import Console


@pytest.fixture(scope="session")
def shared_console(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console")) as console:
        yield console


@pytest.fixture
def console(shared_console):
    """A running console that other tests use too. A test fails if it makes the console log a traceback."""
    before = shared_console.log.stat().st_size
    yield shared_console
    logged = shared_console.log.read_bytes()[before:].decode()
    assert "Traceback" not in logged, logged


@pytest.fixture
def root(console):
    return console.admin


@pytest.fixture
def ann(console):
    return console.client("ann")


@pytest.fixture
def bob(console):
    return console.client("bob")


@pytest.fixture
def app(console):
    return console.client("app", "requester")


@pytest.fixture
def scripted():
    """Starts scripted agents, and stops them after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *replies, **options: stack.enter_context(ScriptedAgent(*replies, **options))


@pytest.fixture
def play(root, scripted):
    """Starts a thread, as the admin, with a new agent that plays the replies. Returns the thread and the agent."""

    def start(*replies, **settings):
        agent = scripted(*replies)
        return root.start(root.register(agent.url, **settings)), agent

    return start


@pytest.fixture
def with_rules(root, scripted):
    """Registers an agent that proposes refunds. Its server can `ask` for amounts, and `change` its rules."""

    def register(*rules, **settings):
        agent = scripted(always=refunder)
        agent.slug = root.register(agent.url, rules=rules, **settings)
        agent.change = lambda *rules: root.ok("PATCH", f"agents/{agent.slug}/", {"rules": rules})

        def ask(*amounts, by=root):
            thread = by.start(agent.slug, " ".join(map(str, amounts)))
            thread.rested()
            return thread

        agent.ask = ask
        return agent

    return register


def pytest_itemcollected(item):
    if item.path.parent.name in ("browser", "demo", "operations", "team") and item.path.name != "test_rights.py":
        item.add_marker(pytest.mark.slow)
