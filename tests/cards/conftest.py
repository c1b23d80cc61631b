import pytest

from tests.support.server import PASSWORD
from tests.support.shop import Shop
from tests.team.conftest import receiver  # noqa: F401
from tests.team.support import Browser


@pytest.fixture
def shop(root, scripted):
    """Registers an agent that proposes the refunds in a `plan`. Its `Shop` has its `slug`, and can `change` it."""

    def register(**settings):
        agent = Shop()
        agent.slug = root.register(scripted(always=agent).url, **settings)
        agent.change = lambda **settings: root.ok("PATCH", f"agents/{agent.slug}/", settings)
        return agent

    return register


@pytest.fixture(scope="module")
def pages_of(shared_console):
    """`pages_of(client)` is a browser without scripts, in which that client's user is signed in."""
    browsers = {}

    def signed_in(client):
        if client.name not in browsers:
            shared_console.set_password(client.name)
            browsers[client.name] = Browser(shared_console)
            assert browsers[client.name].sign_in(client.name, PASSWORD).status_code == 302
        return browsers[client.name]

    yield signed_in
    for browser in browsers.values():
        browser.close()
