"""The trial of rules on past items, and Insights."""

from tests.team.support import unique

from .support import FROZEN, SMALL

HALVED = {"action": "approve", "edited_arguments": {"amount": 15}}


def test_a_trial_counts_and_lists_where_people_decided_otherwise_and_stores_nothing(with_rules, root):
    agent = with_rules()
    thread = agent.ask(10, 20, 30, 13, 200)
    ids = [item["id"] for item in thread.batch["items"]]
    thread.submit("approve", "reject", HALVED, "approve", "approve")
    broken = {"name": "broken", "when": "args.account == 'A'", "then": "approve"}
    trial = root.ok("POST", f"agents/{agent.slug}/rules/try/", {"rules": [FROZEN, SMALL, broken]})
    assert [trial[name] for name in ("items", "approve", "reject", "review", "sampled")] == [5, 3, 1, 1, False]
    assert [each["item"] for each in trial["disagreements"]] == ids[1:4]
    assert [(each["item"], each["rule"]) for each in trial["errors"]] == [(ids[4], "broken")]
    assert root.get(f"agents/{agent.slug}/")["rules"] == []


def test_insights_count_each_call_once_and_only_for_the_agents_reviewers(with_rules, root, ann, app):
    agent = with_rules(SMALL, reviewer_groups=[unique("group")])
    thread = agent.ask(10, 100, 200, 300)
    thread.vote(1, "approve"), thread.vote(2, "reject"), thread.vote(3, **HALVED)
    thread.submit()
    thread.say("400")
    figures = root.get(f"insights/?agent={agent.slug}&days=2")
    assert [sum(day[name] for day in figures["days"]) for name in ("rules", "people", "expired")] == [1, 3, 0]
    [tool] = figures["tools"]
    assert [tool[name] for name in ("tool", "calls", "rejection_rate", "edit_rate")] == ["refund", 4, 0.25, 0.25]
    assert figures["endings"] == {"executed": 3, "failed": 0, "not_run": 0, "unconfirmed": 0}
    assert [each.get(f"insights/?agent={agent.slug}")["tools"] for each in (ann, app)] == [[], []]


def test_insights_and_audit_agree_on_a_call_that_was_given_up(with_rules, root):
    agent = with_rules()
    thread = agent.ask(10, 20)
    thread.vote(0, "approve")
    root.ok("POST", f"threads/{thread.id}/abandon/", {})
    [tool] = root.get(f"insights/?agent={agent.slug}")["tools"]
    assert tool["calls"] == len(root.all(f"audit/?agent={agent.slug}&calls=true")) == 2


def test_a_tool_that_people_always_approve_is_pointed_out_until_they_refuse_one(with_rules, root):
    agent = with_rules()
    agent.ask(*range(20)).submit(*["approve"] * 20)
    assert root.get(f"insights/?agent={agent.slug}")["tools"][0]["always_approved"]
    agent.ask(1).submit("reject")
    assert not root.get(f"insights/?agent={agent.slug}")["tools"][0]["always_approved"]
