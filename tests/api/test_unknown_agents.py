"""Where no dialect knows the framework, the console doubts what it does not understand, and says so."""

import json

import pytest

from tests.support.streams import (
    ACCEPTED,
    APPROVAL,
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
    question,
    reports,
    snapshot,
)

TEXT = {"type": "string"}
TEXT_OR_BOOLEAN = {"type": ["string", "boolean"]}
YES = {"type": "object", "required": ["approved"], "additionalProperties": False}
YES |= {"properties": {"approved": {"const": True}, "editedArgs": {"type": "object"}}}
NO = YES | {"properties": {"approved": {"const": False}, "reason": TEXT}}
BY_REFERENCE = {"$ref": "#/$defs/it", "$defs": {"it": APPROVAL}}
REFUSALS = [
    "The user rejected the call.",
    '"User denied the tool call request"',
    '{"type": "execution-denied", "reason": "Not now"}',
    '{"state": "output-denied", "input": {"target": "a"}}',
    '{"error": "User declined tool execution"}',
    '{"status": "denied", "tool": "deploy"}',
]


def answer(payload):
    return {"action": "respond", "payload": payload}


def asks_in_general(*targets, **fields):
    """A pause that leaves calls open, and names none of them."""
    return [STARTED, *[event for target in targets for event in proposes(target)], paused(question(TEXT, **fields))]


def asks_about(target, schema=TEXT):
    return [STARTED, *proposes(target), paused(question(schema, toolCallId=f"call-{target}"))]


def saying(content, target="a"):
    return [STARTED, reports(target, content), FINISHED]


# Only a yes leads to executed


@pytest.mark.parametrize("pause", [asks_in_general("a"), asks_about("a")], ids=["names no call", "names the call"])
@pytest.mark.parametrize("no", ["cancel", answer("no"), answer(" Rejected.")], ids=str)
def test_a_result_after_any_kind_of_no_is_doubted(play, pause, no):
    thread, _ = play(pause, executing("a"))
    thread.submit(no)
    assert (thread.chips, thread.warnings) == ([("a", "unconfirmed")], {"result_after_rejection"})


@pytest.mark.parametrize(
    ("payload", "chip"),
    [
        (False, "unconfirmed"),
        ({"confirmed": False}, "unconfirmed"),
        ({"decision": "deny", "note": "later"}, "unconfirmed"),
        ({"isApproved": False}, "unconfirmed"),
        ({"approved_by_user": False}, "unconfirmed"),
        ({"decisions": [{"type": "reject"}]}, "unconfirmed"),
        (["no"], "unconfirmed"),
        ("No thanks", "unconfirmed"),
        ("No, too risky", "unconfirmed"),
        ({"action": "stop", "instance": "i-1"}, "executed"),
        ({"confirm": True, "status": "cancelled"}, "executed"),
        ({"dry_run": False}, "executed"),
        ("no more than two", "executed"),
    ],
    ids=str,
)
def test_only_a_plain_no_counts_as_one(play, payload, chip):
    thread, _ = play(asks_about("a", None), executing("a"))
    thread.submit(answer(payload))
    assert thread.chips == [("a", chip)]


def test_a_result_after_an_expired_question_is_doubted(play):
    thread, agent = play(asks_in_general("a", expiresAt="2001-01-01T00:00:00Z"), executing("a"))
    thread.wait_for_runs(2)
    assert (thread.chips, thread.warnings) == ([("a", "unconfirmed")], {"result_after_rejection"})
    assert agent.requests[1]["resume"][0]["status"] == "cancelled"


def test_a_no_that_names_no_call_leaves_alone_the_calls_that_have_their_own_item(play):
    pause = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"), question(TEXT))]
    thread, _ = play(pause, executing("a", "b"))
    thread.submit("approve", "cancel")
    assert thread.chips == [("a", "executed"), ("b", "unconfirmed")]


@pytest.mark.parametrize("between", [[], [reports("a", REFUSALS[0])]], ids=["silence", "a refusal"])
def test_a_call_can_still_be_approved_after_a_no_that_named_no_call(play, between):
    thread, _ = play(asks_in_general("a"), [STARTED, *between, paused(approval("a"))], executing("a"))
    thread.submit("cancel")
    thread.submit("approve")
    assert (thread.chips[-1], thread.warnings) == (("a", "executed"), set())


@pytest.mark.parametrize(("reply", "chip"), [("too much", "unconfirmed"), ("yes", "executed")])
def test_only_a_yes_to_a_later_question_lifts_a_no_that_named_no_call(play, reply, chip):
    thread, _ = play(
        asks_in_general("a"), [STARTED, paused(question(TEXT, id="why", toolCallId="call-a"))], executing("a")
    )
    thread.submit("cancel")
    thread.submit(answer(reply))
    assert thread.chips == [("a", chip)]


@pytest.mark.parametrize(("vote", "echo"), [("approve", '{"approved": true}'), ("reject", '{"approved": false}')])
def test_an_echo_of_an_answer_that_named_no_call_is_no_result(play, vote, echo):
    thread, _ = play([STARTED, *proposes("a"), paused({"id": "i", "reason": "tool_call"})], saying(echo))
    thread.submit(vote)
    assert (thread.chips, thread.warnings) == ([("a", "unconfirmed")], {"call_unanswered"})


# A refusal is never an execution


@pytest.mark.parametrize(
    "text", ["User denied the request: too risky", "The user rejected the call. Do not retry.", "Error: user denied it"]
)
def test_a_result_that_opens_as_a_refusal_is_doubted_whether_or_not_there_was_a_no(play, text):
    unasked, _ = play([STARTED, *proposes("a"), reports("a", text), FINISHED])
    refused, _ = play(asking_for("a"), saying(text))
    refused.submit("reject")
    assert unasked.chips == refused.chips == [("a", "unconfirmed")]


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_is_rejected_after_a_no_and_unconfirmed_without_one(play, refusal):
    for pause, vote, chip, warnings in [
        (asking_for("a"), "reject", "rejected", set()),
        (asks_in_general("a"), answer("no"), "rejected", set()),
        (asks_in_general("a"), answer("yes"), "unconfirmed", {"call_unanswered"}),
        (asks_about("a"), answer("go on"), "unconfirmed", {"approval_unconfirmed"}),
        (asking_for("a"), "approve", "executed", set()),
    ]:
        thread, _ = play(pause, saying(refusal))
        thread.submit(vote)
        assert (thread.chips, thread.warnings) == ([("a", chip)], warnings), vote


def test_a_refusal_that_nobody_asked_for_stays_in_the_history_and_gives_way_to_a_result(play):
    thread, agent = play([STARTED, *proposes("a"), reports("a", REFUSALS[0]), FINISHED], executing("a"))
    assert thread.chips == [("a", "unconfirmed")]
    thread.say("try again")
    assert agent.requests[1]["messages"][2]["content"] == REFUSALS[0]
    assert thread.chips == [("a", "executed")]


@pytest.mark.parametrize("output", ['{"status": "rejected", "order": 17}', '{"status": "cancelled"}', '{"error": 0}'])
def test_output_about_something_else_that_was_rejected_is_output(play, output):
    thread, _ = play(asking_for("a"), saying(output))
    thread.submit("reject")
    assert (thread.chips, thread.warnings) == ([("a", "unconfirmed")], {"result_after_rejection"})


# An echo equals what was sent


@pytest.mark.parametrize(
    ("vote", "content", "chip"),
    [
        ("reject", '{"approved": true}', "unconfirmed"),
        ("reject", '{"approved": false, "reason": "score too low"}', "unconfirmed"),
        ({"action": "reject", "reason": "No."}, '{"reason": "No.", "approved": false}', "rejected"),
        ("cancel", '{"accepted": true}', "unconfirmed"),
        ("approve", '{"approved": false}', "executed"),
        ("approve", '{"approved": true, "reason": "loan 7 granted"}', "executed"),
        ({"action": "approve", "reason": "Fine."}, '{"approved": true, "reason": "Fine."}', "unconfirmed"),
    ],
    ids=str,
)
def test_only_what_was_sent_is_an_echo(play, vote, content, chip):
    thread, _ = play(asking_for("a", responseSchema=EDITABLE), saying(content))
    thread.submit(vote)
    assert thread.chips == [("a", chip)]


def test_the_echo_of_a_template_is_no_result_on_a_later_turn_either(play):
    echo = [STARTED, snapshot(calling("a"), answering("a", '{"verdict": "allow"}')), FINISHED]
    templates = {"approve": {"verdict": "allow"}, "reject": {"verdict": "deny"}}
    thread, _ = play(asking_for("a"), executing(), echo, answer_templates=templates)
    thread.submit("approve")
    thread.say("well?")
    assert thread.chips == [("a", "unconfirmed")]


def test_a_tool_that_asks_a_question_may_return_the_answer(play):
    thread, _ = play(asks_about("a"), saying("Lisbon"))
    thread.submit(answer("Lisbon"))
    assert (thread.chips, thread.warnings) == ([("a", "executed")], set())


# Silence is a finding


@pytest.mark.parametrize("outcome", [None, {"type": "success", "pendingToolCallIds": ["call-a"]}], ids=str)
def test_a_call_left_open_raises_a_warning_that_a_later_result_resolves(play, outcome):
    thread, _ = play([STARTED, *proposes("a"), FINISHED | {"outcome": outcome}], executing(), executing("a"))
    assert (thread.status, thread.chips, thread.warnings) == ("idle", [("a", "unconfirmed")], {"call_unanswered"})
    assert thread.say("well?")["needs_attention"]
    assert not thread.say("and now?")["needs_attention"]
    assert thread.chips == [("a", "executed")]


def test_a_yes_to_a_question_about_a_call_needs_a_result(play):
    thread, _ = play(asks_about("a"), executing())
    thread.submit(answer("yes"))
    assert (thread.chips, thread.warnings) == ([("a", "unconfirmed")], {"approval_unconfirmed"})


@pytest.mark.parametrize(
    ("outcome", "status", "warnings"),
    [
        ([{"type": "interrupt"}], "failed", {"run_failed"}),
        ({"kind": "success"}, "failed", {"run_failed"}),
        ("waiting", "failed", {"run_failed"}),
        (False, "failed", {"run_failed"}),
        ({"type": "suspended"}, "finished", {"outcome_unknown"}),
        ("success", "finished", set()),
    ],
    ids=str,
)
def test_an_outcome_that_cannot_be_read_is_no_success(play, outcome, status, warnings):
    thread, _ = play([STARTED, FINISHED | {"outcome": outcome}])
    assert (thread.warnings, thread.rows("runs")[0]["status"]) == (warnings, status)


# An approval is known by what its schema accepts


@pytest.mark.parametrize(
    ("schema", "yes", "no"),
    [
        ({"type": "boolean"}, True, False),
        (TEXT_OR_BOOLEAN, True, False),
        ({"anyOf": [{"enum": [True, False]}, {"type": "null"}]}, True, False),
        ({"oneOf": [YES, NO]}, {"approved": True}, {"approved": False, "reason": "Why."}),
        ({"$ref": "#/$defs/Answer", "$defs": {"Answer": ACCEPTED}}, {"accepted": True}, {"accepted": False}),
        ({"anyOf": [{"type": "boolean"}, APPROVAL]}, {"approved": True}, {"approved": False}),
    ],
    ids=json.dumps,
)
def test_a_schema_that_takes_a_bare_yes_and_no_is_an_approval(play, schema, yes, no):
    thread, agent = play(asking_for("a", "b", responseSchema=schema), executing("a"))
    thread.submit({"action": "approve", "reason": "Why."}, {"action": "reject", "reason": "Why."})
    assert [entry["payload"] for entry in agent.requests[1]["resume"]] == [yes, no]
    assert (thread.chips, thread.warnings) == ([("a", "executed"), ("b", "rejected")], set())


def doubling(levels):
    """Checking it in full would follow two to the power of `levels` references."""
    definitions = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {"$ref": "#/$defs/d0", "$defs": {k: v | draft for k, v in definitions.items()} | {f"d{levels}": APPROVAL}}


@pytest.mark.parametrize(
    "schema",
    [
        YES,
        {"type": "object"},
        {"properties": {"year": {"type": "integer"}}},
        APPROVAL | {"required": ["approved", "ticket"]},
        APPROVAL | {"minProperties": 2},
        {"$ref": "https://example.invalid/approval.json"},
        {"$ref": "#", "properties": APPROVAL["properties"]},
        pytest.param(doubling(60), id="exponential"),
    ],
    ids=json.dumps,
)
def test_any_other_schema_is_a_question(play, schema):
    thread, _ = play(asking_for("a", responseSchema=schema))
    assert thread.batch["items"][0]["kind"] == "question"


@pytest.mark.parametrize("schema", [TEXT_OR_BOOLEAN, BY_REFERENCE, {"oneOf": [YES, NO]}], ids=str)
def test_no_approval_takes_a_payload(play, root, schema):
    thread, _ = play(asking_for("a", responseSchema=schema))
    assert thread.batch["items"][0]["actions"] == ["approve", "reject", "cancel"]
    assert root.refusal(*thread.submission(answer({"approved": True}))) == (400, "invalid_action")
    assert root.refusal(*thread.submission({"action": "approve", "payload": True})) == (400, "invalid_payload")


def test_a_schema_whose_no_needs_a_reason_makes_a_question(play):
    schema = {"properties": {"approved": {"type": "boolean"}, "reason": TEXT}}
    schema |= {"if": {"properties": {"approved": {"const": False}}}, "then": {"required": ["reason"]}}
    thread, agent = play(asking_for("a", responseSchema=schema), executing())
    assert thread.batch["items"][0]["kind"] == "question"
    thread.submit({"action": "respond", "payload": {"approved": False, "reason": "No."}})
    assert agent.requests[1]["resume"][0]["payload"] == {"approved": False, "reason": "No."}
    assert thread.chips == [("a", "rejected")]


# Several items for one call


def asks_twice(schema=APPROVAL):
    return [STARTED, *proposes("a"), paused(*[approval("a", id=name, responseSchema=schema) for name in "xy"])]


@pytest.mark.parametrize("votes", [("reject", "approve"), ("approve", "reject"), ("approve", "cancel")], ids=str)
def test_a_no_to_one_of_two_interrupts_for_a_call_goes_out_for_both(play, votes):
    thread, agent = play(asks_twice(), executing())
    thread.submit(*votes)
    assert {"approved": True} not in [entry.get("payload") for entry in agent.requests[1]["resume"]]
    assert (len(agent.requests[1]["resume"]), thread.warnings) == (2, set())


def test_the_no_also_wins_where_a_framework_takes_one_answer_for_each_call(play):
    value = {"function_call": {"call_id": "call-a", "name": "deploy", "arguments": {"target": "a"}}}
    end = {"type": "RUN_FINISHED", "interrupt": [{"id": name, "value": value} for name in "xy"]}
    thread, agent = play([STARTED, *proposes("a"), end], executing())
    thread.submit("reject", "approve")
    assert agent.requests[1]["messages"][-1]["content"] == '{"accepted":false}'


def test_two_approvals_of_one_call_must_be_for_the_same_arguments(play, root):
    thread, _ = play(asks_twice(EDITABLE))
    submission = thread.submission("approve", {"action": "approve", "edited_arguments": {"target": "z"}})
    assert root.refusal(*submission) == (409, "conflicting_decision")
