"""What a chip says beside its status."""

from playwright.sync_api import expect

from tests.guard.support import GUARDED, Grant
from tests.support.streams import FINISHED, STARTED, approval, asking_for, paused, proposes, reports


def test_the_pages_say_whose_word_a_status_rests_on(console, root, scripted, review):
    first = [STARTED, *proposes("k", name="lookup"), reports("k"), *asking_for("a")[1:]]
    agent = scripted(first, lambda _: Grant(console, agent).run("a") or [STARTED, FINISHED], reply_headers=GUARDED)
    thread = root.start(slug := root.register(agent.url))
    page = review(root, thread).page
    thread.submit("approve")
    expect(page.locator(".chip .witness")).to_have_text(["reported by the agent", "confirmed by the tool"])
    page.goto(f"{console.url}/audit/?calls=true&thread={thread.id}")
    expect(page.get_by_text("Yes, confirmed by the tool.")).to_be_visible()
    page.goto(f"{console.url}/agents/{slug}/")
    expect(page.locator("dt:text('Guarded tools') + dd code")).to_have_text(["deploy"])


def test_calls_that_wait_on_an_agent_that_asks_one_at_a_time_say_so(play, root, review):
    calls = [event for target in "abc" for event in proposes(target)]
    asks = [paused(approval(target, metadata={"ag2": {}})) for target in "ab"]
    thread, _ = play([STARTED, *calls, asks[0]], [STARTED, asks[1]])
    thread.submit("approve")
    chips = review(root, thread).page.locator(".chip")
    expect(chips).to_contain_text(["only after its remaining calls are decided", "will ask about it afterwards"])
