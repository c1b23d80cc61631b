import pytest

from .support import GUARDED, Grant


@pytest.fixture
def guarded(console, root, scripted):
    """Like `play`, with `deploy` guarded. A reply can be a function of the run's `Grant`."""

    def start(*replies, named=GUARDED, **settings):
        def with_its_grant(reply):
            return (lambda _: reply(Grant(console, agent))) if callable(reply) else reply

        agent = scripted(*map(with_its_grant, replies), reply_headers=named)
        return root.start(root.register(agent.url, **settings)), agent

    return start
