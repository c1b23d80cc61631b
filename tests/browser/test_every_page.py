"""Every page, full of markup and awkward content. With SCREENSHOTS=FOLDER, each is also saved there to be looked at."""

import json
import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.axe import serious_faults
from tests.support.agent import Plain, ScriptedAgent
from tests.support.requests import Program
from tests.support.streams import EDITABLE, STARTED, approval, paused, proposes, question, reports, run_error, says

MARKUP = "\"'></textarea></title><img class=injected src=/injected><script>injected=1</script>{{7*7}}"
ODD = f"{MARKUP} \0\ud800\u202e"
UNBROKEN = "customer_subscription_" * 9
ARGUMENTS = (
    '{"amount": 1, "amount": 9007199254740993123, "rate": 0.12345678901234567890123, "to": "acct\\u202e42\\u200b", '
    + json.dumps(
        {
            ODD: ODD,
            "note": MARKUP,
            "link": f"https://example.invalid/{UNBROKEN}",
            "script": "\n".join(f"DELETE FROM orders_{number} WHERE paid IS NULL;" for number in range(40)),
            "customer": {"name": "محمد علي", "tags": ["vip", 7, None], "address": {"city": "Oslo", "lines": []}},
            "steps": [{"description": MARKUP, "status": "enabled"}, {"description": "Notify", "status": "disabled"}],
        }
    )[1:]
)
SCHEMA = {
    "required": [ODD],
    "properties": {
        ODD: {"type": "string", "description": ODD, "default": MARKUP},
        "pick": {"title": ODD, "enum": [ODD, "other"]},
        "menu": {"enum": [ODD, *"abcdef"]},
        "people": {"type": "array", "items": {"properties": {"age": {"type": "number"}}}, "default": [{"age": 4}]},
    },
}
ASKING = [
    STARTED,
    *says(f"{ODD}\n\n![picture](http://example.invalid/a.png) {UNBROKEN}"),
    *says(f"# Plan\n\n| Order | |\n|--|--:|\n| `{UNBROKEN}` | **12** |\n\n7. [Docs](https://example.invalid/) <img>"),
    *proposes("a", name=ODD + UNBROKEN, arguments=ARGUMENTS),
    *proposes("b", arguments=MARKUP),
    *proposes("c"),
    paused(
        approval("a", message=ODD, metadata={ODD: ODD}, responseSchema=EDITABLE, expiresAt="2999-01-01T00:00:00Z"),
        approval("b"),
        approval("c"),
        question(SCHEMA, id=ODD, message=ODD, value={ODD: [ODD]}),
    ),
]
PARTS = [{"type": "text", "text": ODD}, {"type": "image", "source": {"type": "url", "value": "/injected"}}]
VOTES = ("approve", "approve", {"action": "reject", "reason": MARKUP}, {"action": "respond", "payload": {ODD: ODD}})
RULES = [
    {"name": MARKUP[:60], "tool": "deploy", "when": "args.target == 'c'", "then": "review"},
    {
        "name": "odd",
        "tool": MARKUP,
        "when": f"args.{UNBROKEN} == {json.dumps(MARKUP)}",
        "then": "reject",
        "reason": MARKUP,
    },
]


@pytest.fixture(scope="module")
def paths(shared_console):
    root, bob = shared_console.admin, shared_console.client("bob")
    finishing = [STARTED, reports("a", json.dumps({ODD: ODD})), reports("b", PARTS), b"data: <b>\n\n", run_error(ODD)]
    with ScriptedAgent(ASKING, finishing, ASKING, Plain(403, MARKUP.encode()), ASKING) as agent:
        slug = root.register(agent.url, name=MARKUP, description=f"{MARKUP} {UNBROKEN}", rules=RULES)
        done = root.start(slug, f"{MARKUP} {UNBROKEN}")
        done.submit(*VOTES)
        stalled = root.start(slug, "Refund the pallet")
        stalled.submit(*VOTES)
        waiting = root.start(slug, f"{UNBROKEN[:100]} {MARKUP}")
        waiting.seen_by(bob).vote(0, "approve", reason=MARKUP, edited_arguments={ODD: MARKUP})
        bob.ok("PUT", f"batches/{waiting.batch['id']}/assignee/", {"user": "bob"})
        bob.ok("POST", f"batches/{waiting.batch['id']}/notes/", {"text": f"{MARKUP} {UNBROKEN}"})
        waiting.vote(1, "approve")
        waiting.vote(2, "reject", reason=MARKUP)
    program = Program(shared_console, name=MARKUP, description=MARKUP)
    calls = [{"tool": MARKUP, "arguments": {ODD: ODD, "iban": UNBROKEN}, "before": {ODD: MARKUP, "iban": "DE1"}}] * 2
    about = {"calls": calls, "message": f"{MARKUP} {UNBROKEN}", "job": MARKUP, "on_behalf_of": MARKUP}
    reported = program.ask(**about)
    program.decide("approve", {"action": "reject", "reason": MARKUP})
    reported.permit(0)
    reported.receipt(0, "failed", ODD)
    return {
        "request": f"/threads/{program.ask(**about).id}/",
        "request-done": f"/threads/{reported.id}/",
        "job": f"/?{urlencode({'agent': program.slug, 'job': MARKUP})}",
        "program": f"/agents/{program.slug}/",
        "new-agent": "/connect/",
        "inbox": f"/?agent={slug}",
        "mine": f"/?agent={slug}&view=mine",
        "attention": f"/?agent={slug}&view=attention",
        "history": f"/?agent={slug}&view=history",
        "no-match": f"/?agent={slug}&q=%3Cimg+class=injected%3E",
        "waiting": f"/threads/{waiting.id}/",
        "stalled": f"/threads/{stalled.id}/",
        "done": f"/threads/{done.id}/",
        "run": f"/threads/{done.id}/runs/2/",
        "events": f"/threads/{done.id}/events/?show=3,6,9999",
        "start": f"/start/?agent={slug}",
        "agents": "/agents/",
        "agent": f"/agents/{slug}/",
        "settings": f"/agents/{slug}/settings/",
        "rules": f"/agents/{slug}/rules/?item={waiting.batch['items'][0]['id']}",
        "insights": f"/insights/?agent={slug}",
        "audit": f"/audit/?thread={done.id}",
        "audit-calls": f"/audit/?agent={slug}&calls=true",
        "password": "/password/",
        "login": "/login/",
        "missing": "/no-such-page/",
    }


def unfold(page):
    page.evaluate("document.querySelectorAll('main details').forEach((details) => (details.open = true))")


@pytest.mark.parametrize(
    ("theme", "width"),
    [("light", 1280), ("dark", 390)] + [("dark", 1280), ("light", 390)] * ("SCREENSHOTS" in os.environ),
)
def test_every_page_keeps_text_as_text_fits_its_window_and_passes_axe(paths, console, root, sign_in, theme, width):
    page = sign_in(root, color_scheme=theme, viewport={"width": width, "height": 800})
    requests, faults = [], {}
    page.on("request", lambda request: requests.append(request.url))
    for name, path in paths.items():
        response = page.goto(path)
        assert response.status == (404 if name == "missing" else 200), name
        assert "script-src 'self';" in response.headers["content-security-policy"] + ";"
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{theme}-{width}.png", full_page=True)
        unfold(page)
        # As wide as they get, whatever other tests have left waiting.
        page.locator(".count").evaluate_all("counts => counts.forEach((count) => (count.textContent = '999+'))")
        assert page.locator(".injected").count() == 0, name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        faults[name] = serious_faults(page)
    page.keyboard.press("?")
    faults["help"] = serious_faults(page)
    assert not any(faults.values()), "\n".join(f"{name}: {each}" for name, found in faults.items() for each in found)
    assert [url for url in requests if not url.startswith(console.url) or url.endswith("/injected")] == []


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_pages_of_a_refusal_and_of_a_newcomer_pass_axe(console, sign_in, theme):
    page = sign_in(console.client("newcomer", "requester"), color_scheme=theme)
    faults = serious_faults(page)
    assert page.goto("/connect/").status == 403
    faults += serious_faults(page)
    page.goto("/password/")
    page.context.clear_cookies(name="csrftoken")
    page.locator("main form").evaluate("form => form.submit()")
    expect(page.get_by_role("heading", name="This form is out of date")).to_be_visible()
    assert faults + serious_faults(page) == []


def test_arguments_are_shown_exactly_and_nothing_in_them_is_hidden(paths, ann, sign_in):
    card = sign_in(ann, paths["waiting"]).locator(".card").first
    value = card.locator(".value").first
    expect(value.locator(".number").nth(1)).to_have_text("9007199254740993123")
    expect(value.locator(".number").nth(2)).to_have_text("0.12345678901234567890123")
    expect(value.locator("dt", has_text="amount")).to_have_text(["amount repeated"] * 2)
    expect(value).to_contain_text("acctU+202E42U+200B")
    expect(value).to_contain_text(MARKUP)
    expect(card.locator(".note")).to_contain_text(["Repeated key", "invisible or direction-changing"])
    value.get_by_text("Show all 40 lines").click()
    expect(value.get_by_text("Show less")).to_be_visible()
    card.get_by_text("Raw JSON").click()
    assert card.locator(".aside-details .code").first.text_content() == ARGUMENTS


def test_django_admin_and_the_api_reference_work_under_the_content_security_policy(paths, root, sign_in):
    page = sign_in(root, "/api/v1/docs/")
    page.get_by_text("/api/v1/batches/{id}/submit/").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
    for path in ("", "approvals/agent/", "approvals/agent/add/", "approvals/user/1/change/", "approvals/token/add/"):
        assert page.goto(f"/admin/{path}").ok
