"""Evidence, a team's controls, and a new admin's first steps."""

import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.server import Console
from tests.support.streams import FINISHED, STARTED, asking_for, reports, run_error, says


def test_after_a_failed_run_the_result_has_its_evidence_and_the_conversation_goes_on(play, ann, review):
    thread, agent = play(asking_for("a"), [STARTED, reports("a"), run_error()], [STARTED, *says("Done."), FINISHED])
    thread.submit("approve")
    view = review(ann, thread)
    page = view.page
    view.button("Continue the conversation").click()
    expect(page.locator(".message").last).to_contain_text("Done.")
    assert "resume" not in agent.requests[2]

    page.get_by_text("Evidence", exact=True).click()
    expect(page.locator(".evidence")).to_contain_text(
        re.compile("Approved by root.*decision was sent.*reported a result", re.DOTALL)
    )
    page.locator(".evidence li", has_text="reported a result").get_by_role("link").click()
    expect(page.locator(".events")).to_contain_text("TOOL_CALL_RESULT")
    page.get_by_role("link", name="All of run 2").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the events").click()
    events = [json.loads(json.loads(line)["data"]) for line in download.value.path().read_text().splitlines()]
    assert [event["type"] for event in events] == ["RUN_STARTED", "TOOL_CALL_RESULT", "RUN_ERROR"]


@pytest.mark.parametrize("length", [2000, 10_000])  # one is stored compressed, and the other in pieces
def test_a_long_event_is_shown_and_downloaded_whole(play, ann, review, length):
    text = "é" + os.urandom(length // 2).hex()
    thread, _ = play([STARTED, {"type": "CUSTOM", "name": "long", "value": text}, FINISHED])
    page = review(ann, thread).page
    page.get_by_text("What was sent and received").click()
    page.get_by_role("link", name="Run 1").click()
    expect(page.locator(".events")).to_contain_text(text[1:])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the events").click()
    events = [json.loads(json.loads(line)["data"]) for line in download.value.path().read_text().splitlines()]
    assert [event.get("value") for event in events] == [None, text, None]


def test_a_card_says_what_two_person_approval_still_needs(ask, root, ann, bob, review):
    thread = ask("a b", required_approvals=2, allow_self_approval=False)
    asker, hers = review(root, thread), review(ann, thread)
    expect(asker.page.locator("#review")).to_contain_text("someone else must approve it")
    expect(asker.button("Approve", 1)).to_be_disabled()
    hers.button("Approve", 1).click()
    expect(hers.card(1)).to_contain_text("Needs 1 more approval")
    thread.seen_by(bob).vote(0, "approve", edited_arguments={"target": "b"})
    expect(hers.card(1)).to_contain_text("The votes differ")
    hers.button("Approve this edit").click()
    expect(hers.summary).to_have_text("1 approve (1 edited), 1 undecided")

    expect(hers.button("Clear bob's vote")).to_have_count(0)
    asker.button("Clear bob's vote").click()
    expect(hers.card(1)).to_contain_text("Needs 1 more approval of the same edit")
    asker.page.get_by_role("link", name="Audit trail").click()
    expect(asker.page.locator(".trail > li").first).to_contain_text("item.vote_cleared")


def test_a_deadline_counts_down_and_then_cancels(play, ann, review):
    soon = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    thread, _ = play(asking_for("a", expiresAt=soon))
    countdown = review(ann, thread, timezone_id="Asia/Tokyo").card(1).locator(".deadline time")
    expect(countdown).to_have_text(re.compile(r"[34]:\d\d left"))
    expect(countdown).not_to_have_text(countdown.text_content())
    expect(countdown).to_have_attribute("title", re.compile(r"GMT\+9"))

    thread, _ = play(asking_for("a"), [STARTED, FINISHED], deadline_seconds=1)
    expect(review(ann, thread).chips).to_have_text(["expired"])


def test_a_new_admin_connects_an_agent_and_starts_a_thread_from_the_empty_inbox(tmp_path, agent, sign_in):
    with Console(tmp_path) as empty:
        page = sign_in(empty.admin, on=empty)
        page.get_by_role("link", name="Connect an agent").click()
        page.get_by_label("Slug").fill("deployer")
        page.get_by_label("URL").fill("localhost")
        page.get_by_label("Secret headers").fill("Authorization: Bearer hush")
        page.get_by_role("button", name="Connect").click()
        expect(page.get_by_label("URL")).to_have_accessible_description(re.compile("whole address"))
        assert "hush" not in page.content()
        page.get_by_label("URL").fill(agent.url)
        page.get_by_label("Secret headers").fill("Authorization: Bearer hush")
        page.get_by_role("button", name="Connect").click()
        page.get_by_role("link", name="Start a thread").click()
        page.get_by_label("Message").fill("api")
        page.get_by_role("button", name="Start the thread").click()
        expect(page.locator(".card")).to_contain_text("deploy")
        assert agent.headers[0]["authorization"] == "Bearer hush"
        page.close()


def test_an_invalid_field_in_a_folded_section_opens_it_and_a_saved_agent_is_not_called_connected(root, sign_in):
    page = sign_in(root, "/connect/")
    page.get_by_label("Slug").fill("never-contacted")
    page.get_by_label("URL", exact=True).fill("http://127.0.0.1:9/")
    section, deadline = page.get_by_text("Who decides, and by when"), page.get_by_label("Deadline, in seconds")
    section.click()
    deadline.fill("-1")
    section.click()
    page.get_by_role("button", name="Connect").click()
    expect(deadline).to_be_focused()
    deadline.fill("")
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_text("has not contacted it yet")).to_be_visible()


def test_an_admin_erases_a_thread_on_its_page_and_a_colleagues_page_follows(root, ann, ask, review):
    thread = ask("confidential")
    thread.submit("approve")
    admin, colleague = review(root, thread), review(ann, thread)
    expect(colleague.page.get_by_text("Erase this thread")).to_have_count(0)
    admin.page.get_by_text("Erase this thread…").click()
    admin.button("Yes, erase this thread").click()
    for each in (admin, colleague):
        expect(each.page.get_by_text("This thread's content was erased")).to_be_visible()
        expect(each.chips).to_have_text(["executed"])
        assert "confidential" not in each.page.content()
