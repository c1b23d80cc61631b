"""How unsaved votes and drafts look. With SCREENSHOTS=FOLDER, each is also saved there to be looked at."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.test_every_page import serious_faults


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 390)])
def test_each_warning_is_in_view_fits_its_window_and_passes_axe(ask, ann, bob, review, theme, width):
    thread = ask("a b c")
    thread.seen_by(ann).vote(0, "approve", edited_arguments={"target": "staging"})
    thread.seen_by(bob).vote(2, "approve", edited_arguments={"target": "canary"})
    view = review(ann, thread, color_scheme=theme, viewport={"width": width, "height": 800})

    def check(name, warning):
        expect(warning).to_be_in_viewport()
        if folder := os.environ.get("SCREENSHOTS"):
            view.page.screenshot(path=f"{folder}/{name}-{theme}-{width}.png")
        assert view.page.evaluate("document.documentElement.scrollWidth") <= width
        assert serious_faults(view.page) == []

    view.page.route("**/vote/", lambda route: route.abort())
    view.reject_with("fraud suspected")
    expect(view.unsaved).to_be_visible()
    view.button("Dismiss").click()
    check("unsaved-vote", view.page.locator("#unsaved-votes"))
    view.card(1).get_by_text("Edit the arguments").click()
    view.button("Discard edits", 1).click()
    view.button("Go back to what you saved", 1).scroll_into_view_if_needed()
    check("draft", view.card(1).locator(".draft-note"))
