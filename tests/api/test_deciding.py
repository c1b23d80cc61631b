"""Votes, and the one resume that they become."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ag_ui.core import RunAgentInput

from tests.support.client import codes
from tests.support.streams import (
    APPROVAL,
    EDITABLE,
    FINISHED,
    STARTED,
    approval,
    asking_for,
    executing,
    paused,
    proposes,
    question,
    reports,
)
from tests.support.waiting import eventually

YEAR = {"type": "object", "required": ["year"], "properties": {"year": {"type": "integer"}}}


def payloads(agent):
    return [entry.get("payload", entry["status"]) for entry in agent.requests[-1]["resume"]]


def test_two_reviewers_decide_item_by_item_and_one_valid_resume_goes_out(play, ann, bob):
    thread, agent = play(asking_for("a", "b", "c"), executing("a"))
    thread.seen_by(ann).vote(0, "approve")
    thread.seen_by(bob).vote(1, "reject", reason="Too risky.")
    assert thread.now()["undecided"] == 1
    assert ann.refusal(*thread.submission()) == (409, "undecided_items")
    item = thread.seen_by(bob).vote(2, "cancel")
    assert item["decision"]["by"] == ["bob"]
    assert thread.seen_by(ann).submit()["status"] == "idle"

    first, resume = agent.requests
    RunAgentInput.model_validate(resume)
    assert (resume["threadId"], resume["runId"] == first["runId"]) == (first["threadId"], False)
    assert payloads(agent) == [{"approved": True}, {"approved": False}, "cancelled"]
    assert thread.chips == [("a", "executed"), ("b", "rejected"), ("c", "cancelled")]


def test_each_answer_is_bound_to_its_call_and_arguments(play):
    thread, agent = play(asking_for("a", "b"), executing("a", "b"))
    thread.submit("approve", "approve")
    a, b = [entry["metadata"]["approval_console"] for entry in agent.requests[1]["resume"]]
    assert (a["runId"], a["threadId"]) == (agent.requests[0]["runId"], agent.requests[0]["threadId"])
    assert (a["agent"], a["toolCallId"], a["tool"]) == (thread.now()["agent"], "call-a", "deploy")
    assert a["argumentsDigest"] != b["argumentsDigest"]


def test_racing_submits_send_one_resume_and_the_losers_learn_who_won(play, ann, bob):
    thread, agent = play(asking_for("a"), executing("a"))
    submission = thread.submission("approve")
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda client: client.request(*submission), [ann, bob] * 6))
    (winner,) = [reply.json()["submitted_by"] for reply in replies if reply.status_code == 202]
    losers = [reply.json()["errors"][0] for reply in replies if reply.status_code == 409]
    assert [(error["code"], winner in error["detail"]) for error in losers] == [("already_submitted", True)] * 11
    assert (thread.status, len(agent.requests)) == ("idle", 2)


def test_a_submit_is_refused_if_the_batch_changed_since_it_was_read(play, ann):
    thread, agent = play(asking_for("a"))
    thread.seen_by(ann).vote(0, "reject")
    submission = thread.submission()
    thread.seen_by(ann).vote(0, "approve")
    assert thread.client.refusal(*submission) == (409, "stale_batch")
    assert len(agent.requests) == 1


def test_a_vote_can_be_withdrawn_until_the_submit(play, root):
    thread, _ = play(asking_for("a"), executing())
    path = f"items/{thread.vote(0, 'approve')['id']}/vote/"
    assert root.ok("DELETE", path)["decision"] is None
    thread.submit("reject")
    assert root.refusal("DELETE", path) == (409, "already_submitted")


@pytest.mark.parametrize(
    ("vote", "code"),
    [
        ({"action": "maybe"}, "invalid_choice"),
        ({"action": "expire"}, "invalid_choice"),
        ({"action": "respond", "payload": True}, "invalid_action"),
        ({"action": "approve", "edited_arguments": {"target": "z"}}, "not_editable"),
        ({"action": "approve", "editedArgs": {"target": "z"}}, "unknown_field"),
        ({"action": "approve", "payload": {"approved": False}}, "invalid_payload"),
        ({"action": "approve", "item": "another"}, "invalid_item"),
    ],
)
def test_a_refused_submit_changes_nothing(play, vote, code):
    thread, _ = play(asking_for("a", "b"))
    before = thread.batch
    assert thread.client.refusal(*thread.submission("approve", vote)) == (400, code)
    assert thread.batch == before


def test_an_edit_and_a_reason_go_out_where_the_schema_declares_them(play):
    thread, agent = play(asking_for("a", "b", responseSchema=EDITABLE), executing("a"))
    edit = {"target": "z", "n": 2**70}
    thread.submit({"action": "approve", "edited_arguments": edit}, {"action": "reject", "reason": "No."})
    assert payloads(agent) == [{"approved": True, "editedArgs": edit}, {"approved": False, "reason": "No."}]
    call = thread.rows("tool-calls")[0]
    assert (call["arguments"], call["proposed_arguments"]) == (edit, {"target": "a"})


@pytest.mark.parametrize(
    ("fields", "payload"),
    [
        ({"responseSchema": APPROVAL}, {"approved": False}),
        ({"responseSchema": {"properties": {"accepted": {"type": "boolean"}}}}, {"accepted": False}),
        ({"responseSchema": None}, {"approved": False}),
        ({"responseSchema": None, "reason": "confirmation"}, False),
    ],
)
def test_the_payload_follows_the_interrupt_and_holds_nothing_else(play, fields, payload):
    thread, agent = play(asking_for("a", **fields), executing())
    thread.submit({"action": "reject", "reason": "Kept in the console."})
    assert payloads(agent) == [payload]


def test_an_approval_that_requires_more_than_a_flag_is_a_question(play):
    thread, _ = play(asking_for("a", responseSchema=APPROVAL | {"required": ["approved", "ticket"]}), executing())
    assert thread.batch["items"][0]["kind"] == "question"
    thread.submit({"action": "respond", "payload": {"approved": False, "ticket": 7}})
    assert thread.chips == [("a", "rejected")]


def test_an_answer_is_validated_with_errors_at_the_field(play, root):
    thread, agent = play([STARTED, paused(question(YEAR))], executing())
    for payload in ({}, {"year": "soon"}):
        (error,) = root.request(*thread.submission({"action": "respond", "payload": payload})).json()["errors"]
        assert (error["code"], error["attr"]) == ("invalid_payload", "decisions.0.payload.year")
    thread.submit({"action": "respond", "payload": {"year": 2030}})
    assert payloads(agent) == [{"year": 2030}]


def test_local_references_work_and_remote_ones_are_never_fetched(play, root):
    local = {"$defs": {"year": YEAR}, "$ref": "#/$defs/year"}
    thread, _ = play([STARTED, paused(question(local), question({"$ref": "http://127.0.0.1:9/schema"}, id="remote"))])
    thread.vote(0, "respond", payload={"year": 1})
    reply = root.request("PUT", f"items/{thread.batch['items'][1]['id']}/vote/", {"action": "respond", "payload": 1})
    assert (codes(reply), "does not fetch" in reply.text) == (["invalid_payload"], True)


def test_two_interrupts_with_one_id_are_two_items_and_one_entry(play):
    twins = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"), approval("b", id="ask-a"))]
    thread, agent = play(twins, executing("a", "b"))
    assert thread.client.refusal(*thread.submission("approve", "reject")) == (409, "conflicting_decision")
    thread.submit("approve", {"action": "approve", "reason": "A reason makes no other answer."})
    assert payloads(agent) == [{"approved": True}]
    assert "protocol_violation" in thread.findings


def test_a_result_shows_while_the_run_goes_on_and_the_thread_takes_no_message(play, root):
    go_on = threading.Event()
    thread, _ = play(asking_for("a", "b"), [STARTED, reports("a"), go_on, reports("b"), FINISHED])
    root.ok(*thread.submission("approve", "approve"))
    eventually(lambda: [call["status"] for call in thread.rows("tool-calls")] == ["executed", "running"])
    assert root.refusal("POST", f"threads/{thread.id}/messages/", {"message": "hurry"}) == (409, "thread_busy")
    go_on.set()
    assert thread.chips == [("a", "executed"), ("b", "executed")]


def test_a_repeated_post_gets_its_first_answer(root, scripted):
    agent = scripted(always=executing())
    body = {"agent": root.register(agent.url), "message": "go"}
    with ThreadPoolExecutor(6) as pool:
        replies = list(
            pool.map(lambda _: root.request("POST", "threads/", body, Idempotency_Key=body["agent"]), range(6))
        )
    assert {(reply.status_code, reply.text) for reply in replies} == {(201, replies[0].text)}
    assert len(root.all(f"threads/?agent={body['agent']}")) == 1
    other = root.request("POST", "threads/", body | {"message": "stop"}, Idempotency_Key=body["agent"])
    assert other.status_code == 422


def test_a_refused_post_does_not_use_up_its_key(play, root):
    thread, _ = play(asking_for("a"), executing("a"))
    assert root.request(*thread.submission(), Idempotency_Key=thread.id).status_code == 409
    assert root.request(*thread.submission("approve"), Idempotency_Key=thread.id).status_code == 202
