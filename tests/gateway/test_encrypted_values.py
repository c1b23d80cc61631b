"""AG-UI 1.1's `encryptedValueType` goes wherever its value goes, and never stays behind on another value."""

import pytest

from tests.support.streams import FINISHED, STARTED, answering, calling, proposes, reports, says, snapshot

TYPED = {"encryptedValue": "first", "encryptedValueType": "acme.signature"}
UNTYPED = {"encryptedValue": "second"}
RUN = [STARTED | {"protocolVersion": "1.1"}, *says("Hm.", "m"), *proposes("a"), reports("a") | {"messageId": "r"}]


def as_events(fields):
    entities = [("message", "m"), ("tool-call", "call-a"), ("message", "r")]
    event = {"type": "REASONING_ENCRYPTED_VALUE", **fields}
    return [event | {"subtype": subtype, "entityId": entity} for subtype, entity in entities]


def as_snapshot(fields):
    calls = calling("a")
    calls["toolCalls"][0] |= fields
    said = {"id": "m", "role": "assistant", "content": "Hm.", **fields}
    return [snapshot(said, calls, answering("a", id="r", **fields))]


def encrypted_in(messages):
    """Give the encrypted fields of each message and call that has any."""
    holders = [*messages, *(call for message in messages for call in message.get("toolCalls", ()))]
    found = [{name: each[name] for name in TYPED if name in each} for each in holders]
    return [fields for fields in found if fields]


@pytest.mark.parametrize("form", [as_events, as_snapshot])
def test_the_type_goes_back_to_the_agent_and_on_to_the_client(chat_with, form):
    chat, agent = chat_with([*RUN, *form(TYPED), FINISHED], [STARTED, FINISHED])
    events = chat.run("go")
    if form is as_events:
        assert [event for event in events if event["type"] == "REASONING_ENCRYPTED_VALUE"] == as_events(TYPED)
    assert encrypted_in(chat.messages) == [TYPED] * 3
    chat.run("more")
    assert encrypted_in(agent.requests[1]["messages"]) == [TYPED] * 3


@pytest.mark.parametrize("form", [as_events, as_snapshot])
def test_a_new_value_drops_the_old_type_and_version_1_1_is_no_violation(play, form):
    thread, agent = play([*RUN, *as_events(TYPED), *form(UNTYPED), FINISHED], [STARTED, FINISHED])
    assert thread.findings == set()
    thread.say("more")
    assert encrypted_in(agent.requests[1]["messages"]) == [UNTYPED] * 3
