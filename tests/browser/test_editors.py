"""Edits and the answers to questions."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import hold
from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, executing, paused, proposes, question

BOOKING = {
    "type": "object",
    "required": ["name", "seats", "window", "address"],
    "properties": {
        "name": {"type": "string", "title": "Name"},
        "seats": {"type": "integer", "title": "Seats", "maximum": 9},
        "window": {"type": "boolean", "title": "By the window"},
        "meal": {"title": "Meal", "enum": ["fish", "beef", "tofu", "soup", "rice", "none"]},
        "extras": {"type": "array", "title": "Extras", "items": {"enum": ["wifi", "lounge"]}},
        "guests": {"type": "array", "title": "Guests", "items": {"type": "string"}},
        "address": {"$ref": "#/$defs/address"},
    },
    "$defs": {"address": {"required": ["city"], "properties": {"city": {"type": "string", "title": "City"}}}},
}


def editable(arguments, *before):
    text = json.dumps(arguments)
    return [STARTED, *before, *proposes("a", arguments=text), paused(approval("a", responseSchema=EDITABLE))]


def sent(agent):
    return agent.requests[1]["resume"][0]["payload"]


def test_a_question_is_a_form_with_its_errors_at_their_fields(play, ann, review):
    thread, agent = play([STARTED, paused(question(BOOKING, value={"flight": "LH 400"}))], [STARTED, FINISHED])
    view = review(ann, thread)
    card = view.card(1)
    expect(card).to_contain_text("LH 400")
    card.get_by_label("Name").fill("Zoë")
    card.get_by_label("Seats").fill("12")
    card.get_by_label("No", exact=True).check()
    view.button("Send the answer").click()
    expect(card.get_by_label("Seats")).to_have_accessible_description("Enter 9 or less. At most 9.")
    expect(card.get_by_label("City")).to_have_accessible_description("This is required.")
    expect(card.get_by_label("Seats")).to_be_focused()

    card.get_by_label("Seats").fill(" 2 ")
    card.get_by_label("Meal").select_option("tofu")
    card.get_by_label("lounge").check()
    for number, guest in enumerate(["Ida", "Max"], 1):
        view.button("Add an entry").click()
        expect(card.get_by_role("textbox", name=f"Entry {number}")).to_be_focused()
        view.press(guest)
    view.button("Remove entry 1").click()
    expect(card.get_by_role("textbox", name="Entry 1")).to_have_value("Max")
    card.get_by_label("City").fill("Oslo")
    expect(view.page.locator("#thread[data-changed]")).to_have_count(0)  # the refusal holds off a submit for a moment
    view.chords("save")
    expect(view.page.locator(".chip")).to_contain_text("answered")
    thread.rested()
    assert sent(agent) == {
        "name": "Zoë",
        "seats": 2,
        "window": False,
        "meal": "tofu",
        "extras": ["lounge"],
        "guests": ["Max"],
        "address": {"city": "Oslo"},
    }


def test_a_question_with_no_schema_shows_its_value_and_takes_json(play, ann, review):
    asked = {"id": "own", "reason": "custom", "value": {"ask": "Which region?"}}
    thread, agent = play([STARTED, paused(asked)], [STARTED, FINISHED])
    view = review(ann, thread)
    expect(view.card(1)).to_contain_text("Which region?")
    box = view.card(1).get_by_label("Answer, as JSON")
    box.fill("north")
    view.button("Send the answer").click()
    expect(view.card(1).locator(".error")).to_contain_text("Text goes in double quotes")
    box.fill('{"id": 12345678901234567890}')
    view.take_time_to_read()
    view.button("Send the answer").click()
    expect(view.cards).to_have_count(0)
    thread.rested()
    assert sent(agent) == {"id": 12345678901234567890}


def test_an_edit_keeps_its_types_is_checked_and_shows_as_a_diff(play, ann, review):
    arguments = {
        "amount": 120,
        "order": "1042",
        "id": 2**64 + 1,
        "note": "\none\ntwo ",
        "odd": "a\r\0\ud800",
        "x": None,
    }
    thread, agent = play(editable(arguments), executing("a"))
    thread.rested()
    view = review(ann, thread)
    view.chords("edit")
    amount = view.card(1).get_by_label("amount")
    expect(amount).to_be_focused()
    amount.fill("1,000")
    view.chords("save")
    expect(view.card(1).locator(".error")).to_contain_text("Enter a number")
    amount.fill("80")
    view.card(1).get_by_label("order").fill("1043")
    expect(view.card(1).locator("del")).to_have_text(["120", '"1042"'])
    expect(view.card(1).locator("ins")).to_have_text(["80", '"1043"'])
    view.take_time_to_read()
    view.button("Approve with edits and send").click()
    expect(view.chips).to_have_text(["executed"])
    assert sent(agent)["editedArgs"] == arguments | {"amount": 80, "order": "1043"}


def test_an_edit_moves_between_the_form_and_json_and_can_be_discarded(ask, ann, review):
    thread = ask("a")
    view = review(ann, thread)
    view.chords("edit")
    view.press("!")
    view.button("Edit as JSON").click()
    box = view.card(1).get_by_label("Arguments, as JSON")
    expect(box).to_have_value('{\n  "target": "!a"\n}')
    box.fill('{"target": "b", "force": true}')
    view.button("Use the form").click()
    expect(view.card(1).locator(".error")).to_contain_text("stays as JSON")
    view.button("Discard edits").click()
    expect(view.card(1).get_by_label("target")).to_have_value("a")
    view.button("Approve and send").click()
    expect(view.chips).to_have_text(["executed"])
    expect(view.page.locator(".chip")).not_to_contain_text("edited")


def test_an_unsaved_edit_is_neither_swept_up_nor_left_behind_by_the_submit(ask, ann, review):
    thread = ask("a b")
    view = review(ann, thread)
    view.chords("edit")
    view.press("!")
    view.button("Approve remaining").click()
    expect(view.verdicts).to_have_text(["undecided", "approved"])
    thread.vote(0, "approve")
    view.submit.click()
    expect(view.notice).to_contain_text("item 1 has changes that are not saved")
    assert thread.status == "waiting"


def test_predicted_state_is_a_diff_and_its_steps_are_checkboxes_sent_as_an_edit(play, ann, review):
    steps = [{"description": name, "status": "enabled"} for name in ("Back up", "Migrate", "Drop the old table")]
    prediction = [{"state_key": "plan", "tool": "deploy", "tool_argument": "steps"}]
    before = [
        {"type": "STATE_SNAPSHOT", "snapshot": {"plan": "none yet"}},
        {"type": "CUSTOM", "name": "PredictState", "value": prediction},
    ]
    thread, agent = play(editable({"steps": steps}, *before), executing("a"))
    view = review(ann, thread)
    expect(view.card(1).locator("del")).to_have_text(['"none yet"'])
    view.card(1).get_by_label("Migrate").uncheck()
    expect(view.button("Approve with edits and send")).to_be_visible()
    view.card(1).get_by_label("Migrate").check()
    steps[1]["status"] = "disabled"
    thread.seen_by(ann).vote(0, "approve", edited_arguments={"steps": steps})
    expect(view.summary).to_have_text("1 approve (1 edited)")
    view = review(ann, thread)
    view.card(1).locator(".steps").evaluate(
        "(steps) => [2, 1].forEach((at) => steps.querySelectorAll('[name=step]')[at].click())"
    )
    view.submit.click()
    expect(view.chips).to_have_text(["executed"])
    assert [step["status"] for step in sent(agent)["editedArgs"]["steps"]] == ["enabled", "enabled", "disabled"]


def test_a_saved_edit_stays_on_the_card_when_its_fields_are_discarded(play, ann, review):
    thread, agent = play(editable({"amount": 120}), executing("a"))
    thread.seen_by(ann).vote(0, "approve", edited_arguments={"amount": 80})
    view = review(ann, thread)
    amount, decided = view.card(1).get_by_label("amount"), view.card(1).locator(".decided")
    view.card(1).get_by_text("Edit the arguments").click()
    expect(decided).to_contain_text("will be sent")
    view.button("Discard edits").click()
    expect(amount).to_have_value("120")
    expect(view.card(1).locator("ins")).to_have_text(["80"])
    view.submit.click()
    expect(view.notice).to_contain_text("item 1 has changes that are not saved")

    view.button("Go back to what you saved").click()
    expect(amount).to_have_value("80")
    view.button("Discard edits").click()
    view.button("Approve original and send").click()
    expect(view.chips).to_have_text(["executed"])
    assert sent(agent) == {"approved": True}


def test_a_saved_answer_stays_on_the_card_after_starting_again(play, ann, review):
    thread, _ = play([STARTED, paused(question({"type": "string"}))])
    thread.seen_by(ann).vote(0, "respond", payload="north")
    view = review(ann, thread)
    view.button("Start again").click()
    expect(view.card(1).get_by_label("Answer")).to_have_value("")
    expect(view.card(1).locator(".decided")).to_contain_text("north")
    expect(view.card(1).locator(".draft-note")).to_be_visible()


@pytest.mark.parametrize(
    ("voter", "required", "place"), [("ann", 1, ".decided"), ("bob", 1, ".decided"), ("ann", 2, ".vote")]
)
def test_an_edit_that_is_saved_elsewhere_shows_beside_a_draft(console, play, ann, review, voter, required, place):
    thread, _ = play(editable({"amount": 120}), required_approvals=required)
    thread.rested()
    view = review(ann, thread)
    view.chords("edit")
    view.card(1).get_by_label("amount").fill("5")
    thread.seen_by(console.client(voter)).vote(0, "approve", edited_arguments={"amount": 999})
    expect(view.card(1).locator(f"{place} ins")).to_have_text(["999"])
    expect(view.card(1).get_by_label("amount")).to_have_value("5")
    expect(view.card(1).locator(".draft-note")).to_be_visible()


def test_a_refused_edit_does_not_pull_the_focus_out_of_another_cards_reason(ask, ann, review):
    view = review(ann, ask("a b"))
    view.chords("edit")
    view.button("Edit as JSON", 1).click()
    view.card(1).get_by_label("Arguments, as JSON").fill("{")
    release = hold(view.page, "**/vote/")
    view.chords("save reason")
    view.press("too ")
    release()
    expect(view.card(1).locator(".error")).to_be_visible()
    view.press("high")
    expect(view.card(2).get_by_label("Reason")).to_have_value("too high")
