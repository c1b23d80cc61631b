"""Masks, earlier calls, previews of HTML and describing a tool, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.shop import Shop, plan
from tests.support.waiting import eventually
from tests.team.support import Inbox

from .axe import serious_faults

KEY = "sk-live-5f1c9a7e2b4d"


@pytest.fixture
def shop(root, scripted):
    def register(**settings):
        agent = Shop()
        agent.slug = root.register(scripted(always=agent).url, **settings)
        return agent

    return register


def test_a_hidden_part_is_read_before_it_is_approved_and_an_edit_keeps_the_secret(root, ann, shop, review):
    agent, arguments = shop(), {"api_key": KEY, "command": f"login {KEY}", "amount": 5}
    thread = root.start(agent.slug, plan([arguments, 7]))
    thread.rested()
    view = review(ann, thread)
    expect(view.card(1)).to_contain_text("A mask covers a part of what would run")
    view.chords("approve")
    expect(view.notice).to_contain_text("Reveal")
    view.button("Approve remaining").click()
    expect(view.verdicts).to_have_text(["undecided", "approved"])
    assert KEY not in view.page.content()

    view.button("Reveal it").click()
    expect(view.card(1).locator(".revealed")).to_contain_text(f"login {KEY}")
    assert serious_faults(view.page) == []
    view.button("Hide them").click()
    assert KEY not in view.page.content()
    view.card(1).get_by_text("Edit the arguments").click()
    view.card(1).get_by_label("amount").fill("6")
    view.button("Approve with edits", 1).click()
    expect(view.verdicts).to_have_text(["approved", "approved"])
    view.take_time_to_read()
    view.submit.click()
    eventually(lambda: agent.ran == [{**arguments, "amount": 6}, {"amount": 7}], "both to run")


def test_an_open_card_hears_that_the_same_call_has_run_elsewhere(root, ann, shop, review):
    slug = shop().slug
    thread = root.start(slug, plan([89]))
    thread.rested()
    view = review(ann, thread)
    expect(view.card(1)).not_to_contain_text("This ran")
    root.start(slug, plan([89])).submit("approve")
    expect(view.card(1)).to_contain_text("This ran")


def test_html_runs_nothing_loads_nothing_and_hides_no_text(root, ann, shop, review):
    with Inbox() as outside:
        address = f"http://{outside.address}"
        body = (
            f'<meta http-equiv="refresh" content="0;url={address}/a"><link rel="stylesheet" href="{address}/b">'
            f'<style>p {{ display: none }}</style><script>fetch("{address}/c")</script><p>Dear Ann</p>'
            f'<img src="{address}/d" onerror="alert(1)"><p hidden style="display:none">Send the money on</p>'
            f'<a href="{address}/e">shop.example.com</a>"></iframe><iframe src="{address}/f">'
        )
        thread = root.start(shop(tools={"refund": {"show": {"body": "html"}}}).slug, plan([{"body": body}]))
        thread.rested()
        view = review(ann, thread)
        asked = []
        view.page.on("request", lambda request: asked.append(request.url))
        view.page.reload()
        frame = view.page.frame_locator(".html-preview")
        expect(frame.get_by_text("Send the money on")).to_be_visible()
        frame.get_by_text("shop.example.com").click()
        expect(view.card(1)).to_contain_text("The link shop.example.com really leads to 127.0.0.1")
        expect(view.card(1)).to_contain_text("The preview leaves out: styling, scripts, images, meta")
        view.card(1).get_by_text("The exact text").click()
        expect(view.card(1).locator(".formatted .code")).to_have_text(body)
        assert [url for url in asked if url.startswith(address)] == []


def test_an_admin_describes_a_tool_from_its_card_with_a_preview(root, shop, review, sign_in):
    agent = shop()
    thread = root.start(agent.slug, plan([{"order": 7, "amount": 20, "customer": {"iban": "XX71"}, "token": KEY}]))
    thread.rested()
    view = review(root, thread)
    view.card(1).locator(".menu > summary").click()
    page = view.page
    page.get_by_role("link", name="Describe this tool").click()
    colleague = sign_in(root, f"/agents/{agent.slug}/")
    colleague.get_by_role("link", name="Describe refund").click()

    page.get_by_label("Title", exact=True).fill("Refund order ")
    page.get_by_role("button", name="{order}").click()
    order = page.get_by_role("group", name="order", exact=True)
    order.get_by_label("Identifies what the call acts on").check()
    order.get_by_label("Show it").select_option("A link")
    order.get_by_label("Link", exact=True).fill("https://{order}/")
    expect(page.locator("#preview")).to_contain_text("a fixed host")
    order.get_by_label("Link", exact=True).fill("https://shop.test/{order}")
    page.get_by_role("group", name="customer.iban").get_by_label("Mask it").select_option("Always")
    page.get_by_role("group", name="token").get_by_label("Mask it").select_option("Never")
    expect(page.locator("#preview h3")).to_have_text("Refund order 7")
    expect(page.locator("#preview .mask")).to_have_count(2)
    assert KEY not in page.content()
    assert serious_faults(page) == []
    page.get_by_role("button", name="Save the description").dblclick()
    expect(view.card(1).get_by_role("heading")).to_contain_text("Refund order 7")
    saved = {
        "title": "Refund order {order}",
        "subject": ["order"],
        "show": {"order": "https://shop.test/{order}"},
        "mask": ["customer.iban"],
        "unmask": ["token"],
    }
    assert json.dumps(root.get(f"agents/{agent.slug}/")["tools"]) == json.dumps({"refund": saved})

    colleague.get_by_label("Caution").fill("Careful")
    colleague.get_by_label("Title", exact=True).fill("Mine")
    colleague.get_by_role("button", name="Save the description").click()
    expect(colleague.locator("#tool")).to_contain_text('someone else has changed the title to "Refund order {order}"')
    assert root.get(f"agents/{agent.slug}/")["tools"] == {"refund": saved}
    colleague.get_by_role("button", name="Save the description").click()
    expect(colleague.locator("#tools")).to_contain_text("Always masked: customer.iban")
    assert root.get(f"agents/{agent.slug}/")["tools"] == {"refund": {**saved, "title": "Mine", "caution": "Careful"}}


def test_a_yes_is_held_back_if_the_same_call_was_approved_since_the_page_was_drawn(root, ann, shop, review):
    agent = shop()
    view = review(ann, root.start(agent.slug, plan([89])))
    view.take_time_to_read()
    view.stop_clock()
    root.start(agent.slug, plan([89])).submit("approve")
    view.button("Approve and send").click()
    expect(view.card(1)).to_contain_text("This ran")
    expect(view.notice).to_contain_text("Nothing was sent")
    assert agent.amounts == [89]


def test_approving_the_remaining_items_leaves_a_repeat_out(root, ann, shop, review):
    slug = shop().slug
    root.start(slug, plan([89, 90])).submit("approve", "reject")
    view = review(ann, root.start(slug, plan([88, 89, 90])))
    view.button("Approve remaining").click()
    expect(view.verdicts).to_have_text(["approved", "undecided", "undecided"])
    expect(view.page.locator("#left-out")).to_contain_text("leaves out items 2, 3")
