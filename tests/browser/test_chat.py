"""What reviewers and admins see of the person in the chat."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.axe import serious_faults
from tests.gateway.chat import Chat, user
from tests.support.streams import gating, obedient

NAME = "<b>Zoë</b>"
THROUGH = f"{NAME}, through app"


@pytest.fixture
def chat(console, scripted):
    rules = [{"name": "own", "when": "args.target == 'own'", "then": "requester"}]
    return Chat(console, scripted(always=obedient).url, quote(NAME), hold_seconds=0, rules=rules)


def test_a_reviewer_sees_who_asked_what_they_confirm_and_that_they_said_no(chat, ann, review):
    chat.run("own b")
    view = review(ann, chat.thread)
    expect(view.page.locator("#thread-head")).to_contain_text(THROUGH)
    expect(view.card(1)).to_contain_text("only the person who asked")
    expect(view.card(1).locator("[value=approve]")).to_be_disabled()
    chat.run(resume=chat.answering({"approved": True}))
    expect(view.card(1).locator(".verdict")).to_contain_text(f"by {THROUGH}")
    chat.refusal(messages=[*chat.messages, user("<i>never</i> mind")])
    expect(view.page.locator(".from-client")).to_contain_text("<i>never</i> mind")
    expect(view.page.locator("#bar")).to_contain_text("read what they said in the chat")
    assert serious_faults(view.page) == []


def test_a_withdrawal_takes_the_batch_from_the_reviewer_and_is_in_the_trail(chat, app, ann, review):
    chat.run("a b")
    view = review(ann, chat.thread)
    app.ok("POST", f"threads/{chat.thread.id}/withdraw/", {})
    expect(view.chips).to_have_text(["cancelled"] * 2)
    expect(view.page.locator("#timeline")).to_contain_text(f"{THROUGH} withdrew the request")
    view.page.goto(f"/audit/?thread={chat.thread.id}&action=batch.withdrawn")
    expect(view.page.locator("main")).to_contain_text(THROUGH)


def test_the_form_proposes_what_a_chat_needs_and_rest_does_not(root, sign_in):
    page = sign_in(root, "/connect/")
    expect(page.get_by_label("When the person in the chat says no")).to_be_visible()
    page.get_by_label("Slug").fill("proposed")
    page.get_by_label("URL").fill("http://127.0.0.1:9/")
    page.get_by_role("button", name="Connect").click()
    page.wait_for_url("/agents/proposed/")
    agents = [root.get(f"agents/{slug}/") for slug in ("proposed", root.register("http://127.0.0.1:9/"))]
    assert [(each["on_client_stop"], each["recovery"]) for each in agents] == [
        ("withdraw", "automatic"),
        ("note", "manual"),
    ]


def test_the_agents_page_offers_automatic_recovery_once_it_sees_a_framework_that_needs_it(root, scripted, sign_in):
    slug = root.register(scripted(gating("a")).url)
    page = sign_in(root, f"/agents/{slug}/")
    offer = page.get_by_role("button", name="Turn on automatic recovery")
    expect(offer).to_have_count(0)
    root.start(slug).rested()
    page.reload()
    expect(page.locator(".bullets p").nth(1)).to_have_text(
        "The host forgets a pause after 24 hours, and when it restarts."
    )
    offer.click()
    expect(offer).to_have_count(0)
    assert root.get(f"agents/{slug}/")["recovery"] == "automatic"
