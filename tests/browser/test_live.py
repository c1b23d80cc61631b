"""Pages that keep themselves current."""

import re
import threading

from playwright.sync_api import expect

from tests.support.streams import FINISHED, STARTED, says
from tests.support.waiting import eventually


def test_agent_text_streams_in_and_a_message_can_follow(play, ann, review):
    more = threading.Event()
    start, first, end = says("Looking at ", "reply")
    thread, _ = play(
        [STARTED, start, first, more, first | {"delta": "the order."}, end, FINISHED],
        [STARTED, *says("Bye."), FINISHED],
    )
    page = review(ann, thread).page
    said = page.locator(".message .prose")
    expect(said).to_have_text(["go", "Looking at"])
    more.set()
    expect(said).to_have_text(["go", "Looking at the order."])
    page.get_by_label("Message to the agent").fill("Thanks")
    page.get_by_role("button", name="Send").click()
    expect(said).to_have_text(["go", "Looking at the order.", "Thanks", "Bye."])
    expect(page.get_by_label("Message to the agent")).to_have_value("")


def test_a_live_update_keeps_what_is_being_typed_and_the_caret(ask, ann, bob, review):
    thread = ask("a b", required_approvals=2)
    view = review(ann, thread)
    view.chords("edit")
    view.press("new-")
    reason = view.card(2).get_by_label("Reason")
    reason.press_sequentially("too risky")
    for _ in "risky":
        view.page.keyboard.press("ArrowLeft")
    thread.seen_by(bob).vote(0, "approve", edited_arguments={"target": "his"})
    thread.seen_by(bob).vote(1, "reject")
    expect(view.verdicts).to_have_text(["undecided", "rejected"])
    view.press("very ")
    expect(reason).to_have_value("too very risky")
    expect(view.card(1).get_by_label("target")).to_have_value("new-a")

    thread.seen_by(bob).submit("reject", "reject")
    expect(view.page.locator("#unsent .code")).to_have_text(["new-a", "too very risky"])


def test_a_lost_connection_is_shown_retried_and_caught_up(ask, ann, bob, sign_in):
    thread, page = ask("a"), sign_in(ann, "/agents/")
    sockets, network = [], {"up": True}

    def connect(socket):
        sockets.append(socket)
        if network["up"]:
            socket.connect_to_server()

    page.route_web_socket(re.compile("/ws/"), connect)
    with page.expect_response("**/updates/"):
        page.goto(f"/threads/{thread.id}/")
    network["up"] = False
    sockets[0].close()
    expect(page.locator("#connection")).to_contain_text("The connection is lost")
    thread.seen_by(bob).vote(0, "approve")
    eventually(lambda: page.title() and len(sockets) > 1, "the page to connect again")
    network["up"] = True
    sockets[1].close()
    expect(page.locator("#connection")).to_be_hidden()
    expect(page.locator("#summary")).to_have_text("1 approve")


def test_a_page_stops_updating_when_its_user_signs_out(ask, ann, review):
    thread = ask("a")
    view = review(ann, thread, fresh=True)
    other_tab = view.page.context.new_page()
    other_tab.goto("/")
    other_tab.get_by_title("Your account").click()
    other_tab.get_by_role("button", name="Sign out").click()
    other_tab.wait_for_url("/login/")
    thread.vote(0, "approve")
    expect(view.page.locator("#connection")).to_contain_text("You have been signed out")
    expect(view.summary).to_have_text("1 undecided")


def test_inbox_rows_stay_under_the_pointer_while_work_comes_and_goes(ask, ann, sign_in):
    first, second = ask("first"), ask("second x")
    page = sign_in(ann, f"/?agent={ask.slug}")
    row = page.locator(f"#row-{second.id}")
    row.hover()
    place = row.bounding_box()
    first.submit("approve")
    second.vote(0, "approve")
    ask("third")
    expect(page.locator(".row-title")).to_have_text([re.compile(each) for each in ("first", "second", "third")])
    expect(row).to_contain_text("1 of 2 decided")
    assert row.bounding_box() == place
    page.mouse.move(0, 0)
    expect(page.locator(".row-title")).to_have_text([re.compile(each) for each in ("second", "third")])


def test_the_tab_counts_what_waits_and_notifications_come_only_when_asked_for(console, root, agent, sign_in):
    owner, slug = console.client("tab-watcher", "requester"), root.register(agent.url)
    page = sign_in(owner, "/agents/")
    page.add_init_script("""window.shown = []; document.hasFocus = () => false;
        window.Notification = class {
            static permission = "granted";
            static requestPermission = async () => "granted";
            constructor(title, { body }) { shown.push(body); }
        };""")
    page.goto("/")
    page.keyboard.type("/half a wo")
    owner.start(slug, "before")
    expect(page).to_have_title("(1) Inbox · Approval Console")
    expect(page.get_by_label("Search")).to_have_value("half a wo")
    expect(page.get_by_label("Search")).to_be_focused()
    page.get_by_role("button", name="Notify me").click()
    expect(page.get_by_role("button", name="Notify me", pressed=True)).to_be_visible()
    owner.start(slug, "after")
    expect(page).to_have_title("(2) Inbox · Approval Console")
    assert page.evaluate("shown") == ["after"]


def test_filters_live_in_the_url_and_the_keys_open_a_row(ask, ann, sign_in):
    ask("apple")
    wanted = ask("banana")
    page = sign_in(ann)
    page.get_by_label("Agent", exact=True).select_option(ask.slug)
    page.wait_for_url(f"/?agent={ask.slug}")
    page.keyboard.type("/BANANA\n")
    page.wait_for_url(f"/?q=BANANA&agent={ask.slug}")
    expect(page.locator(".row-title")).to_have_text(["deploy (target: banana)"])
    page.keyboard.type("j\n")
    page.wait_for_url(f"/threads/{wanted.id}/")
    page.keyboard.type("u")
    page.wait_for_url(f"/?q=BANANA&agent={ask.slug}")
