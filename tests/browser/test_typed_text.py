"""What someone types is checked, kept or warned about, and is sent once."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import hold
from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, paused, proposes, question, says


@pytest.fixture
def form(play, ann, review):
    """A page with one question that has these properties. Its agent takes the answer."""

    def open_form(required=(), **properties):
        schema = {"type": "object", "properties": properties, "required": list(required)}
        thread, agent = play([STARTED, paused(question(schema))], [STARTED, FINISHED])
        thread.rested()
        view = review(ann, thread)

        def sent():
            expect(view.cards).to_have_count(0)
            thread.rested()
            return agent.requests[1]["resume"][0]["payload"]

        return view, sent

    return open_form


def text(**keywords):
    return {"type": "string", **keywords}


def test_dates_times_and_addresses_get_fitting_controls_and_errors_at_their_fields(form):
    view, sent = form(day=text(format="date"), mail=text(format="email"), at=text(format="date-time"))
    day, mail = view.page.get_by_label("day"), view.page.get_by_label("mail")
    expect(day).to_have_attribute("type", "date")
    day.press_sequentially("02312026")
    mail.fill("ann@example")
    view.button("Send the answer").click()
    expect(view.page.locator(".error")).to_contain_text(["a date that exists", "an email address"])
    day.fill("2026-02-28")
    mail.fill(" ann@example.com ")
    expect(view.page.locator(".error:visible")).to_have_count(0)
    view.page.locator("[type=datetime-local]").fill("2026-03-01T09:30")
    view.take_time_to_read()
    view.button("Send the answer").click()
    assert sent() == {"day": "2026-02-28", "mail": "ann@example.com", "at": "2026-03-01T09:30:00Z"}
    expect(view.card(1)).to_have_count(0)
    expect(view.notice).to_be_hidden()
    expect(view.page.locator("#unsent")).to_be_hidden()


def test_a_bad_date_is_refused_in_json_too(form):
    view, _ = form(day=text(format="date"))
    view.button("Edit as JSON").click()
    view.page.get_by_label("Answer, as JSON").fill('{"day": "31/02/2026"}')
    view.button("Send the answer").click()
    expect(view.page.locator(".error")).to_contain_text("day: Enter a date that exists")


def test_an_edit_must_fit_its_formats_but_may_keep_what_the_agent_proposed(play, ann, review):
    days, mails = (
        dict.fromkeys(("start", "end", "kept"), text(format="date")),
        {"type": "array", "items": text(format="email")},
    )
    schema = EDITABLE | {
        "properties": EDITABLE["properties"] | {"editedArgs": {"type": "object", "properties": days | {"to": mails}}}
    }
    call = proposes("a")
    call[1]["delta"] = json.dumps({"start": "soon", "end": "2026-03-01", "kept": "later", "to": ["ann@example.com"]})
    thread, _ = play([STARTED, *call, paused(approval("a", responseSchema=schema))])
    thread.rested()
    view = review(ann, thread)
    view.chords("edit")
    for label, value in {"start": "31/02/2026", "end": "", "to": '["ann@"]'}.items():
        view.card(1).get_by_label(re.compile(f"^{label}")).fill(value)
    view.card(1).locator("[value=approve]").click()
    expect(view.page.locator(".error")).to_contain_text(
        ["a date that exists", "a date that exists", "an email address"]
    )
    expect(view.page.locator(".error")).to_have_count(3)


def test_every_error_shows_at_once_in_plain_words_with_its_limit(form):
    nullable = {"anyOf": [text(minLength=2), {"type": "null"}]}
    code, count = text(pattern="^[A-Z]{3}$", examples=["NOK"]), {"type": "integer", "maximum": 5}
    view, _ = form(["why"], amount={"type": "number"}, who=nullable, code=code, count=count, why=text())
    for label, value in {"amount": "12 kr", "who": "K", "code": "no", "count": "6"}.items():
        view.page.get_by_label(label).fill(value)
    view.button("Send the answer").click()
    expect(view.page.locator(".error")).to_contain_text(
        ["Enter a number", "at least 2 characters", 'expects, such as "NOK"', "5 or less", "This is required"]
    )


@pytest.mark.parametrize(("city", "group"), [("", {}), ("Oslo", {"ship": {"city": "Oslo", "country": "NO"}})])
def test_an_optional_group_with_a_default_inside_can_be_left_out(form, city, group):
    ship = {"type": "object", "required": ["city"], "properties": {"city": text(), "country": text(default="NO")}}
    view, sent = form(who=text(), ship=ship)
    view.page.get_by_label("who").fill("Ann")
    view.page.get_by_label("city").fill(city)
    view.button("Send the answer").click()
    assert sent() == {"who": "Ann", **group}


def test_leaving_or_reloading_with_an_unsaved_reason_asks_first(ask, ann, review):
    view, asked = review(ann, ask("a b")), []
    view.page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    view.card(1).get_by_label("Reason").press_sequentially("Too large")
    for leave in (view.page.locator("#next").click, lambda: view.page.evaluate("location.reload()")):
        with view.page.expect_event("dialog"):
            leave()
    expect(view.card(1).get_by_label("Reason")).to_have_value("Too large")
    assert asked == ["confirm", "beforeunload"]


def test_withdrawing_a_vote_keeps_its_reason_but_not_for_an_approval(ask, ann, review):
    thread = ask("a b")
    thread.seen_by(ann).vote(0, "reject", reason="Too large")
    view = review(ann, thread)
    view.choose_from_menu("Withdraw your vote", 1)
    expect(view.verdicts.first).to_have_text("undecided")
    expect(view.card(1).get_by_label("Reason")).to_have_value("Too large")
    view.button("Approve", 1).click()
    expect(view.verdicts.first).to_have_text("approved")
    assert thread.batch["items"][0]["votes"][0]["reason"] == ""


def test_a_double_click_on_send_or_submit_is_one_act_with_no_complaint(ask, agent, ann, review):
    thread = ask("a b")
    for position in range(2):
        thread.vote(position, "approve")
    view = review(ann, thread)
    view.submit.dblclick()
    expect(view.chips).to_have_text(["executed"] * 2)
    agent.replies.append([STARTED, *says("Welcome."), FINISHED])
    view.page.get_by_label("Message to the agent").fill("Thanks")
    view.button("Send").dblclick()
    expect(view.page.locator(".message").last).to_contain_text("Welcome.")
    expect(view.notice).to_be_hidden()
    assert len(view.acts) == 2


def test_a_double_click_starts_one_thread(root, agent, ann, sign_in):
    slug = root.register(agent.url)
    page = sign_in(ann, f"/start/?agent={slug}")
    page.get_by_label("Message").fill("a")
    page.get_by_role("button", name="Start the thread").dblclick()
    expect(page.locator(".card")).to_be_visible()
    assert len(root.all(f"threads/?agent={slug}")) == 1


def test_a_vote_shows_before_the_server_answers(ask, ann, review):
    view = review(ann, ask("a b"))
    release, approve = hold(view.page, "**/vote/"), view.button("Approve", 1)
    colour = approve.evaluate("button => getComputedStyle(button).color")
    view.chords("approve")
    expect(approve).not_to_have_css("color", colour)
    release()
    expect(view.verdicts.first).to_have_text("approved")
