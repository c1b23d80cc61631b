"""Votes, the keyboard and the submit."""

import re

from playwright.sync_api import expect

from tests.support.browser import ThreadPage, approvals, hold
from tests.support.streams import STARTED, approval, asking_for, executing, paused, proposes
from tests.support.waiting import eventually


def test_two_reviewers_see_a_batch_arrive_and_decide_it_between_them(root, ann, bob, agent, sign_in):
    slug = root.register(agent.url)
    hers, his = (ThreadPage(sign_in(each, f"/?agent={slug}")) for each in (ann, bob))
    root.start(slug, "api db web")
    for each in (hers, his):
        expect(each.page.locator(".row")).to_contain_text("0 of 3 decided")
        each.page.get_by_role("link", name="deploy (target: api), and 2 more").click()
    expect(hers.page.locator("#presence")).to_have_text("bob is also here")

    hers.button("Approve", 1).click()
    his.card(2).get_by_label("Reason").fill("Not during the sale")
    his.button("Reject", 2).click()
    expect(hers.card(2)).to_contain_text("Not during the sale")
    expect(hers.submit).to_be_disabled()
    hers.button("Approve", 3).click()
    expect(his.summary).to_have_text("2 approve, 1 reject")
    his.submit.click()

    for each in (hers, his):
        expect(each.chips).to_have_text(["executed", "rejected", "executed"])
        each.page.reload()
        expect(each.chips).to_have_text(["executed", "rejected", "executed"])
        expect(each.page.locator(".chip-result .code")).to_have_text(["deployed api", "deployed web"])
        expect(each.summary).to_contain_text("Submitted by bob")
    assert approvals(agent) == [[True, False, True]]
    his.page.close()
    expect(hers.page.locator("#presence")).to_be_hidden()


def test_the_queue_is_cleared_with_one_chord_an_item_and_two_a_batch(ask, ann, agent, sign_in):
    first, second = ask("a b c d e"), ask("f g")
    view = ThreadPage(sign_in(ann, f"/?agent={ask.slug}"))
    view.press("n")
    view.page.wait_for_url(f"/threads/{first.id}/")
    view.take_time_to_read()
    view.chords("approve reject reject approve approve submit")
    view.press("n")
    view.page.wait_for_url(f"/threads/{second.id}/")
    view.take_time_to_read()
    view.chords("reject approve submit")
    view.press("n")
    expect(view.page.get_by_text("Nothing matches")).to_be_visible()
    assert (first.status, second.status) == ("idle", "idle")
    assert approvals(agent) == [[True, False, False, True, True], [False, True]]


def test_keys_that_outrun_the_server_each_reach_their_own_card_and_a_spare_one_reaches_none(ask, ann, agent, review):
    view = review(ann, ask("a b c d"))
    release = hold(view.page, "**/vote/")
    view.chords("approve reject approve reject approve submit")
    release()
    expect(view.chips).to_have_text(["executed", "rejected", "executed", "rejected"])


def test_keys_move_give_a_reason_withdraw_sweep_and_show_help(ask, ann, agent, review):
    thread = ask("a b c d")
    view = review(ann, thread)
    view.press("jjk")
    view.reject_with("risky, a lot")
    expect(view.verdicts).to_have_text(["undecided", "rejected", "undecided", "undecided"])
    view.chords("cancel")
    expect(view.verdicts).to_have_text(["undecided", "rejected", "cancelled", "undecided"])
    view.press("k")
    view.chords("withdraw")
    expect(view.summary).to_have_text("1 reject, 3 undecided")
    view.page.keyboard.press("?")
    view.chords("approve")
    expect(view.page.get_by_role("dialog")).to_contain_text("Approve remaining")
    view.page.keyboard.press("Escape")
    view.chords("approve-remaining")
    expect(view.verdicts).to_have_text(["approved", "rejected", "approved", "approved"])
    assert thread.batch["items"][1]["decision"]["reason"] == "risky, a lot"
    assert approvals(agent) == []


def test_remaining_leaves_earlier_votes_alone_and_a_late_reason_goes_out_with_the_submit(ask, ann, bob, agent, review):
    thread = ask("a b c")
    thread.seen_by(bob).vote(0, "approve")
    view = review(ann, thread)
    view.button("Reject remaining").click()
    expect(view.summary).to_have_text("1 approve, 2 reject")
    view.card(3).get_by_label("Reason").fill("Too late in the day")
    view.submit.click()
    expect(view.chips).to_have_text(["executed", "rejected", "rejected"])
    assert agent.requests[1]["resume"][2]["payload"]["reason"] == "Too late in the day"


def test_of_two_racing_reviewers_one_submits_and_the_other_is_told_who(ask, ann, bob, agent, review):
    thread = ask("a")
    thread.vote(0, "approve")
    hers, his = review(ann, thread), review(bob, thread)
    release = hold(his.page, "**/submit/")
    his.submit.click()
    hers.submit.click()
    expect(hers.chips).to_have_text(["executed"])
    release()
    expect(his.notice).to_contain_text("already submitted by ann")
    expect(his.chips).to_have_text(["executed"])
    assert approvals(agent) == [[True]]


def test_a_vote_that_appears_just_before_the_submit_stops_it(ask, ann, bob, agent, review):
    thread = ask("a")
    thread.seen_by(bob).vote(0, "reject")
    view = review(ann, thread)
    view.chord_on_redraw("submit", when="summary.textContent.includes('approve')")
    thread.seen_by(bob).vote(0, "approve")
    expect(view.notice).to_contain_text("the batch changed a moment ago")
    assert thread.status == "waiting"
    view.submit.click()
    expect(view.chips).to_have_text(["executed"])


def test_a_submit_behind_a_vote_that_was_lost_is_not_sent(ask, ann, review):
    thread = ask("a")
    thread.seen_by(ann).vote(0, "approve")
    view = review(ann, thread)
    release = hold(view.page, "**/vote/*")
    view.press("j")
    view.chords("reject submit")
    view.press("n")
    release(lose=True)
    expect(view.notice).to_contain_text("Nothing was sent")
    assert thread.status == "waiting"
    assert thread.id in view.page.url


def test_a_batch_of_five_hundred_is_decided_with_three_chords(ask, ann, agent, review):
    view = review(ann, ask(" ".join(map(str, range(500)))))
    view.chords("reject approve-remaining submit")
    eventually(lambda: approvals(agent), "the resume", 120)
    expect(view.summary).to_contain_text("499 executed, 1 rejected")
    assert approvals(agent) == [[False] + [True] * 499]


def test_a_card_warns_that_the_same_call_was_rejected_or_already_ran(play, ann, review):
    again = [each for name in "abc" for each in proposes(name, call_id=f"again-{name}")]
    asked = [approval(name, id=f"again-{name}", toolCallId=f"again-{name}") for name in "abc"]
    thread, _ = play(asking_for("a", "b"), executing("a"), [STARTED, *again, paused(*asked)])
    thread.submit("approve", {"action": "reject", "reason": "Wrong region"})
    thread.say("again")
    view = review(ann, thread)
    expect(view.card(1)).to_contain_text(re.compile("This ran .*, in this thread"))
    expect(view.card(2)).to_contain_text("was rejected")
    expect(view.card(2)).to_contain_text("Wrong region")
    expect(view.card(3)).not_to_contain_text("in this thread")
