import pytest


@pytest.fixture
def host(root, scripted):
    """Starts a thread with a scripted host, which is registered by its URL alone. Returns the thread and the host."""

    def start(*replies, **settings):
        server = scripted(*replies)
        return root.start(root.register_with_defaults(f"{server.url}v1/responses?api-version=1", **settings)), server

    return start
