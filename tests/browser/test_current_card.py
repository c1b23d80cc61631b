"""Which card a key acts on."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.streams import STARTED, approval, paused, proposes


def votes_of(client, thread):
    items = thread.batch["items"]
    return [next((vote["action"] for vote in item["votes"] if vote["by"] == client.name), None) for item in items]


@pytest.mark.parametrize("position", [0, 1, 3])
def test_a_colleagues_vote_does_not_change_which_item_a_key_hits(ask, ann, bob, review, position):
    thread = ask("a b c d")
    view = review(ann, thread)
    thread.seen_by(bob).vote(position, "approve", reason="Looks right to me")
    expect(view.summary).to_have_text("1 approve, 3 undecided")
    view.chords("approve reject approve approve")
    expect(view.page.locator("[data-pending]")).to_have_count(0)
    assert votes_of(ann, thread) == ["approve", "reject", "approve", "approve"]


def test_a_card_that_grows_does_not_push_the_current_one_out_of_view(ask, ann, bob, review):
    thread = ask("a b c d")
    view = review(ann, thread)
    view.press("j")
    thread.seen_by(bob).vote(0, "approve", edited_arguments={str(number): number for number in range(12)})
    expect(view.summary).to_contain_text("1 edited")
    view.chords("reject")
    expect(view.verdicts).to_have_text(["approved", "rejected", "undecided", "undecided"])


def test_an_item_that_expires_meanwhile_uses_up_its_key(console, ask, ann, review):
    thread = ask("a b c d")
    view = review(ann, thread)
    console.expire(thread, 1)
    expect(view.summary).to_contain_text("1 expired")
    view.chords("approve approve reject approve")
    expect(view.verdicts).to_have_text(["approved", "expired", "rejected", "approved"])


@pytest.mark.parametrize(
    "scroll",
    ["scrollTo(0, document.body.scrollHeight)", "scrollBy(0, card.getBoundingClientRect().top - bar.offsetTop + 30)"],
    ids=["above the window", "behind the bar"],
)
def test_a_key_brings_a_hidden_card_into_view_and_neither_it_nor_those_behind_it_decide(ask, ann, review, scroll):
    view = review(ann, ask(" ".join("abcdefghijkl")))
    view.stop_clock()
    view.press("jjjj")
    view.card(5).evaluate(f"card => {scroll}")
    view.chords("approve reject submit")
    view.press("n")
    expect(view.notice).to_contain_text("Item 5 was out of view")
    expect(view.card(5)).to_be_in_viewport(ratio=1)
    view.take_time_to_read()
    view.chords("approve")
    expect(view.summary).to_have_text("1 approve, 11 undecided")
    expect(view.verdicts.nth(4)).to_have_text("approved")
    assert len(view.acts) == 1


def test_enter_does_not_press_a_button_that_is_out_of_view(ask, ann, review):
    view = review(ann, ask(" ".join("abcdefgh")))
    view.button("Approve", 1).focus()
    view.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    view.press("\n")
    expect(view.notice).to_contain_text("Item 1 was out of view")
    assert view.acts == []


def test_approving_the_remaining_items_by_key_needs_one_of_them_in_view(ask, ann, review):
    thread = ask(" ".join("abcdefgh"))
    view = review(ann, thread)
    view.chords("reject " * 6)
    expect(view.summary).to_have_text("6 reject, 2 undecided")
    view.page.evaluate("scrollTo(0, 0)")
    view.chords("approve-remaining")
    expect(view.notice).to_contain_text("Item 7 was out of view")
    view.take_time_to_read()
    view.chords("approve-remaining")
    expect(view.summary).to_have_text("2 approve, 6 reject")


def test_cards_taller_than_a_phones_screen_take_one_key_each(play, ann, review):
    arguments = json.dumps({f"key {number}": number for number in range(40)})
    calls = [event for name in "ab" for event in proposes(name, arguments=arguments)]
    thread, _ = play([STARTED, *calls, paused(approval("a"), approval("b"))])
    thread.rested()
    view = review(ann, thread, viewport={"width": 390, "height": 660})
    view.chords("approve reject")
    expect(view.verdicts).to_have_text(["approved", "rejected"])
