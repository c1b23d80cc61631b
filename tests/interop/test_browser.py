"""The pages, in front of a real Agent Framework."""

from playwright.sync_api import expect

from tests.support.browser import chromium, new_page, review, sign_in  # noqa: F401

# ruff: noqa: F811

STILL_TO_RUN = "Has not run, as far as the agent says"


def test_one_click_takes_a_mixed_batch_from_stalled_to_executed_rejected_executed(release, root, ann, review):
    host = release("maf-1.8.1")
    ran, thread = host.watch(), root.start(root.register(f"{host.url}/"), "deploy a b c")
    thread.rested()
    view = review(ann, thread)
    view.chords("approve reject approve submit")
    expect(view.page.locator(".troubled .badge")).to_have_text([STILL_TO_RUN, "Did not run", STILL_TO_RUN])
    expect(view.page.locator("#technical")).to_contain_text("recovery: automatic")
    assert ran() == []

    view.take_time_to_read()
    view.button("Ask again for what was approved").click()
    expect(view.chips).to_have_text(["executed", "rejected", "executed"])
    expect(view.page.locator("#trouble")).to_have_count(0)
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
    view.chords("approve")
    expect(view.page.locator("#trouble")).to_contain_text("has forgotten what it asked")
    expect(view.chips).to_have_text(["not run"])
    view.take_time_to_read()
    view.button("Ask the agent again").click()
    expect(view.verdicts).to_have_text(["undecided"])
    assert ran() == []
    view.take_time_to_read()
    view.button("Approve and send").click()
    expect(view.chips).to_have_text(["executed"])
    assert ran() == ["a"]


def test_a_thread_that_any_answer_would_rerun_can_only_be_given_up(trial, ann, review):
    thread = trial("langgraph-0.0.47/per-call", "boom")
    thread.submit("approve")
    thread.say("Try something else.")
    view = review(ann, thread)
    expect(view.page.locator("#trouble summary.button")).to_have_text(["Give up this thread…"])
    view.page.get_by_text("Give up this thread…").click()
    view.button("Yes, give up this thread").click()
    expect(view.page.locator("#trouble")).to_have_count(0)
    assert (thread.status, thread.needs_attention, thread.ran()) == ("idle", False, ["boom"])


def test_with_nothing_but_its_url_a_mixed_batch_takes_one_submit_and_reads_as_one_decision(release, root, ann, review):
    host = release("maf-1.8.1")
    ran, thread = host.watch(), root.start(root.register_with_defaults(f"{host.url}/"), "deploy a b c")
    thread.rested()
    view = review(ann, thread)
    view.chords("approve reject approve submit")
    expect(view.chips).to_have_text(["executed", "rejected", "executed"])
    assert (thread.status, thread.needs_attention, ran()) == ("idle", False, ["a", "c"])
    view.page.reload()
    shown = view.page.locator("#timeline").inner_text()
    assert (shown.count("submitted"), "console" in shown.lower(), "protocol" in shown) == (1, False, False)
    view.page.get_by_text("Technical details").click()
    expect(view.page.get_by_text("These tool calls did not run")).to_be_visible()
