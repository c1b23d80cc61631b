"""Keys that were meant for something else decide nothing."""

import random
import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import ThreadPage, approvals, hold
from tests.support.streams import EDITABLE, FINISHED, STARTED, asking_for, obedient, paused, question, reports
from tests.support.waiting import eventually

SENTENCE = "as a rule, this looks too high. Ask Rana, Xu or Sam? Answer soon\n"
COLOUR = {"properties": {"colour": {"title": "Colour", "enum": ["red", "blue"]}}, "required": ["colour"]}


def assert_nothing_was_done(view, thread):
    expect(view.page.locator("[data-pending], dialog[open]")).to_have_count(0)
    assert view.acts == []
    assert thread.id in view.page.url


@pytest.mark.parametrize("opening", ["cthis ", "ethis "], ids=["reason", "editor"])
def test_a_sentence_cut_off_by_a_colleagues_submit_decides_nothing_in_the_next_batch(play, ann, review, opening):
    thread, agent = play(asking_for("a", responseSchema=EDITABLE), asking_for("b"), obedient)
    thread.rested()
    view = review(ann, thread)
    view.press(opening)
    thread.submit("reject")
    expect(view.page.locator("#unsent")).to_contain_text("this")
    expect(view.cards).to_have_id(f"item-{thread.batch['items'][0]['id']}")
    view.take_time_to_read()
    view.press(SENTENCE)
    expect(view.page.get_by_role("alert").filter(has_text="Shortcuts are off")).to_be_in_viewport()
    assert_nothing_was_done(view, thread)

    view.page.keyboard.press("Escape")
    expect(view.keys_off).to_be_hidden()
    view.press("as")
    expect(view.chips).to_have_text(["rejected", "executed"])
    assert approvals(agent) == [[False], [True]]


def test_a_sentence_cut_off_by_an_expiry_reaches_no_other_card_even_through_tab(console, ask, ann, review):
    thread = ask("a b")
    view = review(ann, thread)
    view.press("cthis ")
    console.expire(thread, 0)
    expect(view.keys_off).to_contain_text("the field that you were in has gone")
    for _ in range(10):
        view.press("as \n")
        view.page.keyboard.press("Tab")
    assert_nothing_was_done(view, thread)

    view.card(2).get_by_role("heading").click()
    view.press("r")
    expect(view.verdicts).to_have_text(["expired", "rejected"])


def test_keys_pause_when_a_loss_of_rights_takes_the_field_away(console, root, agent, review):
    demoted = console.client("demoted")
    thread = demoted.start(root.register(agent.url), "a")
    thread.rested()
    view = review(demoted, thread)
    view.press("cthis ")
    console.shell("User.objects.filter(username='demoted').update(role='requester')")
    thread.seen_by(root).vote(0, "reject")
    expect(view.keys_off).to_be_visible()
    view.press("unusual?")
    assert_nothing_was_done(view, thread)


def test_keys_on_a_radio_are_no_shortcuts_and_pause_when_it_goes(play, ann, review):
    thread, _ = play([STARTED, paused(question(COLOUR), question(id="other"))], [STARTED, FINISHED])
    thread.rested()
    view = review(ann, thread)
    view.card(1).get_by_label("red").check()
    view.press(SENTENCE)
    expect(view.card(1).get_by_label("red")).to_be_focused()
    assert_nothing_was_done(view, thread)
    view.page.keyboard.press("Control+Enter")
    expect(view.verdicts).to_have_text(["answered", "undecided"])

    view.card(1).get_by_label("blue").check()
    thread.vote(1, "cancel")
    thread.submit()
    expect(view.keys_off).to_be_visible()


@pytest.mark.parametrize("resting_on", ["#next", "#to-inbox", "#message"])
def test_a_batch_that_arrives_after_none_pauses_keys_wherever_the_focus_rests(ask, ann, review, resting_on):
    thread = ask("a")
    thread.submit("approve")
    view = review(ann, thread)
    view.page.locator(resting_on).focus()
    thread.say("b c")
    expect(view.keys_off).to_contain_text("a new batch has arrived")
    view.take_time_to_read()
    view.press(" \n" + SENTENCE)
    assert_nothing_was_done(view, thread)
    view.page.keyboard.press("Escape")
    view.press("a")
    expect(view.verdicts).to_have_text(["approved", "undecided"])


def test_after_ones_own_submit_the_next_batch_takes_esc_and_time_to_read(play, ann, review):
    thread, _ = play(asking_for("a"), [STARTED, reports("a"), *asking_for("b", "c")[1:]])
    thread.rested()
    view = review(ann, thread)
    view.page.evaluate("""() => thread.addEventListener("redrawn", () => {
        if (window.hasPressed || document.querySelectorAll(".card").length < 2) return;
        window.hasPressed = true;
        for (const key of ["a", "Escape", "a", "r"])
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    })""")
    view.press("a")
    expect(view.notice).to_contain_text("only just arrived")
    view.take_time_to_read()
    view.press("ra")
    expect(view.verdicts).to_have_text(["rejected", "approved"])


@pytest.mark.parametrize("rest", ["and it is late\n", "as ever\n", "really\n", "scam\n", "\n", " "])
def test_typing_on_after_enter_in_a_reason_decides_nothing_more(ask, ann, review, rest):
    thread = ask("a b")
    thread.vote(1, "approve")
    view = review(ann, thread)
    view.stop_clock()
    view.press("ctoo high\n" + rest)
    expect(view.keys_off).to_contain_text("typing outside a text box")
    view.take_time_to_read()
    expect(view.verdicts).to_have_text(["rejected", "approved"])
    expect(view.page.locator("[data-pending]")).to_have_count(0)
    assert len(view.acts) == 1


def test_shortcuts_straight_after_enter_in_a_reason_still_work(ask, ann, review):
    view = review(ann, ask("a b c d"))
    view.press("ctoo high\nctoo late\naas")
    expect(view.chips).to_have_text(["rejected", "rejected", "executed", "executed"])


def test_text_with_no_box_to_go_into_pauses_the_keys(play, ann, review):
    thread, _ = play(asking_for("a"))
    thread.rested()
    view = review(ann, thread)
    for text, cause in (("eas", "nothing to edit"), ("that was", "typing outside a text box")):
        view.press(text)
        expect(view.keys_off).to_contain_text(cause)
        assert_nothing_was_done(view, thread)
        view.page.keyboard.press("Escape")


def test_a_refused_edit_does_not_pull_the_focus_out_of_another_cards_reason(ask, ann, review):
    view = review(ann, ask("a b"))
    view.press("e")
    view.button("Edit as JSON", 1).click()
    view.card(1).get_by_label("Arguments, as JSON").fill("{")
    release = hold(view.page, "**/vote/")
    view.page.keyboard.press("Control+Enter")
    view.press("ctoo ")
    release()
    expect(view.card(1).locator(".error")).to_be_visible()
    view.press("high")
    expect(view.card(2).get_by_label("Reason")).to_have_value("too high")


def test_a_key_pressed_while_leaving_decides_nothing_on_either_page(ask, ann, sign_in):
    first, second = ask("a b"), ask("c d")
    view = ThreadPage(sign_in(ann, f"/?agent={ask.slug}"))
    view.press("n")
    view.page.wait_for_url(f"/threads/{first.id}/")
    view.take_time_to_read()
    release = hold(view.page, "**/vote/")
    view.press("an" + "r")
    release()
    view.page.wait_for_url(f"/threads/{second.id}/")
    view.press("a")
    expect(view.keys_off).to_contain_text("while a page was loading")
    expect(view.page.locator("[data-pending]")).to_have_count(0)
    assert len(view.acts) == 1


def test_a_key_pressed_before_the_page_is_ready_does_not_shift_the_next_one(ask, ann, review):
    thread = ask("a b")
    view = review(ann, thread)
    release = hold(view.page, "**/thread/page*.js")
    with view.page.expect_request("**/thread/page*.js"):
        view.page.reload(wait_until="commit")
    eventually(lambda: view.page.evaluate("document.readyState") != "loading", "the page to be parsed")
    view.press("a")
    release()
    view.page.wait_for_load_state()
    view.press("r")
    expect(view.keys_off).to_contain_text("while a page was loading")
    assert_nothing_was_done(view, thread)


@pytest.mark.parametrize("seed", [1, 2])
def test_prose_typed_while_batches_are_submitted_expire_and_arrive_casts_no_vote(
    console, root, ann, bob, scripted, review, seed
):
    chance = random.Random(seed)
    words = "a an as are ask saw war wax run refund seems unusual, too high; 40% Anna Ask Rex Really? No. why not!"
    agent = scripted(
        always=lambda _: asking_for(*(f"{name}{len(agent.requests)}" for name in "ab"), responseSchema=EDITABLE)
    )
    thread = root.start(root.register(agent.url)).seen_by(bob)
    thread.rested()
    view = review(ann, thread)

    def prose():
        return " ".join(chance.choices(words.split(), k=chance.randint(2, 5))) + " "

    endings = {
        "submitted": lambda: thread.client.ok(*thread.submission("reject", "reject")),
        "expired": lambda: console.expire(thread, 0, 1),
    }
    for ending in chance.sample([*endings] * 2, k=4):
        card = view.card(chance.randint(1, 2))
        if chance.random() < 0.5:
            card.get_by_label("Reason").click()
        else:
            card.get_by_text("Edit the arguments").click()
            card.get_by_label("target").click()
        old_card = view.page.locator(f"#{card.get_attribute('id')}")
        view.press(prose())
        endings[ending]()
        deadline = time.monotonic() + 60
        while old_card.count() or not view.cards.count():
            assert time.monotonic() < deadline, "The next batch did not arrive."
            view.page.keyboard.type(prose(), delay=chance.randint(0, 20))
        view.press(prose() + "\n")
        view.take_time_to_read()
        view.press(prose() + "\n" + SENTENCE)
        assert_nothing_was_done(view, thread)

    assert len(agent.requests) == 5
    assert [row for row in root.all(f"audit/?thread={thread.id}") if row["actor"] == "ann"] == []


def test_keys_that_run_on_after_next_decide_nothing_in_the_batch_that_it_opens(ask, ann, review):
    first, second = ask("a"), ask("refund")
    view = review(ann, first)
    view.stop_clock()
    view.page.evaluate(f"document.getElementById('next').href = '/threads/{second.id}/'")
    view.press("n")
    view.page.wait_for_url(f"/threads/{second.id}/")
    view.press("as")
    view.take_time_to_read()
    expect(view.notice).to_contain_text("only just arrived")
    assert view.acts == []


@pytest.mark.parametrize(
    ("text", "votes"), [("Ask finance first", 0), ("Already refunded", 0), ("should we wait", 0), ("ask Sam", 1)]
)
def test_text_typed_outside_a_box_sends_nothing_and_sweeps_nothing_up(ask, ann, review, text, votes):
    thread = ask("a b")
    thread.vote(1, "approve")
    if text.startswith("should"):
        thread.vote(0, "approve")
    view = review(ann, thread)
    view.stop_clock()
    for character in text:
        view.page.keyboard.press(f"Shift+{character}" if character.isupper() else character)
    view.take_time_to_read()
    expect(view.keys_off).to_contain_text("typing outside a text box")
    expect(view.page.locator("[data-pending]")).to_have_count(0)
    assert (len(view.acts), thread.status) == (votes, "waiting")
