"""The pages, in front of a real Agent Framework."""

from playwright.sync_api import expect

from tests.support.browser import chromium, new_page, review, sign_in  # noqa: F401

# ruff: noqa: F811


def test_one_click_takes_a_mixed_batch_from_stalled_to_executed_rejected_executed(release, root, ann, review):
    host = release("maf-1.8.1")
    ran, thread = host.watch(), root.start(root.register(f"{host.url}/"), "deploy a b c")
    thread.rested()
    view = review(ann, thread)
    view.press("aras")
    expect(view.page.locator("#stall")).to_contain_text("Reject the whole batch")
    expect(view.page.locator("#warnings")).to_contain_text("recovery: automatic")
    assert ran() == []

    view.button("Ask the agent again").click()
    expect(view.chips).to_have_text(["executed", "rejected", "executed"])
    expect(view.page.locator(".warning")).to_have_count(0)
    view.page.reload()
    expect(view.chips).to_have_text(["executed", "rejected", "executed"])
    assert ran() == ["a", "c"]


def test_a_batch_that_a_restarted_host_forgot_is_asked_for_again_and_decided_afresh(release, root, ann, review):
    host = release("maf-1.8.1")
    thread = root.start(root.register(f"{host.url}/"), "deploy a")
    thread.rested()
    host.restart()
    ran, view = host.watch(), review(ann, thread)
    expect(view.card(1).locator(".deadline")).to_have_text("23 h left")
    view.press("as")
    expect(view.page.locator("#warnings")).to_contain_text("forgotten this pause")
    expect(view.chips).to_have_text(["not run"])
    view.button("Ask the agent again").click()
    expect(view.verdicts).to_have_text(["undecided"])
    assert ran() == []
