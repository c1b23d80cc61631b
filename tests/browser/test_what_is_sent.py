"""A card says what will be sent and where, and the audit page says what came of it."""

from playwright.sync_api import expect

from tests.api.test_unknown_agents import asks_twice
from tests.support.streams import asking_for, executing


def test_items_about_one_call_say_that_a_no_to_one_is_a_no_to_all(play, ann, review):
    thread, _ = play(asks_twice())
    thread.rested()
    view = review(ann, thread)
    expect(view.card(1)).to_contain_text("Item 2 is about this same call. A no to one of them is sent as a no to all.")
    expect(view.card(2)).to_contain_text("Item 1 is about this same call.")


def test_an_open_batch_says_that_the_agents_address_has_changed(ask, root, ann, review):
    thread = ask("a")
    view = review(ann, thread)
    expect(view.page.locator("#review")).not_to_contain_text("address")
    root.ok("PATCH", f"agents/{ask.slug}/", {"url": "http://127.0.0.1:9/"})
    view.button("Approve and send").click()
    expect(view.page.locator("#review")).to_contain_text("The agent's address was changed after it asked.")
    assert thread.status == "waiting"


def test_the_audit_page_has_one_row_for_each_call_with_who_decided_and_whether_it_ran(play, ann, sign_in):
    thread, _ = play(asking_for("a", "b", "c"), executing("a"))
    thread.seen_by(ann).submit("approve", "approve", {"action": "reject", "reason": "Too much"})
    page = sign_in(ann, f"/audit/?thread={thread.id}")
    page.get_by_role("link", name="Calls: who decided").click()
    rows = page.locator(".calls tbody tr")
    expect(rows.locator("td:nth-child(2) p:first-child")).to_have_text(["Rejected by ann", *["Approved by ann"] * 2])
    expect(rows.locator(".badge")).to_have_text(["rejected", "unconfirmed", "executed"])
