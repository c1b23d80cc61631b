import pytest

from tests.support.server import Console
from tests.support.shop import Shop
from tests.support.slack import TEAM, Slack
from tests.team.support import unique


@pytest.fixture(scope="package")
def workspace(tmp_path_factory):
    """A console with Slack, in which `ann` and `bob` are linked as `ANN` and `BOB`."""
    with Slack() as slack, Console(tmp_path_factory.mktemp("slack"), **slack.settings) as console:
        console.link = lambda name: console.shell(f"call_command('linkslack', {name!r}, {TEAM!r}, {name.upper()!r})")
        for name in ("ann", "bob"):
            console.client(name, "reviewer", "desk")
            console.link(name)
        yield console, slack


@pytest.fixture
def console(workspace):
    console, _ = workspace
    before = console.log.stat().st_size
    yield console
    assert b"Traceback" not in console.log.read_bytes()[before:]


@pytest.fixture
def slack(workspace):
    _, slack = workspace
    slack.reset()
    return slack


@pytest.fixture
def shop(root, scripted, slack):
    """Registers an agent that proposes the refunds in a `plan`, and a Slack receiver for it, which has a `route`."""
    routes = []

    def register(*replies, receiver=None, **settings):
        agent = Shop()
        agent.slug = root.register(scripted(*replies, always=agent).url, **settings)
        body = {"name": unique("desk"), "kind": "slack", "channel": "C1", "agents": [agent.slug], **(receiver or {})}
        agent.route = f"receivers/{root.ok('POST', 'receivers/', body)['id']}/"
        routes.append(agent.route)
        return agent

    yield register
    for route in routes:
        root.ok("DELETE", route)
