"""Ordinary typing decides nothing."""

import pytest
from playwright.sync_api import expect

from tests.browser.typist import Typist
from tests.support.browser import approvals
from tests.support.streams import (
    EDITABLE,
    STARTED,
    approval,
    asking_for,
    gating,
    paused,
    proposes,
    question,
    run_error,
)


def assert_nothing_was_done(view):
    expect(view.page.locator("[data-pending], [data-busy], .editor > details[open]")).to_have_count(0)
    assert view.acts == []


def stay_on_the_page(page):
    """Answer every link with no content, so that the letters after an `n` or a `u` still land on this page."""
    page.route(lambda url: "/next/" in url or url.count("/") == 3, lambda route: route.fulfill(status=204))


@pytest.mark.parametrize(
    ("text", "saved"),
    [
        ("Ask", [None, None, None]),
        ("was", ["reject"]),
        ("a bit high", ["approve", "approve", None]),
        ("email Bob first\n", [None, None]),
    ],
)
def test_words_typed_outside_a_box_and_a_pause_leave_the_votes_as_they_were(ask, ann, agent, review, text, saved):
    thread = ask(" ".join("abc"[: len(saved)])).seen_by(ann)
    for position, action in enumerate(saved):
        if action:
            thread.vote(position, action)
    before = thread.batch
    view = review(ann, thread)
    if all(saved):
        view.card(1).get_by_role("heading").click()
    view.stop_clock()
    for character in text:
        view.page.keyboard.press(f"Shift+{character}" if character.isupper() else character)
    view.take_time_to_read()
    assert_nothing_was_done(view)
    assert (thread.batch, approvals(agent)) == (before, [])


@pytest.fixture
def types_prose(request):
    """`types_prose(view)` gives a function that types prose on that page, and checks that it did nothing."""

    def begin(view):
        typist = Typist(view.page, seed=request.node.name)
        stay_on_the_page(view.page)

        def check():
            expect(view.page.locator("[data-pending], [data-busy]")).to_have_count(0)
            editors = view.page.locator(".editor > details[open]")
            before = (len(view.acts), editors.count())
            typist.type_in_every_layout()
            expect(view.page.locator("[data-pending], [data-busy]")).to_have_count(0)
            assert (len(view.acts), editors.count()) == before
            # A question mark may have opened the help.
            view.page.evaluate("shortcuts.close()")
            view.page.clock.fast_forward(1000)

        return check

    return begin


def test_prose_changes_nothing_while_a_batch_is_decided_with_the_mouse(ask, ann, review, types_prose):
    thread = ask("a b c")
    view = review(ann, thread)
    check = types_prose(view)
    check()
    for button in (view.button("Take it"), view.button("Reject", 1), view.button("Approve remaining")):
        button.click()
        check()

    # The button is pressed, and the pointer slides off it before it is released.
    view.submit.hover()
    view.page.mouse.down()
    view.page.mouse.move(0, 0)
    view.page.mouse.up()
    check()

    view.card(2).get_by_text("Edit the arguments").click()
    view.card(2).get_by_text("Edit the arguments").click()
    check()
    view.card(2).get_by_label("Reason").click()
    check()
    view.submit.click()
    expect(view.notice).to_contain_text("the reason on item 2 is not saved")
    check()
    assert [item["decision"]["action"] for item in thread.batch["items"]] == ["reject", "approve", "approve"]


def test_prose_changes_nothing_while_a_batch_is_decided_with_chords(play, ann, review, types_prose):
    schema = {"properties": {"city": {"type": "string"}, "colour": {"enum": ["red", "blue"]}}}
    asked = paused(approval("a", responseSchema=EDITABLE), question(schema))
    thread, agent = play([STARTED, *proposes("a"), asked])
    thread.rested()
    view = review(ann, thread, viewport={"width": 1280, "height": 1400})
    check = types_prose(view)
    view.chords("edit")
    check()
    view.chords("reject edit")
    expect(view.card(2).get_by_label("city")).to_be_focused()
    check()
    view.card(2).get_by_label("red").focus()
    check()
    view.card(2).get_by_label("city").fill("Oslo")
    view.chords("save")
    expect(view.verdicts).to_have_text(["rejected", "answered"])
    check()
    assert approvals(agent) == []


def test_prose_changes_nothing_after_a_tap_on_a_step_or_on_a_vote_that_fails(play, ann, review, types_prose):
    steps = '{"steps": [{"description": "Migrate", "status": "enabled"}]}'
    thread, _ = play([STARTED, *proposes("a", arguments=steps), paused(approval("a", responseSchema=EDITABLE))])
    thread.seen_by(ann).vote(0, "approve")
    view = review(ann, thread, has_touch=True)
    check = types_prose(view)
    view.card(1).locator(".steps span").tap()
    expect(view.summary).to_have_text("1 approve (1 edited)")
    check()
    view.page.route("**/vote/*", lambda route: route.abort())
    view.button("Reject and send").tap()
    expect(view.unsaved).to_be_visible()
    check()


def test_prose_changes_nothing_while_batches_of_one_go_and_arrive(console, play, ann, review, types_prose):
    thread, _ = play(*(asking_for(name, responseSchema=EDITABLE) for name in "abcd"))
    thread.rested()
    view = review(ann, thread)
    check = types_prose(view)
    view.chords("reason")
    check()
    thread.submit("reject")
    expect(view.cards).to_contain_text('"b"')
    check()

    view.card(1).get_by_label("Reason").click()
    console.expire(thread, 0)
    expect(view.cards).to_contain_text('"c"')
    check()

    thread.vote(0, "reject")
    view.submit.focus()
    thread.submit()
    expect(view.cards).to_contain_text('"d"')
    check()


def test_prose_changes_nothing_in_the_trouble_panel_or_the_message_box(play, ann, review, types_prose):
    thread, _ = play(gating("a"), [STARTED, run_error(code="APPROVAL_RESUME_INVALID")])
    thread.submit("approve")
    view = review(ann, thread)
    check = types_prose(view)
    view.button("Correct the answers").click(button="right")
    check()
    view.page.get_by_text("Other options").click()
    view.page.get_by_text("Give up this thread…").click()
    expect(view.button("No, go back")).to_be_focused()
    check()
    view.page.locator(".asks-first").evaluate_all("all => all.forEach((each) => (each.open = true))")
    view.page.get_by_label("Why?").click()
    check()
    view.button("Yes, give up this thread").click()
    view.page.get_by_label("Message to the agent").click()
    check()


def test_prose_that_leads_from_page_to_page_changes_nothing_on_any_of_them(root, ask, ann, review):
    threads = [ask("a"), ask("b c")]
    view = review(ann, threads[0])
    view.page.evaluate("search => sessionStorage.setItem('inbox', search)", f"?agent={ask.slug}")
    for text, address in [("n", f"/threads/{threads[1].id}/"), ("u", f"/?agent={ask.slug}"), ("j\n", "/threads/*/")]:
        view.press(text)
        view.page.wait_for_url(address)
        view.take_time_to_read()
        view.press("Ask Sam, as it was a bit high \n")
        assert_nothing_was_done(view)


def test_a_letter_does_not_leave_a_page_that_holds_text_which_is_not_saved(ask, ann, review):
    thread = ask("a b")
    view = review(ann, thread)
    view.chords("reason")
    view.press("too high")
    thread.submit("reject", "reject")
    expect(view.page.locator("#unsent")).to_contain_text("too high")
    view.press(", and unusual")
    expect(view.notice).to_contain_text("What you typed here is not saved")
    assert thread.id in view.page.url


def test_a_button_that_was_reached_with_tab_takes_space_until_its_words_change(ask, ann, bob, agent, review):
    thread = ask("a", required_approvals=2)
    view = review(ann, thread)
    view.card(1).get_by_label("Reason").click()
    for _ in range(2):
        view.page.keyboard.press("Shift+Tab")
    view.press(" ")
    expect(view.card(1)).to_have_attribute("data-mine", "approve")
    thread.seen_by(bob).vote(0, "approve")
    expect(view.button("Approve and send")).to_be_visible()
    view.take_time_to_read()
    view.press(" \n")
    expect(view.page.locator("[data-pending]")).to_have_count(0)
    assert (len(view.acts), approvals(agent)) == (1, [])
