"""The one panel for a thread's trouble. With SCREENSHOTS=FOLDER, each stall is also saved there to be looked at."""

import json
import os
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser.axe import serious_faults
from tests.guard.support import GUARDED
from tests.support.agent import Plain
from tests.support.streams import (
    ACCEPTED,
    FINISHED,
    STARTED,
    approval,
    asking_for,
    executing,
    gate,
    gating,
    paused,
    proposes,
    reports,
    run_error,
    says,
)

RAN, NOT_RUN, IN_DOUBT, TO_RUN = (
    "Ran",
    "Did not run",
    "May or may not have run",
    "Has not run, as far as the agent says",
)
FORGETS = [STARTED, run_error(code="APPROVAL_RESUME_NOT_FOUND")]
REFUSES = [STARTED, run_error(code="APPROVAL_RESUME_INVALID")]
ASKS_AGAIN = [STARTED, paused(gate("b"))]
ONE_AT_A_TIME = gating(*"abc", schema=ACCEPTED)
# By stall: the agent's replies, what is done after approve, reject and approve, each call's line, and the button.
STALLS = {
    "undelivered": ([asking_for(*"abc"), Plain(429)], None, [NOT_RUN] * 3, "Send the decisions again"),
    "invalid": ([gating(*"abc"), REFUSES], None, [NOT_RUN] * 3, "Correct the answers"),
    "forgotten": ([gating(*"abc"), FORGETS], None, [NOT_RUN] * 3, "Ask the agent again"),
    "unknown": ([asking_for(*"abc"), [STARTED, reports("a")]], None, [RAN, NOT_RUN, IN_DOUBT], "Close the batch…"),
    "partial": ([ONE_AT_A_TIME, executing("a")], None, [RAN, NOT_RUN, TO_RUN], "Resend the remaining decisions"),
    "spent": ([ONE_AT_A_TIME, executing("a"), FORGETS], "recover", [RAN, NOT_RUN, IN_DOUBT], "Close the batch…"),
    "reissued": ([gating(*"abc"), ASKS_AGAIN], None, [TO_RUN, NOT_RUN, TO_RUN], "Ask again for what was approved"),
    "dropped": ([asking_for(*"abc"), [STARTED, FINISHED]], None, [NOT_RUN] * 3, "Ask again for what was approved"),
    "held": ([gating(*"abc"), ASKS_AGAIN, ASKS_AGAIN], "close", [IN_DOUBT, NOT_RUN, IN_DOUBT], "Give up this thread…"),
}


@pytest.fixture
def stalled(root, scripted):
    def stall(name, *then):
        replies, step, *_ = STALLS[name]
        agent = scripted(*replies, *then, reply_headers=GUARDED if name == "dropped" else None)
        thread = root.start(root.register(agent.url, name="Deployer"), "Deploy a, b and c")
        thread.submit("approve", "reject", "approve")
        if step:
            getattr(thread, step)()
        assert thread.batch["stall"] == name
        return thread, agent

    return stall


def panel(view):
    return view.page.locator("#trouble")


@pytest.mark.parametrize("name", STALLS)
def test_one_panel_says_what_ran_and_what_its_one_button_does_with_no_scrolling(stalled, ann, review, name):
    *_, lines, button = STALLS[name]
    view = review(ann, stalled(name)[0])
    for width, height in ((1280, 720), (390, 844)):
        view.page.set_viewport_size({"width": width, "height": height})
        view.page.goto(view.page.url)
        expect(panel(view).locator(".troubled .badge")).to_have_text(lines)
        expect(panel(view).locator(".arguments")).to_have_text([f"target: {each}" for each in "abc"])
        expect(panel(view).locator(".troubled .flag")).to_have_text(["approved", "rejected", "approved"])
        expect(panel(view).locator(".button:visible")).to_have_text([button])
        box, bar = panel(view).bounding_box(), view.page.locator("#bar").bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] <= bar["y"]
        if folder := os.environ.get("SCREENSHOTS"):
            view.page.screenshot(path=f"{folder}/stall-{name}-{width}.png")
    assert not re.search(r"reask|resume|interrupt|HTTP|\w_\w", panel(view).inner_text())
    view.page.evaluate("document.querySelectorAll('#trouble details').forEach((details) => (details.open = true))")
    paragraphs = panel(view).locator(".finding > p:not(.byline)").all_inner_texts()
    assert len(paragraphs) == len(set(paragraphs))
    assert serious_faults(view.page) == []


def test_a_resend_is_the_request_that_was_shown_and_a_repeated_failure_is_counted(stalled, ann, review):
    thread, agent = stalled("undelivered", Plain(429), executing("a", "c"))
    view = review(ann, thread)
    planned = json.loads(view.page.locator("#exact-request .code").text_content())
    view.button("Send the decisions again").dblclick()
    expect(panel(view).locator(".times")).to_have_text("2 times")
    expect(panel(view).locator(".finding")).to_have_count(1)
    view.take_time_to_read()
    view.button("Send the decisions again").click()
    expect(view.chips).to_have_text(["executed", "rejected", "executed"])
    expect(panel(view)).to_have_count(0)
    expect(view.page.get_by_text("ann sent the decisions again")).to_have_count(2)
    assert agent.requests[2:] == [planned | {"runId": each["runId"]} for each in agent.requests[2:4]]


def test_one_click_resends_the_remaining_decisions_until_the_agent_has_them_all(play, ann, review):
    thread, agent = play(ONE_AT_A_TIME, *map(executing, "abc"))
    thread.submit(*["approve"] * 3)
    view = review(ann, thread)
    view.button("Resend the remaining decisions").click()
    expect(view.chips).to_have_text(["executed"] * 3)
    assert [len(each["resume"]) for each in agent.requests[1:]] == [3, 2, 1]


def test_a_reopened_call_is_decided_afresh_and_is_one_chip(play, ann, review):
    thread, agent = play(gating("a"), REFUSES, executing("a"))
    thread.submit("approve")
    view = review(ann, thread)
    view.button("Correct the answers").click()
    expect(view.verdicts).to_have_text(["undecided"])
    assert len(agent.requests) == 2
    view.take_time_to_read()
    view.button("Approve and send").click()
    expect(view.summary).to_contain_text("1 executed")
    expect(view.chips).to_have_text(["executed"])
    expect(view.page.locator(".chip-result")).to_contain_text("Approved by ann")


def test_a_reviewer_records_whether_a_call_ran_and_closing_asks_first(stalled, ann, review):
    thread, agent = stalled("unknown")
    view = review(ann, thread)
    panel(view).get_by_text("Record whether it ran").click()
    expect(panel(view).get_by_label("What did you check?")).to_be_focused()
    view.page.keyboard.type("The deploy log has no c\n")
    view.button("It did not run").click()
    expect(panel(view).locator(".troubled .badge")).to_have_text([RAN, NOT_RUN, NOT_RUN])
    expect(panel(view)).not_to_contain_text("record below")
    expect(view.page.locator("#call-3")).to_contain_text("ann checked, and found that it did not run: The deploy log")

    panel(view).get_by_text("Close the batch…").dblclick()
    view.button("No, go back").click()
    assert thread.status == "blocked"
    panel(view).get_by_text("Close the batch…").click()
    view.button("Yes, close the batch").click()
    expect(panel(view)).to_have_count(0)
    expect(view.page.locator("#timeline")).to_contain_text("ann closed the batch")
    assert (thread.needs_attention, len(agent.requests)) == (False, 2)


def test_giving_up_sends_nothing_and_the_timeline_says_who_did(stalled, ann, bob, review):
    thread, agent = stalled("held")
    view = review(ann, thread)
    view.page.get_by_text("Give up this thread…").click()
    view.page.get_by_label("Why?").fill("Done by hand")
    # A colleague's act redraws the page, which must keep what was typed.
    bob.ok("PUT", f"batches/{thread.batch['id']}/assignee/", {"user": "bob"})
    expect(view.page.locator("#assignee")).to_contain_text("bob is on this")
    view.button("Yes, give up this thread").click()
    expect(view.page.locator("#timeline")).to_contain_text(re.compile("ann gave up the thread.*Done by hand"))
    assert (thread.status, thread.needs_attention, len(agent.requests)) == ("idle", False, 3)


def test_a_waiting_thread_is_given_up_from_the_menu(ask, agent, ann, review):
    view = review(ann, ask("a b"))
    view.page.locator("#thread-menu > summary").click()
    view.page.get_by_text("Give up this thread…").click()
    view.button("Yes, give up this thread").click()
    expect(view.chips).to_have_text(["cancelled"] * 2)
    assert len(agent.requests) == 1


def test_a_requester_is_told_what_happened_and_offered_nothing(root, app, scripted, review):
    thread = app.start(root.register(scripted(asking_for("a"), [STARTED]).url))
    thread.seen_by(root).submit("approve")
    view = review(app, thread)
    expect(panel(view)).to_contain_text("A reviewer of this agent can deal with this")
    expect(view.page.locator("#trouble form, .confirm")).to_have_count(0)


def test_a_call_that_is_not_sent_is_not_running_and_can_be_stopped(play, ann, review):
    thread, agent = play(asking_for("a"))
    thread.rested()
    agent.stop()
    view = review(ann, thread)
    view.button("Approve and send").click()
    expect(view.page.locator("#working")).to_contain_text("cannot be reached yet")
    expect(view.chips).to_have_text(["waiting"])
    expect(view.page.locator(".chip")).to_contain_text("Not sent to the agent yet")
    view.button("Stop").click()
    expect(panel(view)).to_contain_text("ann stopped them before they left the console")
    expect(view.chips).to_have_text(["not run"])


def test_a_reply_can_be_stopped_by_whoever_asked(root, app, scripted, review):
    thread = app.start(root.register(scripted([STARTED, *says("Thinking"), threading.Event()]).url))
    view = review(app, thread)
    expect(view.page.locator(".message").last).to_contain_text("Thinking")
    view.button("Stop").click()
    expect(view.page.locator("#timeline")).to_contain_text("app stopped the agent's reply")
    assert (thread.status, thread.needs_attention) == ("idle", False)


def test_a_first_message_that_was_not_delivered_is_sent_again(play, ann, review):
    thread, agent = play(Plain(401), [STARTED, *says("Hello."), FINISHED])
    thread.rested()
    view = review(ann, thread)
    view.button("Send the message again").click()
    expect(view.page.locator(".message")).to_contain_text(["go", "Hello."])
    expect(panel(view)).to_have_count(0)
    assert [each["content"] for each in agent.requests[1]["messages"]] == ["go"]


def test_a_close_that_was_stopped_is_not_blamed_on_the_agent_and_is_offered_again(stalled, ann, review):
    thread, agent = stalled("reissued")
    agent.stop()
    ann.ok("POST", f"batches/{thread.batch['id']}/close/", {})
    ann.ok("POST", f"threads/{thread.id}/stop/")
    view = review(ann, thread)
    expect(panel(view)).to_contain_text("ann stopped it before it left the console")
    expect(panel(view).locator(".button:visible")).to_have_text(["Close the batch…"])


def test_next_reaches_a_stuck_batch_that_is_assigned_to_the_reviewer(stalled, ann, sign_in):
    thread, _ = stalled("undelivered")
    ann.ok("PUT", f"batches/{thread.batch['id']}/assignee/", {"user": "ann"})
    page = sign_in(ann)
    page.goto(f"/next/?agent={thread.now()['agent']}")
    expect(page).to_have_url(re.compile(thread.id))


def test_calls_that_begin_with_the_same_long_text_can_be_told_apart(play, ann, review):
    arguments = [json.dumps({"why": "the framework contract " * 9, "account": each}) for each in "ab"]
    calls = [event for each, text in zip("ab", arguments, strict=True) for event in proposes(each, arguments=text)]
    thread, _ = play([STARTED, *calls, paused(approval("a"), approval("b"))], [STARTED])
    thread.submit("approve", "approve")
    expect(panel(review(ann, thread)).locator(".arguments")).to_contain_text(["account: a", "account: b"])


def test_a_closed_batch_says_so_and_its_doubt_is_not_dismissed_in_one_click(stalled, ann, review):
    thread, _ = stalled("spent")
    thread.close()
    view = review(ann, thread)
    expect(panel(view).locator("h2")).to_have_text("The batch was closed")
    expect(panel(view).locator(".primary:visible")).to_have_count(0)
    panel(view).get_by_text("Mark as seen…").click()
    view.button("Yes, mark as seen").click()
    expect(panel(view)).to_have_count(0)
