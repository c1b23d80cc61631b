import pytest

from .chat import Chat


@pytest.fixture
def chat_with(console, scripted):
    """A chat with a new agent that plays the replies. Returns the chat and the agent."""

    def start(*replies, always=None, **settings):
        agent = scripted(*replies, always=always)
        return Chat(console, agent.url, **settings), agent

    return start
