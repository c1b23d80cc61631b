import pytest

from tests.support.browser import chromium, new_page, review, sign_in  # noqa: F401
from tests.support.streams import obedient


@pytest.fixture
def agent(scripted):
    """It proposes a call for each word of a message, and runs the approved ones."""
    return scripted(always=obedient)


@pytest.fixture
def ask(root, agent):
    """Starts a thread with that agent, and waits for its batch. The first call's settings hold for the test."""

    def start(message, **settings):
        start.slug = start.slug or root.register(agent.url, **settings)
        thread = root.start(start.slug, message)
        thread.rested()
        return thread

    start.slug = None
    return start
