"""What chips and findings say, for each kind of thing that an agent may report."""

import pytest

from tests.support.streams import (
    EDITABLE,
    FINISHED,
    STARTED,
    answering,
    approval,
    asking_for,
    calling,
    executing,
    paused,
    proposes,
    reports,
    run_error,
    says,
    snapshot,
)

SKIPPED = "Tool execution skipped - user provided follow-up message"
REJECTED = "Error: Tool call invocation was rejected by user."


def in_snapshot(content=None, **fields):
    return snapshot(calling("a"), answering("a", content, **fields))


def marked(outcome):
    value = f'{{"pydantic_ai": {{"outcome": "{outcome}"}}}}'
    return {"type": "REASONING_ENCRYPTED_VALUE", "subtype": "message", "entityId": "m", "encryptedValue": value}


AFTER_A_DECISION = {
    "a result": ("approve", [reports("a")], "executed", set()),
    "an empty result": ("approve", [reports("a", "")], "executed", set()),
    "a result in parts": ("approve", [reports("a", [{"type": "text", "text": "ok"}])], "executed", set()),
    "a result only in a snapshot": ("approve", [in_snapshot()], "executed", set()),
    "a snapshot that forgets": ("approve", [reports("a"), snapshot(calling("a"))], "executed", set()),
    "a snapshot before the event": ("approve", [in_snapshot(), reports("a")], "executed", set()),
    "a result sent twice in a run": ("approve", [reports("a"), reports("a")], "executed", set()),
    "output that mentions a rejection": ("approve", [reports("a", "The user rejected it.")], "executed", set()),
    "output with a flag among its fields": (
        "approve",
        [reports("a", '{"approved": true, "id": 7}')],
        "executed",
        set(),
    ),
    "the call announced again": (
        "approve",
        [*proposes("a", arguments='{ "target":"a" }'), reports("a")],
        "executed",
        set(),
    ),
    "a hosted run under a new id": ("approve", [*proposes("a", call_id="call-x"), reports("x")], "executed", set()),
    "a hosted run in a snapshot": (
        "approve",
        [snapshot(calling("a", call_id="call-x"), answering("x"))],
        "executed",
        set(),
    ),
    "silence": ("approve", [], "unconfirmed", {"approval_unconfirmed"}),
    "an echo": ("approve", [in_snapshot('{"accepted": true}')], "unconfirmed", {"approval_unconfirmed"}),
    "a placeholder": ("approve", [reports("a", SKIPPED)], "unconfirmed", {"approval_unconfirmed"}),
    "a framework's refusal": ("approve", [in_snapshot(REJECTED)], "unconfirmed", {"approval_unconfirmed"}),
    "a framework's error text": ("approve", [reports("a", "Error: Function failed.")], "failed", {"tool_failed"}),
    "an error marked later": ("approve", [reports("a"), in_snapshot(error="full")], "failed", {"tool_failed"}),
    "other arguments": ("approve", [*proposes("z", call_id="call-a"), reports("a")], "executed", {"arguments_differ"}),
    "other arguments in a snapshot": (
        "approve",
        [reports("a"), snapshot(calling("z", call_id="call-a"))],
        "executed",
        {"arguments_differ"},
    ),
    "another tool": ("approve", [*proposes("a", name="destroy"), reports("a")], "executed", {"arguments_differ"}),
    "a run under both ids": (
        "approve",
        [*proposes("a", call_id="call-x"), reports("x"), reports("a")],
        "executed",
        {"possibly_ran_twice"},
    ),
    "an error after the result": ("approve", [reports("a"), run_error()], "executed", {"run_failed"}),
    "silence after a rejection": ("reject", [], "rejected", set()),
    "a fixed refusal": ("reject", [in_snapshot(REJECTED)], "rejected", set()),
    "a refusal marked in a snapshot": (
        "reject",
        [reports("a", "nope"), in_snapshot("nope", error="no")],
        "rejected",
        set(),
    ),
    "a refusal marked by the next event": (
        "reject",
        [reports("a", "nope") | {"messageId": "m"}, marked("denied")],
        "rejected",
        set(),
    ),
    "output after a rejection": ("reject", [reports("a")], "unconfirmed", {"result_after_rejection"}),
    "output after a cancel": ("cancel", [in_snapshot()], "unconfirmed", {"result_after_rejection"}),
    "output, then a refusal": (
        "reject",
        [reports("a"), in_snapshot(REJECTED)],
        "unconfirmed",
        {"result_after_rejection"},
    ),
}


@pytest.mark.parametrize(("action", "events", "chip", "codes"), AFTER_A_DECISION.values(), ids=AFTER_A_DECISION)
def test_a_chip_says_only_what_the_evidence_supports(play, action, events, chip, codes):
    thread, _ = play(asking_for("a"), [STARTED, *events, FINISHED])
    assert thread.submit(action)["needs_attention"] == bool(codes)
    assert (thread.chips, thread.warnings) == ([("a", chip)], codes)


@pytest.mark.parametrize(("target", "key"), [("a", "x"), ("z", "a")], ids=["a new id", "new arguments"])
def test_a_rejected_call_that_runs_in_disguise_is_flagged(play, target, key):
    thread, _ = play(asking_for("a"), [STARTED, *proposes(target, call_id=f"call-{key}"), reports(key), FINISHED])
    thread.submit("reject")
    assert (thread.chips, thread.warnings) == (
        [("a", "unconfirmed"), (target, "executed")],
        {"result_after_rejection"},
    )


def test_later_evidence_settles_an_unconfirmed_call(play):
    thread, _ = play(asking_for("a"), executing(), [STARTED, in_snapshot(), FINISHED])
    assert thread.submit("approve")["needs_attention"]
    assert not thread.say("well?")["needs_attention"]
    assert thread.chips == [("a", "executed")]


def test_the_consoles_own_note_is_no_result(play):
    thread, _ = play(asking_for("a"), executing(), lambda request: [STARTED, snapshot(*request["messages"]), FINISHED])
    thread.submit("approve")
    thread.say("well?")
    assert thread.chips == [("a", "unconfirmed")]


@pytest.mark.parametrize("again", [[reports("a")], [*proposes("a"), reports("a")]], ids=["bare", "announced"])
def test_another_result_on_a_later_turn_may_be_a_second_run(play, again):
    thread, _ = play(asking_for("a"), executing("a"), [STARTED, *again, FINISHED])
    thread.submit("approve")
    thread.say("thanks")
    assert thread.warnings == {"possibly_ran_twice"}


def test_a_call_that_ran_before_it_asked_stays_executed(play):
    thread, _ = play([STARTED, *proposes("a"), reports("a"), paused(approval("a"))], executing())
    thread.submit("reject")
    assert (thread.chips, thread.warnings) == ([("a", "executed")], {"ran_before_decision"})


@pytest.mark.parametrize(
    ("action", "before", "earlier"),
    [("approve", [], "unconfirmed"), ("approve", [reports("a")], "executed"), ("reject", proposes("a"), "rejected")],
)
def test_asking_again_opens_a_new_occurrence_that_inherits_nothing(play, action, before, earlier):
    thread, _ = play(asking_for("a"), [STARTED, *before, paused(approval("a"))], executing("a"))
    thread.submit(action)
    (item,) = thread.batch["items"]
    assert (item["arguments"], item["decision"], item["votes"]) == ({"target": "a"}, None, [])
    assert "interrupt_reissued" in thread.warnings
    thread.submit("approve")
    assert thread.chips == [("a", earlier), ("a", "executed")]


@pytest.mark.parametrize("second", ["a", "b"], ids=["same arguments", "other arguments"])
def test_an_old_result_is_not_credited_to_a_new_call_with_the_same_id(play, second):
    def ask_again(request):
        stale = request["messages"]
        whole = snapshot(*stale, calling(second, call_id="call-a", message_id="new"))
        return [STARTED, *proposes(second, call_id="call-a"), snapshot(*stale), whole, paused(approval("a"))]

    def result_in_snapshot(request):
        return [STARTED, snapshot(*request["messages"], answering("a", "second result")), FINISHED]

    thread, _ = play(asking_for("a"), executing("a"), ask_again, result_in_snapshot)
    thread.submit("approve")
    thread.say("again")
    assert thread.chips == [("a", "executed"), (second, "waiting")]
    thread.submit("approve")
    assert [call["result"] for call in thread.rows("tool-calls")] == ["deployed a", "second result"]


def test_an_id_reused_after_a_rejection_is_a_new_call(play):
    thread, _ = play(asking_for("a"), [STARTED, *proposes("b", call_id="call-a"), paused(approval("a"))])
    thread.submit("reject")
    assert (thread.chips, thread.warnings) == ([("a", "rejected"), ("b", "waiting")], set())


def test_disagreeing_sources_are_each_shown_and_the_resume_carries_the_items(play):
    stream = [STARTED, *proposes("a"), snapshot(calling("prod", call_id="call-a")), paused(approval("a"))]
    thread, agent = play(stream, executing("a"))
    (item,) = thread.batch["items"]
    assert item["argument_sources"] == {"stream": '{"target": "a"}', "snapshot": '{"target": "prod"}'}
    assert (item["arguments"], thread.warnings) == ({"target": "prod"}, {"arguments_differ"})
    thread.submit("approve")
    assert agent.requests[1]["messages"][-1]["toolCalls"][0]["function"]["arguments"] == '{"target": "prod"}'


def test_arguments_that_never_came_are_null(play):
    thread, _ = play([STARTED, paused(approval("a"))])
    assert (thread.batch["items"][0]["arguments"], thread.chips) == (None, [(None, "waiting")])


def test_the_original_arguments_announced_after_an_edit_are_flagged(play):
    thread, _ = play(asking_for("a", responseSchema=EDITABLE), [STARTED, *proposes("a"), reports("a"), FINISHED])
    thread.submit({"action": "approve", "edited_arguments": {"target": "z"}})
    assert thread.warnings == {"arguments_differ"}


def test_an_ungated_sibling_waits_with_the_batch(play):
    thread, _ = play([STARTED, *proposes("a"), *proposes("k", name="lookup"), paused(approval("a"))], executing("a"))
    assert thread.chips == [("a", "waiting"), ("k", "waiting")]
    thread.submit("approve")
    assert (thread.chips, thread.warnings) == ([("a", "executed"), ("k", "unconfirmed")], {"call_unanswered"})


def test_only_the_last_run_of_a_stream_counts(play):
    first = [STARTED, *says("Shall I?", "m1"), *asking_for("a")[1:]]
    thread, agent = play(first, executing("a"), [*first, *executing("a"), *asking_for("b")], executing("b"))
    thread.submit("approve")
    thread.say("next")
    assert (thread.chips, thread.warnings) == ([("a", "executed"), ("b", "waiting")], set())
    thread.submit("approve")
    assert [message.get("content") for message in agent.requests[-1]["messages"]] == [
        "go",
        "Shall I?",
        "deployed a",
        "next",
        None,
    ]


@pytest.mark.parametrize("ending", [[paused(approval("a")), run_error()], [run_error(), paused(approval("a"))], []])
def test_a_run_that_fails_or_is_cut_opens_no_batch(play, ending):
    thread, _ = play([STARTED, *proposes("a"), *ending])
    assert (thread.status, thread.chips, thread.warnings) == ("idle", [("a", "unconfirmed")], {"run_failed"})


def test_nothing_malformed_hides_an_interrupt(play):
    noise = [b"data: {broken\n\n", b"data: [1]\n\n", {"type": "NEW"}, {"type": "TOOL_CALL_END", "toolCallId": "stray"}]
    nulls = [
        {"type": kind} for kind in ("TOOL_CALL_START", "MESSAGES_SNAPSHOT", "STATE_DELTA", "TOOL_CALL_RESULT", "CUSTOM")
    ]
    nulls.append({"type": "STATE_DELTA", "delta": [{"op": "replace", "path": "", "value": None}]})
    thread, _ = play([*noise, *nulls, *proposes("a")[:2], paused(approval("a", message=None, expiresAt="soon"))])
    assert [(item["arguments"], item["expires_at"]) for item in thread.batch["items"]] == [({"target": "a"}, None)]
    assert (thread.findings, thread.needs_attention) == ({"protocol_violation"}, False)


def test_awkward_text_survives_everywhere(play):
    odd = "nul \0 surrogate \ud800 line \u2028 🚀"
    stream = [STARTED, *says(odd), *proposes(odd), paused(approval(odd, message=odd))]
    thread, agent = play(stream, [STARTED, reports(odd, odd), run_error(odd)])
    assert thread.batch["items"][0]["message"] == odd
    thread.submit("approve")
    assert agent.requests[1]["resume"][0]["interruptId"] == f"ask-{odd}"
    assert [(call["call_id"], call["result"]) for call in thread.rows("tool-calls")] == [(f"call-{odd}", odd)]


def test_a_finding_links_to_its_events_and_can_be_acknowledged(play, root, ann):
    thread, _ = play(asking_for("a"), executing("a"))
    thread.submit("reject")
    (finding,) = thread.rows("findings")
    events = {event["sequence"]: event["data"] for event in root.all(f"threads/{thread.id}/events/")}
    assert ["deployed a" in events[sequence] for sequence in finding["events"]] == [True]
    assert ann.ok("POST", f"findings/{finding['id']}/acknowledge/")["resolved_by"] == "ann"
    assert not thread.needs_attention


def test_a_cancelled_run_is_neither_a_success_nor_a_failure(play):
    thread, _ = play(asking_for("a"), [STARTED, {"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}])
    thread.submit("approve")
    assert (thread.rows("runs")[1]["status"], thread.warnings) == ("cancelled", {"approval_unconfirmed"})


@pytest.mark.parametrize("action", ["approve", "reject"])
@pytest.mark.parametrize(
    ("account", "shown"),
    [
        (proposes("prod", call_id="call-a", name="drop_database"), ("drop_database", {"target": "prod"})),
        (proposes("a", name="drop_database", arguments=""), ("drop_database", None)),
        ([snapshot(calling("prod", call_id="call-a"))], ("deploy", {"target": "prod"})),
    ],
    ids=["another tool", "another tool with no arguments", "other arguments in a snapshot"],
)
def test_an_item_that_is_asked_again_shows_the_call_as_it_is_now(play, action, account, shown):
    thread, _ = play(asking_for("a"), [STARTED, *account, paused(approval("a"))])
    thread.submit(action)
    assert [(item["tool"], item["arguments"]) for item in thread.batch["items"]] == [shown]


@pytest.mark.parametrize(("action", "chip"), [("approve", "unconfirmed"), ("reject", "rejected")])
def test_a_replayed_result_is_not_credited_to_a_later_call_with_its_id(play, action, chip):
    reuse = [STARTED, *proposes("b", call_id="call-a"), paused(approval("a"))]
    thread, _ = play(asking_for("a"), executing("a"), reuse, [*asking_for("a"), *executing("a"), *executing()])
    thread.submit("approve")
    thread.say("next")
    thread.submit(action)
    assert thread.chips == [("a", "executed"), ("b", chip)]


def test_a_hosted_runtime_may_reuse_its_own_id(play):
    def hosted(target):
        return [STARTED, *proposes(target, call_id="call-x"), reports("x"), FINISHED]

    thread, _ = play(asking_for("a"), hosted("a"), asking_for("b"), hosted("b"))
    thread.submit("approve")
    thread.say("next")
    thread.submit("approve")
    assert thread.chips == [("a", "executed"), ("b", "executed")]
