"""Votes that failed to save."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.support.browser import approvals, hold

FAULTS = {
    "network down": lambda route: route.abort(),
    "gateway error": lambda route: route.fulfill(status=502, body="Bad gateway"),
    "error as JSON": lambda route: route.fulfill(status=503, json={"detail": "Busy"}),
}


@contextlib.contextmanager
def outage(view, fault=FAULTS["network down"]):
    """Make the vote that is cast in the block fail."""
    view.page.route("**/vote/*", fault)
    yield
    expect(view.unsaved).to_have_count(1)
    view.page.unroute("**/vote/*")
    view.take_time_to_read()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_rejection_is_marked_and_stops_everything_until_it_is_saved(ask, ann, bob, agent, review, fault):
    thread = ask("a b c")
    view = review(ann, thread)
    with outage(view, FAULTS[fault]):
        view.reject_with("fraud suspected")
    thread.seen_by(bob).vote(0, "approve")
    expect(view.summary).to_have_text("1 approve, 2 undecided")
    expect(view.card(1)).to_contain_text("Your rejection is not saved")
    expect(view.page.locator("#bar")).to_contain_text("1 vote not saved")

    view.button("Approve remaining").click()
    expect(view.notice).to_contain_text("Nothing was approved, because your vote on item 1 is not saved")
    view.chords("submit")
    expect(view.notice).to_contain_text("Nothing was sent, because your vote on item 1 is not saved")
    view.take_time_to_read()
    view.page.locator("#next").click()
    expect(view.notice).to_contain_text("You are still on this batch")
    assert len(view.acts) == 1

    view.button("Try again").click()
    view.button("Approve remaining").click()
    expect(view.summary).to_have_text("2 approve, 1 reject")
    view.submit.click()
    expect(view.chips).to_have_text(["rejected", "executed", "executed"])
    assert agent.requests[1]["resume"][0]["payload"] == {"approved": False, "reason": "fraud suspected"}


def test_keys_that_wait_behind_a_failed_vote_approve_nothing_and_stay_on_the_page(ask, ann, review):
    thread = ask("a b")
    view = review(ann, thread)
    release = hold(view.page, "**/vote/")
    view.chords("reject approve-remaining submit")
    view.press("n")
    release(lose=True)
    expect(view.notice).to_contain_text("Nothing was sent")
    assert len(view.acts) == 1
    assert thread.id in view.page.url


def test_a_vote_that_is_refused_or_never_answered_is_marked(ask, ann, review):
    view = review(ann, ask("a b"))
    view.card(1).get_by_label("Reason").fill("x" * 4001)
    view.button("Reject", 1).click()
    expect(view.unsaved).to_contain_text("at most 4,000 characters")
    view.page.evaluate("() => { const timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout(100); }")
    hold(view.page, "**/vote/")
    view.button("Reject", 2).click()
    expect(view.card(2).locator(".unsaved")).to_contain_text("did not answer")


@pytest.mark.parametrize("noun", ["rejection", "withdrawal"])
def test_a_failed_change_holds_back_the_earlier_approval_until_it_is_dropped(ask, ann, agent, review, noun):
    thread = ask("a")
    thread.seen_by(ann).vote(0, "approve")
    view = review(ann, thread)
    view.press("j")
    with outage(view):
        if noun == "rejection":
            view.reject_with("fraud suspected")
        else:
            view.chords("withdraw")
    expect(view.unsaved).to_contain_text(f"Your {noun} is not saved")
    view.submit.click()
    expect(view.notice).to_contain_text("Nothing was sent")
    view.button("Drop this vote").click()
    view.submit.click()
    expect(view.chips).to_have_text(["executed"])
    assert agent.requests[1]["resume"][0]["payload"] == {"approved": True}


def test_a_failed_reject_remaining_marks_each_of_its_cards_and_is_tried_again_as_one(ask, ann, agent, review):
    view = review(ann, ask("a b c"))
    view.chords("approve")
    view.page.route("**/batches/**", lambda route: route.abort(), times=1)
    view.chords("reject-remaining")
    expect(view.unsaved).to_have_count(2)
    view.button("Approve remaining").click()
    expect(view.notice).to_contain_text("Nothing was approved")
    view.button("Try again", 3).click()
    expect(view.unsaved).to_have_count(0)
    view.submit.click()
    expect(view.chips).to_have_text(["executed", "rejected", "rejected"])
    assert approvals(agent) == [[True, False, False]]


def test_the_reason_of_a_rejection_saved_or_not_does_not_go_out_with_an_approval(ask, ann, agent, review):
    view = review(ann, ask("a b"))
    view.reject_with("fraud suspected")
    expect(view.verdicts).to_have_text(["rejected", "undecided"])
    view.page.reload()
    with outage(view):
        view.reject_with("fraud suspected")
    for number in (1, 2):
        view.button("Approve", number).click()
    expect(view.summary).to_have_text("2 approve")
    view.submit.click()
    expect(view.chips).to_have_text(["executed", "executed"])
    assert [entry["payload"] for entry in agent.requests[1]["resume"]] == [{"approved": True}] * 2


def test_a_reason_that_no_vote_has_taken_is_neither_swept_up_nor_sent_with_an_earlier_approval(ask, ann, review):
    view = review(ann, ask("a b"))
    view.card(1).get_by_label("Reason").fill("fraud suspected")
    view.button("Approve remaining").click()
    expect(view.verdicts).to_have_text(["undecided", "approved"])
    view.button("Reject", 1).click()
    view.card(2).get_by_label("Reason").fill("this one too")
    view.submit.click()
    expect(view.notice).to_contain_text("the reason on item 2 is not saved")


def test_a_failed_vote_is_still_reported_after_a_colleague_has_submitted(ask, ann, review):
    thread = ask("a")
    view = review(ann, thread)
    with outage(view):
        view.chords("reject")
    thread.submit("approve")
    expect(view.page.locator("#unsent")).to_contain_text("Your rejection of item 1")
    view.page.get_by_label("Back to the inbox").click()
    view.page.wait_for_url("/")
