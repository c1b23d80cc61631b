"""A request over plain REST, from asking to its receipts."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from approvals.access import THE_CONSOLE
from approvals.accounts import tokens
from approvals.models import Agent, User
from tests.support.client import codes
from tests.support.requests import Asked, calls_for, outcome
from tests.support.streams import asking_for
from tests.support.waiting import eventually

APPROVE_ALL = [{"name": "All", "tool": "deploy", "then": "approve"}]
NOT_APPROVED, ALREADY_USED = (403, "not_approved"), (409, "already_used")


def test_a_mixed_batch_runs_what_was_approved_with_the_approved_arguments(program):
    request = program.ask("a", "b", "c")
    assert (request.shown["status"], outcome(request.permit(0))) == ("waiting", NOT_APPROVED)
    edit = {"action": "approve", "edited_arguments": {"target": "z"}}
    thread = program.decide(edit, {"action": "reject", "reason": "Not b."}, "approve")

    decided = [(call["decision"], call["reason"]) for call in request.now()["calls"]]
    assert decided == [("approve", ""), ("reject", "Not b."), ("approve", "")]
    assert request.permit(0).json()["arguments"] == {"target": "z"}
    assert [outcome(request.permit(1)), outcome(request.permit(2))] == [NOT_APPROVED, 201]
    assert [outcome(request.receipt(0)), outcome(request.receipt(2, "failed", "boom"))] == [200, 200]
    assert thread.chips == [("z", "executed"), ("b", "rejected"), ("c", "failed")]
    assert (thread.status, thread.warnings, thread.rows("runs")) == ("idle", {"tool_failed"}, [])


def test_a_vote_is_no_decision_until_it_is_submitted(program):
    request = program.ask("a")
    program.waiting().vote(0, "approve")
    assert (request.now()["calls"][0]["decision"], outcome(request.permit(0))) == (None, NOT_APPROVED)


def test_of_racing_attempts_one_gets_the_permit_and_keeps_it_until_the_receipt(program):
    request = program.ask("a")
    program.decide("approve")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda attempt: request.permit(0, str(attempt)), range(8)))
    [winner] = [attempt for attempt, reply in enumerate(replies) if reply.status_code == 201]
    assert {outcome(reply) for reply in replies} == {201, ALREADY_USED}
    assert request.permit(0, str(winner)).json() == replies[winner].json()
    request.receipt(0)
    assert outcome(request.permit(0, str(winner))) == ALREADY_USED


def test_a_receipt_needs_a_permit_and_the_first_one_stands(program):
    request = program.ask("a")
    program.decide("approve")
    assert outcome(request.receipt(0)) == (409, "no_permit")
    request.permit(0)
    replies = [request.receipt(0), request.receipt(0), request.receipt(0, "failed")]
    assert list(map(outcome, replies)) == [200, 200, (409, "receipt_differs")]


def test_a_voided_permit_is_used_up_and_its_call_did_not_run(program):
    request = program.ask("a", "b")
    program.decide("approve", "approve")
    request.permit(0)
    request.permit(1)
    request.void(0)
    request.void(1, "another")
    assert request.statuses == ["not_run", "running"]
    assert [outcome(request.permit(0, attempt))[0] for attempt in ("first", "second")] == [403, 403]


def test_silence_is_never_an_execution_and_a_late_receipt_is_taken(program):
    request = program.ask("a", "b")
    thread = program.decide("approve", "approve")
    request.permit(0)
    program.change(permit_seconds=1)
    program.console.shell(f"Request.objects.filter(thread='{request.id}').update(lapses_at=now())")
    assert thread.chips == [("a", "unconfirmed"), ("b", "not_run")]
    assert (thread.warnings, outcome(request.permit(1))) == ({"approval_unconfirmed", "call_not_run"}, NOT_APPROVED)
    request.receipt(0)
    assert (request.statuses, thread.warnings) == (["executed", "not_run"], {"call_not_run"})


def test_withdrawing_takes_back_only_what_has_no_permit(program):
    request = program.ask("a", "b")
    program.decide("approve", "approve")
    request.permit(0)
    program.asker.ok("POST", f"threads/{request.id}/withdraw/", {})
    assert [outcome(request.permit(1)), outcome(request.receipt(0))] == [NOT_APPROVED, 200]
    assert request.thread.chips == [("a", "executed"), ("b", "not_run")]


@pytest.mark.parametrize(
    "change", [{"required_approvals": 2}, {"rules": [{"name": "No", "tool": "deploy", "then": "reject"}]}], ids=str
)
def test_the_permit_counts_the_votes_and_applies_the_rules_again(program, change):
    request = program.ask("a")
    program.decide("approve")
    program.change(**change)
    assert (outcome(request.permit(0)), request.statuses) == (NOT_APPROVED, ["not_run"])


def test_a_persons_no_binds_the_rules_in_its_own_job(program):
    program.ask("big", job="night-1")
    program.decide("reject")
    program.change(rules=APPROVE_ALL)
    shown = [program.ask("small", **fields).shown["status"] for fields in ({"job": "night-1"}, {"job": "night-2"}, {})]
    assert shown == ["waiting", "decided", "decided"]
    assert len(program.reviewer.all(f"requests/?agent={program.slug}&job=night-1")) == 2


def test_a_deadline_cancels_and_wakes_the_caller(program):
    request = program.ask("a", deadline_seconds=1)
    [call] = request.now(wait=60)["calls"]
    assert (call["decision"], call["status"], outcome(request.permit(0))) == ("expire", "expired", NOT_APPROVED)


def test_a_waiting_caller_is_woken_by_the_submit(program):
    request = program.ask("a")
    assert request.now(wait=0.2)["status"] == "waiting"
    with ThreadPoolExecutor() as pool:
        began, answer = time.monotonic(), pool.submit(request.now, wait=55)
        program.decide("approve")
        assert answer.result()["status"] == "decided"
    assert time.monotonic() - began < 30


def test_a_caller_who_comes_back_to_wait_is_told_of_what_happened_in_between(console, program, root):
    caller = console.client("comes-back", "requester")
    decided, waiting = (Asked.by(caller, program.slug, target) for target in "ab")
    for request in (decided, waiting) * 2:
        assert request.now(wait=0.1)["status"] == "waiting"
    decided.thread.seen_by(root).submit("reject")
    assert decided.now(wait=0.1)["status"] == "decided"
    console.shell("Token.objects.filter(user__username='comes-back').delete()")
    assert caller.request("GET", f"requests/{waiting.id}/?wait=0.1").status_code == 401


def test_waiting_callers_hold_no_threads(console, program):
    request, process = program.ask("a"), psutil.Process(console.process.pid)
    before = process.num_threads()
    with ThreadPoolExecutor(60) as pool:
        answers = [pool.submit(request.now, wait=55) for _ in range(60)]
        assert request.now(wait=2)["status"] == "waiting"
        eventually(lambda: process.num_threads() < before + 30, "the threads to end")
        assert not any(answer.done() for answer in answers)
        program.decide("approve")
        assert {answer.result()["status"] for answer in answers} == {"decided"}


def test_a_key_finds_its_request_again_as_it_is_now(program, root):
    def ask(client, *targets):
        body = {"agent": program.slug, "calls": calls_for(*targets)}
        return client.request("POST", "requests/", body, Idempotency_Key="night-1")

    with ThreadPoolExecutor(4) as pool:
        [made] = {reply.json()["id"] for reply in pool.map(lambda _: ask(program.asker, "a"), range(4))}
    program.decide("approve")
    request = Asked(program.asker, ask(program.asker, "a").json())
    request.permit(0)
    request.receipt(0)

    again = ask(program.asker, "a").json()
    assert (again["id"], again["calls"][0]["status"]) == (made, "executed")
    assert outcome(ask(program.asker, "b")) == (422, "idempotency_key_reused")
    assert ask(root, "a").json()["id"] != made

    root.ok("POST", f"threads/{made}/erase/", {})
    assert ask(program.asker, "a").is_error, "An erased request must not be asked for, and run, again."


def test_each_kind_of_agent_refuses_what_is_for_the_other(program, play, root):
    thread, _ = play(asking_for("a"))
    body = {"agent": thread.rested()["agent"], "calls": calls_for("a")}
    assert root.refusal("POST", "requests/", body) == (400, "agent_has_url")
    call = thread.rows("tool-calls")[0]["id"]
    assert root.refusal("POST", f"tool-calls/{call}/permit/", {"attempt": "1"}) == (404, "not_found")

    request = program.ask("a")
    assert root.refusal("POST", "threads/", {"agent": program.slug, "message": "go"})[1] == "agent_has_no_url"
    assert program.asker.refusal("POST", f"threads/{request.id}/messages/", {"message": "go"})[1] == "agent_has_no_url"
    assert (len(program.threads()), request.now()["status"]) == (1, "waiting")
    assert root.refusal("PATCH", f"agents/{program.slug}/", {"url": "http://127.0.0.1:9/"})[0] in (400, 409)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"calls": []}, "calls"),
        ({"calls": calls_for(*range(501))}, "calls"),
        ({"calls": [{"tool": " ", "arguments": {}}]}, "calls.0.tool"),
        ({"calls": [{"tool": "deploy", "arguments": "{}"}]}, "calls.0.arguments"),
        ({"calls": calls_for("a", editible=False)}, "calls.0.editible"),
        ({"calls": calls_for("a"), "deadline_seconds": 0}, "deadline_seconds"),
    ],
)
def test_a_bad_request_names_its_field_and_stores_nothing(program, body, field):
    reply = program.asker.request("POST", "requests/", {"agent": program.slug, **body})
    assert (reply.status_code, program.threads()) == (400, [])
    assert reply.json()["errors"][0]["attr"].startswith(field)


def test_odd_arguments_come_back_exactly(program):
    arguments = {"z\0": "\ud800 \0 <b>", "a": [1.5, 10**30, None]}
    program.change(rules=APPROVE_ALL)
    request = program.ask(calls=[{"tool": "deploy", "arguments": arguments}])
    assert list(request.permit(0).json()["arguments"].items()) == list(arguments.items())


def test_a_token_has_a_limit_of_open_requests(db, client, monkeypatch):
    monkeypatch.setattr("approvals.direct.asking.MOST_OPEN", 2)
    Agent.objects.create(slug="job")
    user = User.objects.create(username="app", role="requester")
    busy, other = (tokens.issue_token(actor=THE_CONSOLE, user=user, name=name)[1] for name in ("busy", "other"))

    def post(token, path="requests/"):
        body = {"agent": "job", "calls": calls_for("a")} if path == "requests/" else {}
        headers = {"Authorization": f"Bearer {token}", "Host": "localhost"}
        return client.post(f"/api/v1/{path}", body, "application/json", headers=headers)

    first, _, refused = post(busy), post(busy), post(busy)
    assert (refused.status_code, codes(refused), post(other).status_code) == (429, ["too_many_open_requests"], 201)
    post(busy, f"threads/{first.json()['id']}/withdraw/")
    assert post(busy).status_code == 201


def test_the_trail_and_insights_count_a_request(program, root):
    request = program.ask("a", on_behalf_of="kim")
    program.decide("approve")
    request.permit(0)
    request.receipt(0)
    actions = [entry["action"] for entry in root.all(f"audit/?thread={request.id}")]
    in_order = ["request.made", "item.voted", "batch.submitted", "permit.issued", "receipt.recorded", "call.ended"]
    assert [action for action in actions if action in in_order] == in_order
    [tool] = eventually(lambda: root.get(f"insights/?agent={program.slug}")["tools"])
    assert (tool["tool"], tool["by_people"]) == ("deploy", 1)


@pytest.mark.parametrize("act", ["abandon", "stop"])
def test_a_reviewers_no_without_a_vote_binds_the_job_too(program, act):
    request = program.ask("big", job="night-1")
    if act == "stop":
        program.decide("approve")
    program.reviewer.ok("POST", f"threads/{request.id}/{act}/", {"note": "Not tonight."} if act == "abandon" else {})
    assert request.now()["calls"][0]["reason"] == ("Not tonight." if act == "abandon" else "")
    program.change(rules=APPROVE_ALL)
    assert program.ask("small", job="night-1").shown["status"] == "waiting"


def test_whoever_may_no_longer_ask_gets_no_permit(program):
    request = program.ask("a")
    program.decide("approve")
    program.change(requester_groups=["others"])
    assert outcome(request.permit(0)) == NOT_APPROVED
