"""What rules decide, and whom they leave the rest to."""

import itertools

import pytest

from tests.support.agent import Plain
from tests.support.streams import STARTED, paused, question, reports
from tests.support.waiting import eventually
from tests.team.support import Browser, unique

from .support import FROZEN, LARGE, SMALL, decisions, refunds


def test_a_batch_that_rules_wholly_decide_asks_nobody_and_the_trail_keeps_their_text(with_rules):
    agent = with_rules(FROZEN, SMALL)
    thread = agent.ask(20, 13)
    assert (thread.status, thread.chips) == ("idle", [(20, "executed"), (13, "rejected")])
    assert agent.requests[1]["resume"][1]["payload"] == {"approved": False, "reason": FROZEN["reason"]}
    votes = [each for each in thread.rows("audit") if each["action"] == "item.voted"]
    assert {(each["actor_kind"], each["data"]["rule_text"]["when"]) for each in votes} == {
        ("rule", FROZEN["when"]),
        ("rule", SMALL["when"]),
    }
    assert {each["data"]["rule"] for each in thread.client.all(f"audit/?thread={thread.id}&rule=small")} == {"small"}


def test_people_decide_the_rest_and_their_no_beats_a_rule(with_rules, bob):
    thread = with_rules(LARGE, SMALL).ask(20, 200, 2000)
    assert decisions(thread) == [("small", "approve"), (None, None), ("large", None)]
    assert [item["required_approvals"] for item in thread.batch["items"]] == [1, 1, 2]
    assert thread.client.refusal(*thread.submission("reject", "approve", "approve")) == (409, "undecided_items")
    thread.seen_by(bob).vote(2, "approve")
    thread.submit("reject", "approve", "approve")
    assert thread.chips == [(20, "rejected"), (200, "executed"), (2000, "executed")]


@pytest.mark.parametrize(
    "arguments",
    [
        "{}",
        '{"amount": "20"}',
        '{"amount": null}',
        '{"amount": 2000, "amount": 20}',
        '{"amount": 20',
        "[20]",
        pytest.param('{"amount": 20, "note": "%s"}' % ("x" * 100_000), id="too large"),
    ],
)
def test_a_call_in_doubt_takes_the_strictest_review(play, arguments):
    thread, _ = play(refunds(arguments), rules=[SMALL, LARGE])
    [item] = thread.batch["items"]
    assert (item["decision"], item["rule"], item["required_approvals"]) == (None, "large", 2)


def test_a_condition_that_would_cost_too_much_goes_to_people(play):
    costly = {"name": "costly", "when": "args.ids.all(a, args.ids.all(b, a + b >= 0))", "then": "approve"}
    thread, _ = play(refunds('{"ids": [1, 2]}', f'{{"ids": {list(range(5000))}}}'), rules=[costly])
    assert [action for _, action in decisions(thread)] == ["approve", None]


def test_no_rule_answers_a_question(play):
    thread, _ = play([STARTED, paused(question({"type": "string"}))], rules=[{"name": "all", "then": "approve"}])
    assert decisions(thread) == [(None, None)]


def test_no_rule_approves_a_call_that_ran_or_that_a_person_has_just_changed(with_rules, play):
    thread = with_rules(SMALL).ask(20)
    thread.say("20 21")
    assert [action for _, action in decisions(thread)] == [None, "approve"]
    thread, _ = play(refunds(20, 200), refunds(20, 21), rules=[SMALL])
    thread.submit({"action": "approve", "edited_arguments": {"amount": 5}}, "approve")
    assert [action for _, action in decisions(thread)] == [None, "approve"]


def test_an_agent_that_never_stops_asking_meets_a_person(root, scripted):
    amounts = itertools.count(1)

    def again(request):
        results = [reports(each["interruptId"].removeprefix("ask-")) for each in request.get("resume", ())]
        return [STARTED, *results, *refunds(next(amounts))[1:]]

    agent = scripted(always=again)
    thread = root.start(root.register(agent.url, rules=[SMALL]))
    assert (thread.rested(120)["status"], len(agent.requests)) == ("waiting", 26)
    assert "loop_stopped" in thread.findings


def test_past_its_limit_a_rule_leaves_calls_to_people_in_any_thread(with_rules):
    agent = with_rules(SMALL | {"limit": {"count": 3, "per_seconds": 3600}}, {"name": "rest", "then": "approve"})
    assert agent.ask(1, 2).status == "idle"
    assert [action for _, action in decisions(agent.ask(3, 4))] == ["approve", None]


def test_groups_narrow_who_approves_and_not_who_rejects(with_rules, console, root, ann):
    member = console.client(unique("member"), "reviewer", group := unique("finance"))
    thread = with_rules(LARGE | {"approvals": 1, "groups": [group]}).ask(2000, 3000)
    for outsider in (ann, root):
        assert outsider.refusal(*thread.submission("approve", "approve")) == (403, "forbidden_by_rule")
    thread.seen_by(ann).vote(1, "reject")
    thread.seen_by(member).submit("approve")
    assert thread.chips == [(2000, "executed"), (3000, "rejected")]


def test_a_token_is_not_a_person(with_rules, console):
    person = console.client(unique("person"))
    console.set_password(person.name)
    thread = with_rules(LARGE | {"approvals": 1, "people_only": True}).ask(2000)
    assert person.refusal(*thread.submission("approve")) == (403, "forbidden_by_rule")
    with Browser(console) as browser:
        browser.sign_in(person.name)
        _, path, body = thread.submission("approve")
        reply = browser.post(f"/api/v1/{path}", json=body, headers={"X-CSRFToken": browser.cookies["csrftoken"]})
    assert (reply.status_code, thread.chips) == (202, [(2000, "executed")])


def test_an_edit_can_raise_what_a_call_needs_and_never_lower_it(with_rules, root):
    thread = with_rules(FROZEN, LARGE, SMALL).ask(200, 2000)
    raised = thread.vote(0, "approve", edited_arguments={"amount": 5000})
    lowered = thread.vote(1, "approve", edited_arguments={"amount": 5})
    assert [(each["decision"], each["required_approvals"]) for each in (raised, lowered)] == [(None, 2)] * 2
    frozen = {"action": "approve", "edited_arguments": {"amount": 13}}
    assert root.refusal("PUT", f"items/{raised['id']}/vote/", frozen) == (403, "forbidden_by_rule")


def test_a_change_of_rules_tightens_what_waits_and_approves_none_of_it(with_rules):
    agent = with_rules(SMALL)
    thread = agent.ask(20, 60, 13, 2000)
    thread.vote(3, "approve")
    agent.change(FROZEN, LARGE, SMALL | {"when": "args.amount <= 100"})
    eventually(lambda: [action for _, action in decisions(thread)] == [None, None, "reject", None], "the recount")
    agent.change(SMALL)
    eventually(lambda: [action for _, action in decisions(thread)] == [None] * 4, "the second recount")


def test_a_stalled_resume_is_not_sent_again_on_a_removed_rules_word(play, root):
    thread, agent = play(refunds(20), Plain(401), rules=[SMALL])
    assert thread.status == "blocked"
    root.ok("PATCH", f"agents/{thread.now()['agent']}/", {"rules": []})
    root.request("POST", f"batches/{thread.batch['id']}/recover/", {})
    thread.rested()
    assert not any(entry.get("payload", {}).get("approved") for each in agent.requests[2:] for entry in each["resume"])


def test_a_rules_deadline_cancels_the_call(with_rules):
    thread = with_rules(LARGE | {"deadline_seconds": 1}).ask(2000)
    thread.wait_for_runs(2)
    assert thread.chips == [(2000, "expired")]


def test_the_agent_is_told_once_the_rest_of_what_rules_decided_has_expired(with_rules):
    thread = with_rules(LARGE | {"deadline_seconds": 1}, SMALL).ask(20, 2000)
    thread.wait_for_runs(2)
    assert thread.chips == [(20, "executed"), (2000, "expired")]


def test_no_rule_approves_a_call_that_has_just_expired(play):
    rules = [LARGE | {"when": "args.amount == 20", "deadline_seconds": 3}]
    thread, _ = play(refunds(20), refunds(20), rules=rules)
    thread.client.ok("PATCH", f"agents/{thread.now()['agent']}/", {"rules": [SMALL]})
    thread.wait_for_runs(2)
    assert decisions(thread) == [("small", None)]


def test_an_edit_that_one_rule_cannot_read_still_meets_the_later_ones(with_rules, root):
    thread = with_rules(SMALL, FROZEN | {"when": "has(args.account) && args.account == 'A-17'"}).ask(200)
    edit = {"action": "approve", "edited_arguments": {"amount": "5", "account": "A-17"}}
    assert root.refusal("PUT", f"items/{thread.batch['items'][0]['id']}/vote/", edit) == (403, "forbidden_by_rule")


def test_each_change_of_a_rule_is_in_the_trail_under_its_name(with_rules, root):
    agent = with_rules(SMALL)
    agent.change(wider := SMALL | {"when": "args.amount < 99"})
    agent.change()
    entries = sorted(root.all(f"audit/?agent={agent.slug}&rule=small"), key=lambda each: each["at"])
    assert [(each["action"], each["data"]["before"], each["data"]["after"]) for each in entries] == [
        ("rule.added", None, SMALL),
        ("rule.changed", SMALL, wider),
        ("rule.removed", wider, None),
    ]


@pytest.mark.parametrize(
    ("rule", "attr", "words"),
    [
        (SMALL | {"when": "amount < 5"}, "rules.1.when", "args.amount"),
        (SMALL | {"when": "args.a = 5"}, "rules.1.when", "write =="),
        (SMALL | {"when": "args.a == \u201cx\u201d"}, "rules.1.when", "straight quotes"),
        (SMALL | {"when": "args.a.matches('(')"}, "rules.1.when", "regular expression"),
        (SMALL | {"when": "args.a.matches(args.b)"}, "rules.1.when", "in quotes"),
        (SMALL | {"when": r"args.a.matches(r'\pL{100}')"}, "rules.1.when", "too long"),
        (SMALL | {"when": "true && " * 200 + "true"}, "rules.1.when", "1,000 characters"),
        (SMALL | {"approvals": 2}, "rules.1.approvals", "only for"),
        (SMALL | {"wen": "false"}, "rules.1.wen", "no such field"),
        (SMALL | {"name": "Large"}, "rules.1.name", "Another rule"),
        (SMALL | {"limit": {"count": 5}}, "rules.1.limit", "per_seconds"),
    ],
)
def test_a_faulty_rule_is_refused_at_its_field(root, rule, attr, words):
    reply = root.request("POST", "agents/", {"slug": "never", "url": "http://127.0.0.1:9/", "rules": [LARGE, rule]})
    [error] = reply.json()["errors"]
    assert (reply.status_code, error["attr"], words in error["detail"]) == (400, attr, True)
