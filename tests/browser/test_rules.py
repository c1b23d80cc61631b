"""Writing rules in the browser, and meeting them in the work."""

import json
import re

from playwright.sync_api import expect

from tests.rules.support import FROZEN, LARGE, SMALL, decisions, refunds
from tests.support.browser import ThreadPage
from tests.support.streams import executing
from tests.team.support import unique


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_admin_writes_tries_and_saves_a_rule_and_sees_it_decide(with_rules, root, sign_in):
    agent = with_rules()
    agent.ask(10, 40, 200).submit("approve", "reject", "approve")
    page = sign_in(root, f"/agents/{agent.slug}/")
    page.get_by_role("region", name="Rules").get_by_role("link").click()
    page.get_by_label("Name", exact=True).fill("Small refunds")
    page.get_by_label("Tool", exact=True).select_option("refund")
    press(page, "Add a comparison")
    page.get_by_label("Argument").select_option(label="amount")
    page.get_by_label("Value").fill("50 euros")
    page.get_by_label("Approve it").check()
    press(page, "Try on past calls")
    expect(page.get_by_label("Value")).to_have_accessible_description(re.compile("Enter a number"))
    page.get_by_label("Value").fill("1.000")
    press(page, "Try on past calls")
    expect(page.get_by_label("Value")).to_have_accessible_description(re.compile("thousands separator. Write 1000"))
    page.get_by_label("Value").fill("50")
    press(page, "Try on past calls")
    expect(page.locator("#trial")).to_contain_text("approved 2, rejected 0, and left 1 to people")
    expect(page.locator("#trial").get_by_role("link")).to_have_text("refund amount: 40")
    assert root.get(f"agents/{agent.slug}/")["rules"] == []
    press(page, "Save the rules")
    expect(page.get_by_text("The rules are saved")).to_be_visible()

    thread = agent.ask(20, 300)
    page.goto(f"/threads/{thread.id}/")
    review = ThreadPage(page)
    expect(review.card(1)).to_contain_text("by the rule “Small refunds”")
    review.button("Reject", 2).click()
    expect(review.verdicts).to_have_text(["approved", "rejected"])
    review.submit.click()
    expect(review.chips).to_have_text(["executed", "rejected"])


def test_a_decided_call_starts_a_rule_and_a_hidden_one_is_pointed_out_until_it_moves_up(with_rules, root, sign_in):
    agent = with_rules(LARGE | {"approvals": 1})
    thread = agent.ask(2000)
    thread.submit({"action": "reject", "reason": "Never this much."})
    page = sign_in(root, f"/threads/{thread.id}/")
    page.locator(".chip summary").first.click()
    page.get_by_role("link", name="Make a rule from this").click()
    press(page, "Done")
    expect(page.get_by_text("This rule never applies")).to_be_visible()
    press(page, "Put this rule before it")
    expect(page.get_by_text("This rule never applies")).to_be_hidden()
    press(page, "Save the rules")
    expect(page.get_by_text("The rules are saved")).to_be_visible()
    when = 'args.amount == 2000 && args.all(name, name in ["amount"])'
    made = {"tool": "refund", "when": when, "then": "reject", "reason": "Never this much."}
    assert root.get(f"agents/{agent.slug}/")["rules"] == [{"name": "reject refund"} | made, LARGE | {"approvals": 1}]


def test_a_rule_that_cannot_match_what_the_agent_sends_is_pointed_out(with_rules, root, sign_in):
    agent = with_rules(LARGE | {"when": "args.amout > 5"}, FROZEN | {"when": 'args.amount == "13"'})
    agent.ask(20).rested()
    page = sign_in(root, f"/agents/{agent.slug}/rules/")
    expect(page.get_by_text("No recent call has an argument amout")).to_be_visible()
    expect(page.get_by_text("gives amount as another kind of value, such as 20")).to_be_visible()
    page.get_by_role("button", name="Move up").last.click()
    expect(page.locator(".rule-words h3")).to_have_text(["1 frozen", "2 large"])


def test_saving_over_a_colleagues_change_shows_it_first(with_rules, root, sign_in):
    agent = with_rules(SMALL)
    page = sign_in(root, f"/agents/{agent.slug}/rules/")
    press(page, "Remove")
    expect(page.get_by_text("not saved yet")).to_be_visible()
    agent.change(LARGE, SMALL)
    press(page, "Save the rules")
    expect(page.locator("#conflict")).to_contain_text("large not like this in yours")
    assert root.get(f"agents/{agent.slug}/")["rules"] == [LARGE, SMALL]


def test_a_card_says_whom_it_needs_and_the_inbox_skips_it_for_others(with_rules, console, sign_in):
    team, finance = unique("team"), unique("finance")
    outsider = console.client(unique("outsider"), "reviewer", team)
    agent = with_rules(LARGE | {"groups": [finance]}, reviewer_groups=[team])
    theirs, own = agent.ask(2000), agent.ask(200)
    page = sign_in(outsider, f"/threads/{theirs.id}/")
    expect(ThreadPage(page).card(1)).to_contain_text(re.compile(f"Needs 2 approvals.*{finance}"))
    expect(ThreadPage(page).card(1)).to_contain_text("Too few reviewers are in that group")
    expect(ThreadPage(page).button("Approve", 1)).to_be_disabled()
    page.goto(f"/?agent={agent.slug}")
    expect(page.get_by_text("For others to approve")).to_have_count(1)
    page.get_by_role("link", name="Start reviewing").click()
    page.wait_for_url(re.compile(own.id))
    page.goto(f"/?agent={agent.slug}&view=history&rule=large")
    expect(page.locator("main a[href^='/threads/']")).to_have_text([re.compile("2000")])


def test_a_rule_made_from_a_call_approves_no_other_and_has_a_limit(play, root, sign_in):
    call = {"amount": 5, "to": ["ann", "bob"], "note": "A long note.\n" * 20, "ticket": None}
    others = [call | {"to": ["eve"]}, call | {"note": "Another."}, call | {"fee": 1}, call | {"ticket": "T-1"}]
    thread, _ = play(refunds(json.dumps(call)), executing(), refunds(*map(json.dumps, [call, *others])))
    thread.submit("approve")
    page = sign_in(root, f"/threads/{thread.id}/")
    page.get_by_role("link", name="Make a rule from this").click()
    expect(page.get_by_label("Most calls to approve")).to_have_value("20")
    press(page, "Save the rules")
    expect(page.get_by_text("The rules are saved")).to_be_visible()
    later = root.start(thread.now()["agent"])
    assert [action for _, action in decisions(later)] == ["approve", None, None, None, None]


def test_a_call_that_fits_no_condition_makes_no_rule(play, root, sign_in):
    thread, _ = play(refunds(json.dumps({"amount": 5, "note": "x" * 1000})), executing(), rules=[LARGE])
    thread.submit("approve")
    page = sign_in(root, f"/threads/{thread.id}/")
    page.get_by_role("link", name="Make a rule from this").click()
    expect(page.get_by_text("No rule was made")).to_be_visible()
    expect(page.locator("#rule-form")).to_have_count(0)


def test_removing_a_comparison_from_a_rule_made_from_a_call_names_its_argument(play, root, sign_in):
    thread, _ = play(refunds(json.dumps({"order": 7, "amount": 5})), executing(), rules=[LARGE])
    thread.submit("approve")
    page = sign_in(root, f"/threads/{thread.id}/")
    page.get_by_role("link", name="Make a rule from this").click()
    page.locator(".comparison button").first.click()
    expect(page.locator("#unchecked")).to_contain_text("order")


def test_the_form_lists_the_arguments_that_an_approving_rule_leaves_unchecked(play, root, sign_in):
    thread, _ = play(refunds(json.dumps({"amount": 500, "to": ["ann"], "dry-run": True})), rules=[SMALL])
    thread.rested()
    page = sign_in(root, f"/agents/{thread.now()['agent']}/rules/")
    expect(page.get_by_text("any value of them: to, dry-run.")).to_be_visible()
    press(page, "Change")
    press(page, "Add a comparison")
    expect(page.locator(".comparison")).to_have_count(3)
    page.get_by_label("Argument").last.select_option(label='["dry-run"]')
    expect(page.locator("#unchecked")).to_contain_text("any value of them: to.")
    page.get_by_label("Comparison", exact=True).last.select_option(label="is given")
    expect(page.locator("#unchecked")).to_contain_text("dry-run")
    press(page, "Save the rules")
    expect(page.get_by_text("The rules are saved")).to_be_visible()
