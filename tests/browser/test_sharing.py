"""A team shares the queue, and finds things in it."""

from playwright.sync_api import expect

from tests.support.browser import approvals, hold
from tests.support.streams import STARTED, approval, asking_for, executing, paused, proposes, question


def titles(page):
    return page.locator(".row-title")


def test_one_chord_takes_a_batch_and_colleagues_pass_over_it(ask, ann, bob, review, sign_in):
    first, second = ask("a b"), ask("c d")
    his = sign_in(bob, f"/?view=mine&agent={ask.slug}")
    expect(titles(his)).to_have_text(["deploy (target: a), and 1 more", "deploy (target: c), and 1 more"])
    hers = review(ann, first)
    hers.chords("take")
    expect(hers.page.locator("#assignee")).to_have_text("You are on this")
    expect(titles(his)).to_contain_text(["target: c"])
    expect(titles(his)).to_have_count(1)
    his.get_by_role("link", name="Start reviewing").click()
    his.wait_for_url(f"/threads/{second.id}/")

    hers.page.locator("#team summary", has_text="Assign").click()
    hers.button("bob").click()
    expect(hers.page.locator("#assignee")).to_have_text("bob is on this")
    his.goto(f"/?agent={ask.slug}")
    expect(his.locator(".row-assignee")).to_have_text(["You are on this"])


def test_a_batch_needs_others_once_its_assignee_has_voted(ask, ann, bob, sign_in):
    thread = ask("a", required_approvals=2)
    ann.ok("PUT", f"batches/{thread.batch['id']}/assignee/", {"user": "ann"})
    his = sign_in(bob, f"/?view=mine&agent={ask.slug}")
    expect(titles(his)).to_have_count(0)
    thread.seen_by(ann).vote(0, "approve")
    expect(titles(his)).to_have_text(["deploy (target: a)"])


def test_a_note_appears_live_to_reviewers_and_never_to_the_requester(root, agent, ann, bob, app, review):
    thread = app.start(root.register(agent.url), "a b")
    thread.rested()
    hers, his, askers = (review(each, thread) for each in (ann, bob, app))
    hers.page.get_by_text("Add a note").click()
    hers.page.get_by_label("Note", exact=True).fill("Wait for <b>finance</b>")
    hers.button("Save the note").dblclick()
    expect(his.page.locator(".batch-note")).to_contain_text(["Wait for <b>finance</b>"])
    thread.seen_by(bob).submit("approve", "approve")
    expect(his.page.locator("#timeline .batch-note")).to_have_count(1)
    expect(askers.chips).to_have_text(["executed"] * 2)
    assert "finance" not in askers.page.content() + str(agent.requests)


def test_a_batch_of_one_is_sent_by_the_vote_that_decides_it(ask, agent, ann, bob, review):
    thread = ask("a", required_approvals=2)
    hers, his = review(ann, thread), review(bob, thread)
    expect(hers.page.locator("#bar button")).to_have_count(0)
    hers.button("Approve").click()
    expect(his.card(1)).to_contain_text("Needs 1 more approval")
    # A page that was drawn during her vote can show it under the old version, and then be surprised once more.
    expect(his.page.locator("#thread")).to_have_attribute("data-version", str(thread.batch["version"]))
    his.take_time_to_read()
    his.button("Approve and send").dblclick()
    expect(his.chips).to_have_text(["executed"])
    expect(his.notice).to_be_hidden()
    assert approvals(agent) == [[True]]


def test_an_approval_that_a_colleagues_no_has_overtaken_sends_nothing(ask, agent, ann, bob, review):
    thread = ask("a")
    view = review(ann, thread)
    release = hold(view.page, "**/vote/*")
    view.button("Approve and send").click()
    thread.seen_by(bob).vote(0, "reject")
    release()
    expect(view.card(1)).to_have_attribute("data-mine", "approve")
    assert (thread.status, approvals(agent)) == ("waiting", [])


def test_rows_preview_arguments_and_search_finds_questions_and_paths(root, scripted, ann, sign_in):
    path = [STARTED, *proposes("a", arguments=r'{"path": "C:\\Users\\ann"}'), paused(approval("a"))]
    slug = root.register(scripted(path, [STARTED, paused(question(message="Refund order 48213?"))]).url)
    for title in ("first", "second"):
        root.start(slug, title).rested()
    page = sign_in(ann, f"/?agent={slug}")
    expect(page.locator(".row-preview")).to_have_text([r"path: C:\Users\ann", "Refund order 48213?"])
    for query, title in ((r"C:\Users\ann", r"deploy (path: C:\Users\ann)"), ("48213", "Refund order 48213?")):
        page.get_by_role("searchbox").fill(query)
        page.keyboard.press("Enter")
        expect(titles(page)).to_have_text([title])


def test_filters_keep_the_focus_and_match_the_list_after_back(root, agent, ann, sign_in):
    one, two = (root.register(agent.url) for _ in range(2))
    root.start(one, "first").rested()
    root.start(two, "second").rested()
    page = sign_in(ann)
    chosen = page.get_by_label("Agent", exact=True)
    chosen.focus()
    for slug, title in ((one, "first"), (two, "second")):
        chosen.select_option(slug)
        expect(titles(page)).to_have_text([f"deploy (target: {title})"])
    expect(chosen).to_be_focused()
    titles(page).click()
    expect(page.locator(".card")).to_be_visible()
    for slug, title in ((two, "second"), (one, "first")):
        page.go_back()
        expect(titles(page)).to_have_text([f"deploy (target: {title})"])
        expect(chosen).to_have_value(slug)


def test_history_offers_every_tool_and_not_only_those_on_the_page(root, scripted, ann, sign_in):
    ungated = [STARTED, *proposes("a", name="look_up"), *executing("a")[1:]]
    slug = root.register(scripted(ungated, asking_for("a")).url)
    for _ in range(2):
        root.start(slug).rested()
    page = sign_in(ann, f"/?view=history&agent={slug}&q=nothing-has-this")
    expect(page.locator("#by-tool option")).to_have_text(["All tools", "deploy", "look_up"])


def test_an_open_inbox_follows_its_users_rights(ask, root, console, sign_in):
    ask("a")
    page = sign_in(console.client("carol"), f"/?agent={ask.slug}")
    expect(titles(page)).to_have_text(["deploy (target: a)"])
    titles(page).hover()
    root.ok("PATCH", f"agents/{ask.slug}/", {"reviewer_groups": ["elsewhere"]})
    expect(titles(page)).to_have_count(0)
    root.ok("PATCH", f"agents/{ask.slug}/", {"reviewer_groups": []})
    expect(titles(page)).to_have_text(["deploy (target: a)"])


def test_the_bar_points_to_a_colleagues_note_and_says_who_has_the_batch(ask, ann, bob, review):
    thread = ask("a")
    bob.ok("POST", f"batches/{thread.batch['id']}/notes/", {"text": "Do not approve"})
    bob.ok("PUT", f"batches/{thread.batch['id']}/assignee/", {"user": "bob"})
    expect(review(ann, thread).page.locator("#bar .badge:visible")).to_have_text(["read bob's note", "taken by bob"])


def test_with_many_reviewers_a_batch_is_assigned_by_name(ask, console, review):
    crowd = "[User(username=f'crowd-{number}', role='reviewer') for number in range(51)]"
    member = console.client("member", "reviewer", "crowd")
    console.shell(f"Group.objects.get(name='crowd').user_set.add(*User.objects.bulk_create({crowd}))")
    try:
        page = review(member, ask("a", reviewer_groups=["crowd"])).page
        page.locator("#team summary", has_text="Assign").click()
        page.get_by_label("Username").fill("crowd-7")
        page.get_by_role("button", name="Assign it").click()
        expect(page.locator("#assignee")).to_have_text("crowd-7 is on this")
    finally:
        console.shell("User.objects.filter(username__startswith='crowd-').update(is_active=False)")
