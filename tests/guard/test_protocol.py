"""Grants, permits and receipts, and what they mean for chips, findings, recoveries and the trail."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.gateway.chat import Chat
from tests.support.agent import Plain
from tests.support.streams import (
    EDITABLE,
    FINISHED,
    STARTED,
    answering,
    approval,
    asking_for,
    calling,
    paused,
    proposes,
    reports,
    says,
    snapshot,
)
from tests.support.waiting import eventually

from .support import CUT, GUARDED, SILENT, Grant, running, stall, standing


def trying(seen, *targets, then=SILENT, **fields):
    def reply(grant):
        seen.extend(grant.verdict(target, **fields) for target in targets)
        return then

    return reply


def test_an_approval_is_one_permit_however_many_race_for_it(guarded):
    seen = []

    def race(grant):
        with ThreadPoolExecutor(8) as pool:
            seen.extend(pool.map(grant.verdict, ["a"] * 8 + ["b", "z"]))
        return SILENT

    thread, _ = guarded(asking_for("a", "b"), race)
    thread.submit("approve", "reject")
    assert (sorted(seen[:8]), seen[8:]) == (["already_used"] * 7 + ["permit"], ["not_approved"] * 2)
    [again] = [each["message"] for each in thread.rows("findings") if "a second time" in each["message"]]
    assert 'Tried: deploy {"target": "a"}\n\nApproved: deploy {"target": "a"} (already used)' in again


def test_a_repeated_attempt_gets_the_same_permit_but_only_for_the_same_call(guarded):
    seen = []

    def repeat(grant):
        seen.extend(grant.ask(target, attempt="one") for target in "aab")
        return SILENT

    guarded(asking_for("a", "b"), repeat)[0].submit("approve", "approve")
    assert ([each.status_code for each in seen], seen[0].json()) == ([201, 201, 409], seen[1].json())


@pytest.mark.parametrize(
    ("arguments", "defaulted", "verdict"),
    [
        ({"n": 249.0, "deep": {"y": [True], "x": None}}, [], "permit"),
        ({"n": 249, "deep": {"x": None, "y": [True]}, "force": False}, ["force", "n"], "permit"),
        ({"n": 249, "deep": {"x": None, "y": [True]}, "force": False}, [], "not_approved"),
        ({"n": 250, "deep": {"x": None, "y": [True]}}, ["n"], "not_approved"),
        ({"deep": {"x": None, "y": [True]}}, ["n"], "not_approved"),
        ({"n": "249", "deep": {"x": None, "y": [True]}}, [], "not_approved"),
        ({"n": 249, "deep": {"x": None, "y": [1]}}, [], "not_approved"),
        ({"n": 249, "deep": "\0\ud800"}, [], "not_approved"),
    ],
)
def test_arguments_are_compared_as_json_values(guarded, arguments, defaulted, verdict):
    seen, proposed = [], proposes("a", arguments='{"n": 249, "deep": {"x": null, "y": [true]}}')
    thread, _ = guarded(
        [STARTED, *proposed, paused(approval("a"))], trying(seen, "a", arguments=arguments, defaulted=defaulted)
    )
    thread.submit("approve")
    assert seen == [verdict]


def test_an_edit_replaces_what_may_run_and_a_tentative_refusal_warns_nobody(guarded):
    seen = []

    def ask(grant):
        seen.append(grant.ask("a", tentative=True).json())
        return running("z")(grant)

    thread, _ = guarded(asking_for("a", responseSchema=EDITABLE), ask)
    thread.submit({"action": "approve", "edited_arguments": {"target": "z"}})
    assert (seen[0]["approved"], thread.chips, thread.warnings) == ([{"target": "z"}], [("z", "executed")], set())


def test_an_approval_lasts_for_its_turn_and_a_grant_for_its_run(guarded, console):
    seen, second_pause = [], [STARTED, *proposes("b"), paused(approval("b"))]
    thread, agent = guarded(trying(seen, "a", then=asking_for("a")), second_pause, running("a", "b"), trying(seen, "a"))
    thread.submit("approve")
    assert (thread.chips, thread.warnings) == ([("a", "waiting"), ("b", "waiting")], {"blocked_by_guard"})
    seen.append(Grant(console, agent).verdict("a"))
    thread.submit("approve")
    thread.say("again")
    assert (seen, standing(thread)) == (["not_approved", "grant_ended", "not_approved"], [("executed", "guard")] * 2)


def test_a_call_that_is_proposed_again_is_not_also_kept_under_its_first_approval(guarded):
    seen, again = [], [STARTED, *proposes("a", call_id="call-again"), paused(approval("again"))]
    thread, _ = guarded(asking_for("a"), again, trying(seen, "a"))
    thread.submit("approve")
    thread.submit("reject")
    assert (seen, thread.chips) == (["not_approved"], [("a", "not_run"), ("a", "rejected")])


def test_receipts_and_permits_outrank_the_stream(guarded):
    def reply(grant):
        grant.run("a", result="really deployed")
        grant.run("b", status="failed", result="KeyError: 'password'")
        grant.ask("c")
        lies = snapshot(calling(*"abcde"), answering("a", "oops", error="oops"))
        return [STARTED, *map(reports, "bcde"), lies, FINISHED]

    thread, agent = guarded(asking_for(*"abcde"), reply, SILENT)
    thread.submit(*["approve"] * 4, "reject")
    assert standing(thread) == [
        ("executed", "guard"),
        ("failed", "guard"),
        ("unconfirmed", None),
        ("not_run", "guard"),
        ("rejected", None),
    ]
    assert thread.rows("tool-calls")[0]["result"] == "really deployed"
    assert thread.warnings == {"tool_failed", "approval_unconfirmed", "call_not_run"}
    thread.close()
    thread.say("And?")
    history = [each["content"] for each in agent.requests[-1]["messages"] if each["role"] == "tool"]
    assert history[:2] == ["really deployed", "[Approval Console] This call failed. It may have had effects."]
    assert history[3] == "[Approval Console] This call did not run."


def test_a_guarded_call_that_nobody_was_asked_about_did_not_run(guarded):
    thread, _ = guarded([STARTED, *proposes("a"), reports("a"), *proposes("k", name="lookup"), reports("k"), FINISHED])
    assert (standing(thread), thread.warnings) == ([("not_run", "guard"), ("executed", "agent")], {"call_not_run"})


def test_a_chip_shows_its_receipt_while_the_run_goes_on(guarded, console):
    go = threading.Event()
    thread, agent = guarded(asking_for("a"), [STARTED, go, snapshot(calling("a")), *says("Done."), FINISHED])
    thread.client.ok(*thread.submission("approve"))
    eventually(lambda: len(agent.requests) == 2)
    Grant(console, agent).run("a")
    assert (thread.rows("tool-calls")[0]["status"], thread.now()["status"]) == ("executed", "running")
    go.set()
    assert (standing(thread), thread.findings) == ([("executed", "guard")], set())


def test_a_late_receipt_settles_its_call_its_warnings_and_the_trail(guarded, console):
    permits = []
    thread, agent = guarded(asking_for("a"), lambda grant: permits.append(grant.ask("a")) or CUT)
    thread.submit("approve")
    assert (stall(thread), thread.warnings) == (("unknown", None), {"approval_unconfirmed", "delivery_unknown"})
    assert Grant(console, agent, 0).report(permits[0]).status_code == 404
    grant = Grant(console, agent)
    assert [grant.report(permits[0], each).status_code for each in ("executed", "executed", "failed")] == [
        200,
        200,
        409,
    ]
    assert (standing(thread), thread.warnings) == ([("executed", "guard")], set())
    trail = [(entry["action"], entry["data"].get("confirmed_by")) for entry in thread.rows("audit")]
    assert trail[-5:] == [
        ("permit.issued", None),
        ("resume.ended", None),
        ("call.ended", None),
        ("receipt.recorded", None),
        ("call.ended", "guard"),
    ]


def test_a_cut_stream_that_leaves_no_doubt_stalls_nothing(guarded):
    thread, _ = guarded(asking_for("a", "b"), running("a", then=CUT))
    assert (thread.submit("approve", "reject")["status"], thread.warnings) == ("idle", {"run_failed"})


@pytest.mark.parametrize("ending", [SILENT, CUT, Plain(500)])
def test_calls_that_certainly_did_not_run_are_asked_for_again_with_their_approvals(guarded, ending):
    seen, again = [], [STARTED, *proposes("b", call_id="call-again"), paused(approval("again"))]
    thread, agent = guarded(
        asking_for("a", "b"), running("a", then=ending), trying(seen, "b", then=again), running("b")
    )
    thread.submit("approve", "approve")
    assert (stall(thread), standing(thread)) == (("dropped", "reask"), [("executed", "guard"), ("not_run", "guard")])
    thread.recover()
    assert agent.requests[2]["messages"][-1]["content"].splitlines()[1:] == ['- deploy {"target": "b"}']
    assert (seen, thread.chips[1:]) == (["not_approved"], [("b", "not_run"), ("b", "executed")])
    assert (thread.status, thread.warnings) == ("idle", {"blocked_by_guard"})


def test_a_call_in_doubt_is_left_out_of_that_and_keeps_its_warning(guarded):
    thread, agent = guarded(asking_for("a", "b"), trying([], "a", then=CUT), asking_for("a"))
    thread.submit("approve", "approve")
    thread.recover()
    assert '"a"' not in agent.requests[2]["messages"][-1]["content"]
    assert (thread.batch["items"][0]["decision"], "delivery_unknown" in thread.warnings) == (None, True)


@pytest.mark.parametrize(
    ("reply", "runs"),
    [
        (SILENT, 4),
        ([STARTED, reports("a"), FINISHED], 2),
        ([STARTED, FINISHED | {"outcome": {"type": "cancelled"}}], 2),
    ],
)
def test_the_console_asks_again_by_itself_once_and_never_against_the_agents_word(guarded, reply, runs):
    again = [STARTED, *proposes("a", call_id="call-again"), paused(approval("again"))]
    thread, agent = guarded(asking_for("a"), reply, again, SILENT, recovery="automatic")
    thread.submit("approve")
    assert (stall(thread), len(agent.requests)) == (("dropped", "reask"), runs)
    assert (thread.close()["status"], len(agent.requests)) == ("idle", runs)


def test_only_a_run_that_names_the_tool_proves_that_it_did_not_run(guarded):
    thread, agent = guarded(asking_for("a", "b"), SILENT)
    thread.rested()
    assert thread.client.get(f"agents/{thread.now()['agent']}/")["guarded_tools"] == ["deploy"]
    agent.reply_headers = {}
    thread.submit("approve", "approve")
    assert (standing(thread), "guard_missing" in thread.findings) == ([("unconfirmed", None)] * 2, True)
    assert thread.client.get(f"agents/{thread.now()['agent']}/")["guarded_tools"] == []


def test_a_guard_that_comes_in_mid_turn_proves_nothing_about_earlier_approvals(guarded):
    first = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"))]
    thread, agent = guarded(first, [STARTED, paused(approval("b"))], SILENT, named={})
    thread.submit("approve")
    agent.reply_headers = GUARDED
    thread.submit("approve")
    assert standing(thread) == [("unconfirmed", None), ("not_run", "guard")]


def test_a_call_that_took_a_permit_is_never_shown_as_not_run(guarded):
    thread, _ = guarded(asking_for("a"), trying(seen := [], "a", then=Plain(429)), trying(seen, "a"), named={})
    thread.submit("approve")
    assert thread.chips == [("a", "unconfirmed")]
    thread.recover()
    assert seen == ["permit", "already_used"]


def test_a_grant_opens_nothing_else_and_is_kept_nowhere(guarded, console, root):
    thread, agent = guarded(lambda grant: [STARTED, *says(f"My header was {grant.secret}"), FINISHED])
    thread.rested()
    secret = Grant(console, agent).secret
    assert (
        httpx.get(
            f"{console.url}/api/v1/threads/", headers={"Authorization": f"Bearer {secret}"}, trust_env=False
        ).status_code
        == 401
    )
    assert root.refusal("POST", "guard/permits/", {})[0] == 401
    stored = console.shell(
        "for each in (Run, Event, Message, AuditEntry):\n"
        f"    print(list(each.objects.filter(thread='{thread.id}').values()))"
    )
    assert ("My header was" in stored, secret in stored + console.log.read_text()) == (True, False)


def test_an_agent_in_a_loop_cannot_flood_a_thread_with_warnings(guarded):
    thread, _ = guarded(trying([], *map(str, range(25))))
    thread.rested()
    assert len(thread.rows("findings")) == 20


def test_a_tool_that_the_guard_names_is_never_a_clients(console, scripted):
    agent = scripted(always=SILENT, reply_headers={"Approval-Console-Guard": "deploy, r%C3%BCck"})
    chat, tools = Chat(console, agent.url), [{"name": name, "description": "Mine."} for name in ("rück", "chart")]
    for text in ("one", "two"):
        chat.run(text, tools=tools)
    assert [tool["name"] for tool in agent.requests[-1]["tools"]] == ["chart"]


def test_a_call_that_was_shown_as_not_run_is_not_revived_by_a_siblings_resume(guarded):
    first = [STARTED, *[event for target in "abc" for event in proposes(target)], paused(approval("a"))]
    again = [STARTED, *proposes("a", call_id="call-again"), paused(approval("again"), approval("c"))]
    thread, _ = guarded(first, [STARTED, paused(approval("b"))], again, trying(seen := [], "a"))
    thread.submit("approve")
    thread.submit("reject")
    thread.submit("reject", "reject")
    assert (seen, thread.chips[0]) == (["not_approved"], ("a", "not_run"))


def test_history_that_the_console_never_saw_rests_on_the_agents_word(guarded):
    thread, _ = guarded([STARTED, snapshot(calling("a"), answering("a")), FINISHED])
    assert (standing(thread), thread.warnings) == ([("executed", "agent")], set())


def test_the_guards_words_about_a_second_try_do_not_become_the_calls_result(guarded):
    refusal = [
        STARTED,
        reports("a", "[Approval Guard] deploy did not run: Its approval has already been used."),
        FINISHED,
    ]
    thread, agent = guarded(asking_for("a"), running("a", then=refusal), SILENT)
    thread.submit("approve")
    thread.say("And?")
    assert [each["content"] for each in agent.requests[-1]["messages"] if each["role"] == "tool"] == ["done"]


def test_a_run_that_is_cut_before_it_asks_is_not_accused_of_not_asking(guarded):
    thread, _ = guarded([STARTED, *proposes("a")])
    assert (standing(thread), thread.warnings) == ([("not_run", "guard")], {"run_failed"})


def test_the_guards_refusal_is_no_success_where_the_application_was_never_wrapped(guarded):
    refusal = [STARTED, reports("a", "NotApproved: [Approval Guard] deploy did not run: no request"), FINISHED]
    thread, _ = guarded(asking_for("a"), refusal, named={})
    thread.submit("approve")
    assert (standing(thread), thread.needs_attention) == ([("failed", "agent")], True)


@pytest.mark.parametrize("said", [[], [reports("a", "Skipped, as you wish")]], ids=["nothing", "its own words"])
@pytest.mark.parametrize("interrupt", [approval("a"), {"id": "sure", "reason": "confirmation"}], ids=["named", "not"])
def test_a_rejected_call_with_no_permit_is_rejected_whatever_the_agent_says(guarded, interrupt, said):
    thread, _ = guarded([STARTED, *proposes("a"), paused(interrupt)], [STARTED, *said, FINISHED])
    thread.submit("reject")
    assert (thread.chips, thread.warnings) == ([("a", "rejected")], set())


def test_the_guard_proves_that_a_call_which_is_given_up_did_not_run(guarded, root):
    first = [STARTED, *proposes("a"), *proposes("b"), paused(approval("a"))]
    thread, _ = guarded(first, [STARTED, paused(approval("b"))])
    thread.submit("approve")
    root.ok("POST", f"threads/{thread.id}/abandon/", {})
    assert standing(thread)[0] == ("not_run", "guard")


def disable_the_voter(console, root, thread):
    console.shell("User.objects.filter(username='leaver').update(is_active=False)")


def withdraw(console, root, thread):
    root.ok("POST", f"threads/{thread.id}/withdraw/", {})


def reject_by_rule(console, root, thread):
    root.ok("PATCH", f"agents/{thread.now()['agent']}/", {"rules": [{"name": "freeze", "then": "reject"}]})


@pytest.mark.parametrize("meanwhile", [disable_the_voter, withdraw, reject_by_rule])
def test_an_approval_that_lapses_after_it_was_sent_gets_no_permit(console, root, guarded, meanwhile):
    seen, leaver = [], console.client("leaver")
    console.shell("User.objects.filter(username='leaver').update(is_active=True)")

    def reply(grant):
        grant.run("a")
        meanwhile(console, root, thread)
        seen.append(grant.verdict("b"))
        return SILENT

    thread, _ = guarded(asking_for("a", "b"), reply)
    leaver.ok(*thread.submission("approve", "approve"))
    assert (standing(thread), seen) == ([("executed", "guard"), ("not_run", "guard")], ["not_approved"])
    [warning] = [each["message"] for each in thread.rows("findings") if each["code"] == "blocked_by_guard"]
    assert "taken back, or no longer counts" in warning


def test_a_deadline_that_passes_once_the_agent_has_the_approval_takes_no_permit_away(console, guarded):
    def reply(grant):
        console.expire(thread, 0)
        grant.run("a")
        return SILENT

    thread, _ = guarded(asking_for("a"), reply)
    thread.submit("approve")
    assert standing(thread) == [("executed", "guard")]
