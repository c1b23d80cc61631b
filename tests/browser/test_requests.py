"""A program's request, as reviewers meet it."""

import pytest
from playwright.sync_api import expect

from tests.support.requests import Program, calls_for


@pytest.fixture
def program(console):
    with Program(console) as program:
        yield program


def test_a_request_is_decided_followed_live_and_taken_back(program, ann, review, sign_in):
    request = program.ask(calls=calls_for("a", "b", before={"target": "old"}), message="Tonight", job="night-412")
    page = review(ann, request)
    expect(page.card(1)).to_contain_text("What this would change")
    expect(page.page.locator("#composer")).to_have_count(0)
    for number in (1, 2):
        page.button("Approve", number).click()
    page.submit.click()
    head = page.page.locator("#thread-head .badge")
    expect(head).to_have_text(["approved"])

    request.permit(0)
    request.receipt(0)
    expect(page.chips).to_have_text(["executed", "waiting"])
    page.button("Take back what has not begun").click()
    expect(head).to_have_text(["executed", "not run"])
    expect(page.page.locator("#timeline")).to_contain_text("took back the approvals")

    history = sign_in(ann, f"/?view=history&agent={program.slug}&q=night-412")
    expect(history.locator(".row-state .badge")).to_have_text(["executed", "not run"])


def test_each_warning_names_its_own_call(program, ann, review):
    request = program.ask("begun", "unused")
    program.decide("approve", "approve")
    request.permit(0)
    program.change(permit_seconds=1)
    program.console.shell(f"Request.objects.filter(thread='{request.id}').update(lapses_at=now())")
    request.thread.rested()
    trouble = review(ann, request).page.locator("#trouble")
    expect(trouble).to_contain_text("deploy (call 1) was approved and got its permit")
    expect(trouble).to_contain_text("deploy (call 2) was approved, but did not run")


def test_the_form_asks_for_the_kind_and_then_shows_the_lines_to_copy(root, sign_in):
    page = sign_in(root, "/connect/")
    page.get_by_label("A program that asks for itself").check()
    expect(page.get_by_label("URL", exact=True)).to_be_hidden()
    page.get_by_label("Slug").fill("pipeline-by-form")
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#how-to-ask")).to_contain_text("export APPROVAL_CONSOLE_AGENT=pipeline-by-form")
    page.goto("/agents/pipeline-by-form/rules/")
    expect(page.get_by_label("Approve it")).to_be_visible()
    expect(page.get_by_label("Confirm it in the chat")).to_have_count(0)
