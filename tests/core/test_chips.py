"""Whatever snapshots an agent sends, a finished chip stays finished and the history stays whole."""

import json
from datetime import UTC, datetime

from ag_ui.core import RunAgentInput
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.agui.protocol import history
from approvals.agui.protocol.conversation import Conversation
from approvals.agui.protocol.dialects import STANDARD
from approvals.agui.protocol.outcome.conclusion import Ending, conclude
from approvals.agui.protocol.resume import requests
from approvals.agui.protocol.run import RunFacts
from approvals.agui.protocol.stream.fold import Fold
from approvals.calls import status
from approvals.core.items import Answer
from approvals.core.runs import RunKind
from approvals.core.votes import Decision
from tests.support.streams import FINISHED, STARTED, answering, asking_for, calling, reports, snapshot

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=400)
NOW = datetime(2030, 1, 1, tzinfo=UTC)
USER = {"id": "u1", "role": "user", "content": "go"}
ECHOES = {"a": '{"accepted": true}', "b": '{"approved": false}', "c": '{"approved": true}'}
PLACEHOLDER = "Tool execution skipped - user provided follow-up message"
MESSAGES = st.sampled_from(
    [
        USER,
        {**USER, "id": "re-keyed"},
        {"id": "said", "role": "assistant", "content": "Working on it."},
        calling("a", "b", "c"),
        *[calling(target) for target in "abc"],
        *[answering(target) for target in "ac"],
        answering("a", id="another-id"),
        answering("b", "Error: Tool call invocation was rejected by user."),
        *[answering(target, text) for target in "abc" for text in (ECHOES[target], PLACEHOLDER)],
    ]
)
SNAPSHOTS = st.lists(st.lists(MESSAGES, max_size=8).map(lambda messages: snapshot(*messages)), max_size=4)


def play(conversation, run, events, after_each=lambda: None):
    fold = Fold(conversation, run)
    for sequence, event in enumerate(events, 1):
        fold.feed(json.dumps(event), sequence)
        after_each()
    return conclude(fold, Ending(), NOW)


def finished_batch():
    """Approve a, reject b, approve c, with both results reported."""
    conversation = Conversation()
    conversation.append("u1", "user", 1).body = {"content": "go"}
    items = play(conversation, RunFacts(1), asking_for("a", "b", "c")).items
    answers = [
        Answer(item, Decision(action)) for item, action in zip(items, ["approve", "reject", "approve"], strict=True)
    ]
    for answer in answers:
        status.decide(conversation.calls[answer.item.call_number], answer.decision)
    requests.note_queued(conversation, answers, STANDARD, 2)
    requests.note_sent(conversation, answers)
    return conversation, RunFacts(2, RunKind.RESUME, answers=answers, last_turn_items=items)


@seeded
@given(SNAPSHOTS, SNAPSHOTS, SNAPSHOTS)
def test_no_order_repetition_or_omission_of_snapshots_moves_a_finished_chip_back(before, after, next_turn):
    conversation, resume = finished_batch()
    finished = {}

    def check():
        for number in (1, 2, 3):
            call = conversation.calls[number]
            assert finished.get(number, call.status) == call.status
            if not call.in_flight:
                finished[number] = call.status

    outcomes = [
        play(conversation, resume, [STARTED, *before, reports("a"), reports("c"), *after, FINISHED], check),
        play(conversation, RunFacts(3), [STARTED, *next_turn, FINISHED], check),
    ]
    assert [(call.status, call.result) for call in conversation.calls.values()] == [
        ("executed", "deployed a"),
        ("rejected", None),
        ("executed", "deployed c"),
    ]
    assert [finding.code for outcome in outcomes for finding in outcome.findings if finding.level == "warning"] == []


@seeded
@given(SNAPSHOTS)
def test_the_history_has_one_tool_message_after_each_finished_call(snapshots):
    conversation, resume = finished_batch()
    play(conversation, resume, [STARTED, reports("a"), reports("c"), *snapshots, FINISHED])
    request = requests.message_request(conversation, requests.Address("agent", "thread", "run"))
    RunAgentInput.model_validate(request)
    unanswered, answers = [], {}
    for message in request["messages"]:
        if message["role"] == "tool":
            unanswered.remove(message["toolCallId"])
            assert answers.setdefault(message["toolCallId"], message) is message
        else:
            assert not unanswered
            unanswered = [call["id"] for call in message.get("toolCalls", [])]
    assert (answers["call-a"]["content"], answers["call-c"]["content"]) == ("deployed a", "deployed c")
    assert answers["call-b"]["content"].startswith(history.NOTE_PREFIX)
    assert len({message["id"] for message in request["messages"]}) == len(request["messages"])
