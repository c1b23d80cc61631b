"""The card says when the model will not see a reviewer's reason."""

import pytest

from approvals.access import Actor
from approvals.agui.protocol.dialects import DIALECTS
from approvals.direct.asking import Proposal, Wish, ask
from approvals.models import Agent, Batch, Item, User

NOTE = "the agent will not read it in this turn"
TAKES_A_REASON = {"flag": "approved", "reason": [True, False]}


def page(client, stock, dialect, **fields):
    thread = stock()
    Batch.objects.update(dialect=dialect)
    Item.objects.update(**fields)
    return client.get(f"/threads/{thread.pk}/").text


@pytest.mark.parametrize(
    ("dialect", "fields", "is_noted"),
    [
        ("standard", {"answer_format": {"flag": "approved"}}, True),
        ("standard", {"answer_format": TAKES_A_REASON}, False),
        ("standard", {"answer_format": {"flag": "approved", "reason": [True]}}, True),
        ("standard", {"answer_format": {"templates": {"approve": "yes", "reject": "no: {{reason}}"}}}, False),
        ("standard", {"answer_format": {"templates": {"approve": "yes", "reject": "no"}}}, True),
        ("standard", {"kind": "question", "answer_format": {}}, True),
        ("langgraph", {"answer_format": {"allowed": ["approve", "reject"]}}, False),
        ("langgraph", {"answer_format": {"allowed": ["approve"]}}, True),
        ("mastra", {"answer_format": TAKES_A_REASON, "metadata": {"mastra": {"type": "mastra_tool_approval"}}}, True),
        ("claude-agent-sdk", {"answer_format": {}, "metadata": {"source": "claude-sdk-deferred"}}, False),
    ],
)
def test_the_note_follows_what_a_rejection_would_send(client, stock, dialect, fields, is_noted):
    text = page(client, stock, dialect, **fields)
    assert (NOTE in text, 'aria-describedby="reason-note-' in text) == (is_noted, is_noted)


def test_a_dialect_can_say_that_it_never_passes_a_reason_on(client, stock, monkeypatch):
    monkeypatch.setattr(type(DIALECTS["pydantic-ai"]), "passes_reasons", False)
    assert NOTE in page(client, stock, "pydantic-ai", answer_format=TAKES_A_REASON)


def test_a_program_that_asks_for_itself_always_gets_the_reason(client, reviewer):
    program = Actor(User.objects.create(username="app", role="requester"))
    wish = Wish([Proposal("deploy", {"target": "a"})])
    thread = ask(actor=program, agent=Agent.objects.create(slug="nightly"), wish=wish)
    text = client.get(f"/threads/{thread.pk}/").text
    assert ('name="reason"' in text, NOTE in text) == (True, False)
