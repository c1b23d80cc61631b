"""The chords that decide and send."""

import pytest
from playwright.sync_api import expect

from tests.browser.typist import ALT_GR, CTRL, ENTER, SHIFT, Typist
from tests.support.browser import CHORDS, approvals, hold
from tests.support.streams import STARTED, asking_for, reports


def test_each_button_declares_and_shows_its_chord_and_the_help_lists_them(ask, ann, review):
    view = review(ann, ask("a b"))
    buttons = {
        "take": "#take",
        "withdraw": "[value=withdraw]",
        "cancel": "[value=cancel]",
        "reject-remaining": "#reject-remaining",
        "approve-remaining": "#approve-remaining",
        "edit": ".editor summary",
        "approve": ".card [value=approve]",
        "reject": ".card [value=reject]",
        "submit": "#submit",
    }
    listed = view.page.locator("#shortcuts dt").all_text_contents()
    for name, selector in buttons.items():
        button = view.page.locator(selector).first
        key = CHORDS[name].removeprefix("Control+Shift+")
        expect(button).to_have_attribute("aria-keyshortcuts", CHORDS[name])
        expect(button.locator("kbd")).to_have_text(f"Ctrl Shift {key}")
        assert f"Ctrl Shift {key}" in listed


def test_a_chord_works_in_any_layout_once_however_long_it_is_held_and_never_with_altgr(ask, ann, review):
    view = review(ann, ask("a b c d e"))
    typist = Typist(view.page, seed=0)
    typist.strike("|", "Digit9", modifiers=ALT_GR | SHIFT)
    typist.strike("\u200f", "Digit4", modifiers=CTRL | SHIFT)
    # These are what the 7 key gives with Shift on US, German, French and Russian keyboards.
    for character in "&/7?":
        typist.strike(character, "Digit7", modifiers=CTRL | SHIFT, times=3)
    expect(view.verdicts).to_have_text(["approved"] * 4 + ["undecided"])
    view.chords("reason")
    typist.strike(*ENTER, modifiers=ALT_GR)
    expect(view.page.locator("[data-pending]")).to_have_count(0)
    assert len(view.acts) == 4

    view.page.keyboard.press("Escape")
    typist.strike("л", "KeyK")
    expect(view.card(4)).to_be_focused()


@pytest.mark.parametrize(("opening", "sending"), [("reason", "save"), ("edit", "save"), ("reason", "approve")])
def test_after_a_send_from_a_box_nothing_says_that_it_was_not_sent(ask, ann, agent, review, opening, sending):
    view = review(ann, ask("a"))
    view.chords(opening)
    view.press("checked")
    view.chords(sending)
    expect(view.summary).to_contain_text("Submitted by ann")
    expect(view.page.locator(".toast:visible, #unsent:visible")).to_have_count(0)
    assert "checked" in str(agent.requests[1]["resume"])


def test_the_chord_that_submits_does_nothing_in_a_note(ask, ann, review):
    thread = ask("a")
    thread.vote(0, "approve")
    view = review(ann, thread)
    view.page.get_by_text("Add a note").click()
    view.page.get_by_label("Note", exact=True).fill("Wait!")
    view.chords("submit save")
    expect(view.page.locator(".batch-note")).to_contain_text("Wait!")
    assert (len(view.acts), thread.status) == (1, "waiting")


def test_a_batch_that_arrives_on_the_page_takes_time_to_read(play, ann, review):
    thread, _ = play(asking_for("a"), [STARTED, reports("a"), *asking_for("b", "c")[1:]])
    thread.rested()
    view = review(ann, thread)
    view.chord_on_redraw("approve", when="document.querySelectorAll('.card').length === 2")
    view.chords("approve")
    expect(view.notice).to_contain_text("only just moved to another batch")
    view.take_time_to_read()
    view.chords("reject approve")
    expect(view.verdicts).to_have_text(["rejected", "approved"])


def test_chords_that_run_on_after_next_decide_nothing_on_either_page(ask, ann, agent, review):
    first, second = ask("a b"), ask("refund")
    view = review(ann, first)
    view.stop_clock()
    view.page.evaluate("search => sessionStorage.setItem('inbox', search)", f"?agent={ask.slug}")
    release = hold(view.page, "**/vote/")
    view.chords("approve")
    view.press("n")
    view.chords("reject")
    release()
    view.page.wait_for_url(f"/threads/{second.id}/")
    view.chords("approve")
    expect(view.notice).to_contain_text("only just moved to another batch")
    assert (len(view.acts), approvals(agent)) == (1, [])
