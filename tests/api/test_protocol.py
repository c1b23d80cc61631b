"""Reading a stream as AG-UI 1.0 says, and noting whatever is read past."""

import pytest

from tests.support.streams import (
    FINISHED,
    STARTED,
    approval,
    calling,
    executing,
    paused,
    proposes,
    reports,
    says,
    snapshot,
)

GO = {"id": "go", "role": "user", "content": "go"}


def event(kind, **fields):
    return {"type": kind, **fields}


def chunk(owner=None, **fields):
    return event("TOOL_CALL_CHUNK", **fields, **({"subagentRunId": owner} if owner else {}))


def first_chunk(target, owner=None, **fields):
    return chunk(owner, **{"toolCallId": f"call-{target}", "toolCallName": "deploy"} | fields)


def words(**fields):
    return event("TEXT_MESSAGE_CHUNK", **fields)


def said(text, message_id):
    return {"id": message_id, "role": "assistant", "content": text}


def next_request(thread, agent):
    agent.replies.append(executing())
    thread.say("next")
    return agent.requests[-1]


def history(thread, agent):
    """What the agent is told that it said, after the first message and before the next."""
    return next_request(thread, agent)["messages"][1:-1]


def shown(thread):
    return [item["arguments"] for item in thread.batch["items"]]


# Chunks


@pytest.mark.parametrize(
    "chunks",
    [
        [first_chunk("a", "A"), first_chunk("b", "B"), chunk("A", delta='{"n":1}'), chunk("B", delta='{"n":2}')],
        [first_chunk("a"), first_chunk("b", "B"), chunk(delta='{"n":1}'), chunk("B", delta='{"n":2}')],
        [first_chunk("a", "A"), chunk(delta='{"n":1}'), first_chunk("b", "B", delta='{"n":2}')],
        [first_chunk("a", delta='{"n"'), first_chunk("b", delta='{"n":2}'), chunk(toolCallId="call-a", delta=":1}")],
    ],
    ids=["two sub-agents", "the parent and a sub-agent", "the only open call", "mixed, by id"],
)
def test_each_chunk_lands_on_its_own_call(play, chunks):
    thread, _ = play([STARTED, *chunks, paused(approval("a"), approval("b"))])
    assert (shown(thread), thread.warnings) == ([{"n": 1}, {"n": 2}], set())


@pytest.mark.parametrize(
    "middle",
    [
        [first_chunk("b", "B", delta="{}"), chunk(delta="000")],
        [first_chunk("a", "B", delta="000")],
        [chunk("A", toolCallName="destroy")],
        [b'data: {"type":"TOOL_CALL_CHUNK","delta":"000\n\n'],
    ],
    ids=["of either sub-agent", "of another with the same id", "of another tool", "unreadable"],
)
def test_a_piece_of_arguments_that_cannot_be_placed_is_not_guessed_and_the_reviewer_is_warned(play, middle):
    chunks = [first_chunk("a", "A", delta='{"n":1'), *middle, chunk("A", delta="}")]
    thread, _ = play([STARTED, *chunks, paused(approval("a"))])
    assert (shown(thread), thread.findings) == ([{"n": 1}], {"arguments_differ", "protocol_violation"})


def test_a_call_that_is_reopened_gets_the_rest_of_its_arguments(play):
    thread, _ = play(
        [STARTED, *proposes("a", arguments='{"n":'), *proposes("a", arguments="1}"), paused(approval("a"))]
    )
    assert (shown(thread), thread.findings) == ([{"n": 1}], set())


@pytest.mark.parametrize("cut", [1, 2])
def test_a_call_that_a_pause_cut_short_gets_the_rest_of_its_arguments_in_the_next_run(play, cut):
    start, *_, end = proposes("b")
    pieces = [event("TOOL_CALL_ARGS", toolCallId=start["toolCallId"], delta=each) for each in ('{"n":', "1}")]
    events = [start, *pieces, end]
    thread, _ = play(
        [STARTED, *proposes("a"), *events[:cut], paused(approval("a"))],
        [*executing("a")[:-1], *events[cut:], paused(approval("b"))],
    )
    thread.submit("approve")
    assert shown(thread) == [{"n": 1}]


def test_sub_agents_chunks_of_text_stay_apart(play):
    opening = [words(messageId=name, subagentRunId=name) for name in "AB"]
    thread, agent = play([STARTED, *opening, *[words(delta=name * 2, subagentRunId=name) for name in "ABA"], FINISHED])
    assert [(each["id"], each["content"]) for each in history(thread, agent)] == [("A", "AAAA"), ("B", "BB")]
    assert thread.findings == set()


# What is noted

HELLO = says("Hello.", "m")
SUB_AGENT = event("SUBAGENT_STARTED", subagentRunId="A", name="scout")
SUB_AGENT_DONE = event("SUBAGENT_FINISHED", subagentRunId="A")
BREACHES = {
    "content with no start": HELLO[1:],
    "a message left open": HELLO[:2],
    "a message opened twice": [HELLO[0], *HELLO],
    "a number for text": [HELLO[0], HELLO[1] | {"delta": 7}, HELLO[2]],
    "null for an optional field": [HELLO[0] | {"metadata": None}, *HELLO[1:]],
    "an unknown role": [HELLO[0] | {"role": "narrator"}, *HELLO[1:]],
    "another sub-agent's content": [HELLO[0] | {"subagentRunId": "A"}, HELLO[1] | {"subagentRunId": "B"}, HELLO[2]],
    "a first chunk with no id": [words(delta="Hi.")],
    "a chunk that changes its role": [words(messageId="m", delta="Hi."), words(role="user")],
    "a chunk after its stream was ended": [words(messageId="m"), event("CUSTOM", name="x", value=1), words(delta="!")],
    "chunks that are ended by hand": [words(messageId="m", delta="Hi."), HELLO[2]],
    "a first chunk with no tool": [chunk(toolCallId="call-k"), reports("k")],
    "a step that never started": [event("STEP_FINISHED", stepName="s")],
    "a step left open": [event("STEP_STARTED", stepName="s")],
    "reasoning outside its message": [
        event("REASONING_START", messageId="r"),
        event("REASONING_MESSAGE_CONTENT", messageId="r", delta="Hmm."),
        event("REASONING_END", messageId="r"),
    ],
    "a sub-agent left running": [SUB_AGENT],
    "a sub-agent that never started": [SUB_AGENT_DONE],
    "a sub-agent's id used twice": [SUB_AGENT, SUB_AGENT_DONE] * 2,
    "a patch that is no list": [event("STATE_DELTA", delta={})],
    "a newer version": [FINISHED, STARTED | {"protocolVersion": "1.2"}],
}


@pytest.mark.parametrize("events", BREACHES.values(), ids=BREACHES)
def test_a_breach_of_the_protocol_is_noted_and_hides_no_interrupt(play, events):
    thread, _ = play([STARTED, *events, *proposes("a"), paused(approval("a"))])
    assert (shown(thread), thread.findings, thread.needs_attention) == (
        [{"target": "a"}],
        {"protocol_violation"},
        False,
    )


def test_an_event_after_the_end_is_noted(play):
    thread, _ = play([*executing(), *HELLO])
    assert thread.findings == {"protocol_violation"}


def test_a_stream_that_keeps_the_protocol_is_not(play):
    chunks = [words(messageId="c", delta="A"), event("RAW", event=None), words(role="assistant", delta="B")]
    events = [SUB_AGENT, *says("Mine.", "s"), SUB_AGENT_DONE, *HELLO, *HELLO, *chunks, *proposes("a"), reports("a")]
    thread, agent = play([STARTED | {"protocolVersion": "1.0"}, *events, FINISHED | {"addedLater": 1}])
    assert (thread.findings, agent.requests[0]["protocolVersion"]) == (set(), "1.0")


# What goes back to the agent


def test_metadata_merges_key_by_key_on_the_message_or_call_that_it_came_with(play):
    def tagged(events):
        pieces = [{"a": 1, "deep": {"x": 1}}, {"b": None, "deep": {"y": 2}}, {"a": 3}]
        return [each | {"metadata": metadata} for each, metadata in zip(events, pieces, strict=True)]

    thread, agent = play(
        [STARTED, *tagged(HELLO), *says("Calling.", "n"), *tagged(proposes("a")), reports("a"), FINISHED]
    )
    hello, calling_message, _ = history(thread, agent)
    merged = {"a": 3, "b": None, "deep": {"y": 2}}
    assert (hello["metadata"], calling_message["toolCalls"][0]["metadata"]) == (merged, merged)
    assert "metadata" not in calling_message


def test_thinking_from_before_1_0_is_reasoning(play):
    kinds = ["START", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "END"]
    thinking = [event(f"THINKING_{kind}", delta="Hmm.") for kind in kinds]
    thread, agent = play([STARTED, *thinking, *thinking, FINISHED])
    assert [(each["role"], each["content"]) for each in history(thread, agent)] == [("reasoning", "Hmm.")] * 2
    assert thread.findings == set()


def test_an_encrypted_value_for_nothing_makes_no_message(play):
    stray = event("REASONING_ENCRYPTED_VALUE", subtype="message", entityId="nobody", encryptedValue="x")
    assert history(*play([STARTED, stray, FINISHED])) == []


def test_parts_of_an_unknown_kind_are_left_out_but_a_tools_own_list_is_kept(play):
    text, unknown = {"type": "text", "text": "ok"}, {"type": "hologram"}
    from_space = {"type": "image", "source": {"type": "satellite", "value": "x"}}
    results = [reports("a", [unknown, text, from_space]), reports("b", [{"type": "refund"}])]
    thread, agent = play([STARTED, *proposes("a"), *proposes("b"), *results, FINISHED])
    assert [each["content"] for each in history(thread, agent)[1:]] == [[text], '[{"type": "refund"}]']


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (event("STATE_SNAPSHOT", snapshot=None), None),
        (event("STATE_SNAPSHOT", snapshot=0), 0),
        (event("STATE_SNAPSHOT"), {"n": 1}),
        (
            event("STATE_DELTA", delta=[{"op": "double", "path": "/n"}, {"op": "add", "path": "/m", "value": 2}]),
            {"n": 1, "m": 2},
        ),
    ],
    ids=["null", "zero", "no snapshot", "an unknown operation"],
)
def test_the_state_is_any_value_and_a_patch_applies_without_its_unknown_operations(play, change, state):
    thread, agent = play([STARTED, event("STATE_SNAPSHOT", snapshot={"n": 1}), change, FINISHED])
    assert next_request(thread, agent)["state"] == state


def test_text_that_a_snapshot_leaves_out_is_retracted_but_not_calls_results_or_reasoning(play, root):
    reasoning = event("REASONING_MESSAGE_CHUNK", messageId="r", delta="Hmm.")
    run = [reasoning, *says("Secret.", "m"), *proposes("a"), reports("a"), *says("Draft.", "n")]
    thread, agent = play([STARTED, *run, snapshot(said("Final.", "n")), FINISHED])
    assert [each.get("content") for each in history(thread, agent)] == ["Hmm.", None, "deployed a", "Final."]
    assert "Secret" not in str(root.all(f"threads/{thread.id}/messages/"))


def test_a_snapshot_can_retract_the_text_beside_a_call_and_that_of_an_earlier_run(play):
    first = [STARTED, *says("Secret.", "m"), *proposes("a"), reports("a"), *says("Also secret.", "n"), FINISHED]
    thread, agent = play(first, [STARTED, snapshot(GO, calling("a", message_id="m")), FINISHED])
    thread.say("more")
    assert [each.get("content") for each in history(thread, agent)] == [None, "deployed a", "more"]


@pytest.mark.parametrize("messages", [[said("New.", "n")], None], ids=["it has restarted", "malformed"])
def test_a_snapshot_that_knows_nothing_of_earlier_turns_retracts_none_of_them(play, messages):
    thread, agent = play([STARTED, *HELLO, FINISHED], [STARTED, snapshot() | {"messages": messages}, FINISHED])
    thread.say("more")
    assert [each["content"] for each in history(thread, agent)][:2] == ["Hello.", "more"]


def test_an_unlabelled_chunk_that_may_be_the_parents_puts_both_calls_in_doubt(play):
    chunks = [first_chunk("a", delta='{"n":1'), first_chunk("b", "B", delta='{"n":5')]
    chunks += [event("STATE_SNAPSHOT", snapshot={}), chunk(delta="000"), chunk("B", delta="}")]
    thread, _ = play([STARTED, *chunks, chunk(toolCallId="call-a", delta="}"), paused(approval("a"), approval("b"))])
    thread.rested()
    assert [each["call_number"] for each in thread.rows("findings") if each["code"] == "arguments_differ"] == [1, 2]
