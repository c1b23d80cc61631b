"""`examples/copilotkit` in Chromium, before a real Agent Framework and before agents that play a script."""

import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.rules.support import SMALL
from tests.support.agent import Plain
from tests.support.browser import chromium, new_page  # noqa: F401
from tests.support.client import Conversation
from tests.support.process import Served
from tests.support.server import Console, clean_environment
from tests.support.shop import Shop, plan
from tests.support.streams import FINISHED, STARTED, asking_for, executing, obedient, paused, question, says
from tests.support.waiting import eventually

from .releases import ENVIRONMENTS, NO_TELEMETRY, NPM_INSTALL
from .trial import edit, reject, respond

# ruff: noqa: F811

EXAMPLE = Path(__file__).parents[2] / "examples" / "copilotkit"
WAITING = re.compile(r"Waiting for approval since \w+ \d+, \d{4}")
NOT_THROUGH = "Your message has not got through"
SETTINGS = {
    "hold_seconds": 600,
    "recovery": "automatic",
    "on_client_stop": "withdraw",
    "rules": [{"name": "own", "when": "args.target.startsWith('own')", "then": "requester"}],
}


class Example(Served):
    def __init__(self, folder, console, agent_url):
        super().__init__("chat", folder)
        self.url, self.console, self.home = f"http://127.0.0.1:{self.port}", console, ENVIRONMENTS / "copilotkit"
        self.slug, self.token = console.admin.register(agent_url, **SETTINGS), console.client("app", "requester").token

    def start(self):
        shutil.copytree(EXAMPLE, self.home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules", "build"))
        subprocess.run([*NPM_INSTALL, "--prefer-offline"], cwd=self.home, check=True)
        subprocess.run(["npm", "run", "--silent", "build"], cwd=self.home, check=True)
        gateway = {"APPROVAL_GATEWAY": f"{self.console.url}/agui/{self.slug}/", "APPROVAL_TOKEN": self.token}
        env = clean_environment() | NO_TELEMETRY | gateway | {"PORT": str(self.port)}
        self.launch(["node", "src/server.js"], lambda: httpx.get(self.url, trust_env=False), cwd=self.home, env=env)

    def set(self, **settings):
        self.console.admin.ok("PATCH", f"agents/{self.slug}/", settings)


class ChatPage:
    def __init__(self, page, example, ran=None):
        self.page, self.ran, self._admin = page, ran, example.console.admin
        self.statuses = page.locator(".chip strong")
        self.chips, self.notices, self.alert = (
            page.locator(".chip"),
            page.locator(".notices"),
            page.get_by_role("alert"),
        )
        self.box, self.said = page.get_by_test_id("copilot-chat-textarea"), page.get_by_test_id("copilot-user-message")
        page.goto("/")
        page.get_by_label("Your name").fill("Åse Lee")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("Signed in as Åse Lee")).to_be_visible()
        self._thread_id = page.request.get("/session").json()["threadId"]

    def say(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def expect_reply(self, text):
        expect(self.page.get_by_test_id("copilot-assistant-message").last).to_contain_text(text)

    def wait_for_notes(self, *texts):
        eventually(lambda: tuple(note["text"] for note in self.thread.batch["notes"]) == texts, f"the notes {texts}")

    def press_the_button(self):
        self.page.get_by_test_id("copilot-send-button").click()

    @property
    def thread(self):
        rows = eventually(lambda: self._admin.all(f"threads/?external_id={self._thread_id}"), "the thread")
        return Conversation(self._admin, rows[0]["id"])

    def assert_ends_as(self, **statuses):
        """By target, in the order of the chips. Those that say "Done" are exactly what the agent executed."""
        expect(self.statuses).to_have_text(list(statuses.values()))
        targets = [
            json.loads(text.partition(" ")[2])["target"] for text in self.page.locator(".chip code").all_inner_texts()
        ]
        assert targets == list(statuses)
        assert self.ran() == sorted(target for target, status in statuses.items() if status == "Done")
        expect(self.alert).to_have_count(0)


@pytest.fixture(scope="module")
def example(tmp_path_factory, release):
    folder = tmp_path_factory.mktemp("example")
    with Console(folder) as console, Example(folder, console, release("maf-1.8.1").url + "/") as started:
        yield started


@pytest.fixture
def chat(example, release, new_page):
    example.set(url=release("maf-1.8.1").url + "/", **SETTINGS)
    return ChatPage(new_page(example.url), example, release("maf-1.8.1").watch())


@pytest.fixture
def chat_with(example, scripted, new_page):
    """A chat with an agent that plays the replies. Returns the chat and the agent."""

    def start(*replies, always=None, **settings):
        agent = scripted(*replies, always=always)
        example.set(url=agent.url, **SETTINGS | settings)
        return ChatPage(new_page(example.url), example), agent

    return start


def heard(agent):
    """List the person's messages, as the agent last got them."""
    return [message["content"] for message in agent.requests[-1]["messages"] if message["role"] == "user"]


def fine(request):
    """A whole agent that takes every answer in silence, and says "Fine" to every message."""
    if "resume" in request:
        return executing()
    return [STARTED, *says("Fine"), FINISHED]


def test_a_mixed_batch_ends_with_one_true_chip_for_each_call_also_after_a_reload(chat):
    chat.say("deploy a b c")
    expect(chat.statuses).to_have_text([WAITING] * 3)
    assert chat.thread.now()["on_behalf_of"] == "Åse Lee"
    chat.thread.submit("approve", reject("Not on a Friday"), "approve")
    for _ in range(2):
        chat.assert_ends_as(a="Done", b="Rejected", c="Done")
        expect(chat.chips.nth(1)).to_contain_text("A reviewer rejected this.Reason: Not on a Friday")
        expect(chat.said).to_have_text(["deploy a b c"])
        chat.page.reload()


def test_a_wait_outlasts_the_hold_a_reload_and_a_crash_of_the_console(chat, example):
    example.set(hold_seconds=1)
    chat.say("deploy a")
    expect(chat.statuses).to_have_text([WAITING])
    chat.page.wait_for_timeout(4000)
    chat.page.reload()
    expect(chat.statuses).to_have_text([WAITING])
    example.console.kill()
    example.console.start()
    chat.thread.submit("approve")
    chat.assert_ends_as(a="Done")
    chat.say("deploy b")
    expect(chat.statuses).to_have_text(["Done", WAITING])
    chat.thread.submit("approve")
    chat.assert_ends_as(a="Done", b="Done")


@pytest.mark.parametrize("after_a_reload", [False, True])
def test_stop_withdraws_the_request_and_the_chat_goes_on(chat, after_a_reload):
    chat.say("deploy a b")
    expect(chat.statuses).to_have_text([WAITING] * 2)
    chat.thread.vote(0, "approve")
    if after_a_reload:
        chat.page.reload()
        expect(chat.statuses).to_have_text([WAITING] * 2)
    chat.press_the_button()
    chat.assert_ends_as(a="Cancelled", b="Cancelled")
    chat.say("deploy c")
    expect(chat.statuses).to_have_text(["Cancelled", "Cancelled", WAITING])
    chat.thread.submit("approve")
    chat.assert_ends_as(a="Cancelled", b="Cancelled", c="Done")


def test_low_risk_calls_are_confirmed_or_declined_in_the_chat(chat):
    chat.say("deploy own1 own2")
    expect(chat.statuses).to_have_text(["Waiting for you to confirm"] * 2)
    chat.page.reload()
    second_tab = chat.page.context.new_page()
    second_tab.goto("/")
    chat.page.locator(".chip", has_text="own1").get_by_role("button", name="Confirm").click()
    expect(second_tab.locator(".chip strong")).to_contain_text(["You confirmed this", "Waiting for you"])
    expect(chat.page.locator("main")).not_to_contain_text("reviewer")
    second_tab.get_by_role("button", name="Decline").click()
    chat.assert_ends_as(own1="Done", own2="Rejected")
    expect(chat.chips).to_contain_text(["You confirmed this.", "You declined this."])
    expect(chat.page.locator("main")).not_to_contain_text("reviewer")


def test_a_reviewers_rejection_takes_the_question_away(chat):
    chat.say("deploy own")
    expect(chat.statuses).to_have_text(["Waiting for you to confirm"])
    chat.thread.submit("reject")
    chat.assert_ends_as(own="Rejected")
    expect(chat.page.get_by_role("button", name="Confirm")).to_have_count(0)


def test_a_message_that_is_typed_while_waiting_withdraws_and_is_heard(chat):
    chat.say("deploy a")
    expect(chat.statuses).to_have_text([WAITING])
    expect(chat.notices).to_contain_text("Sending a message now withdraws whatever is waiting")
    chat.box.fill("deploy b")
    chat.press_the_button()
    expect(chat.statuses).to_have_text(["Cancelled", WAITING])
    expect(chat.chips.first).to_contain_text("You withdrew this.")
    chat.thread.submit("approve")
    chat.assert_ends_as(a="Cancelled", b="Done")
    expect(chat.said).to_have_text(["deploy a", "deploy b"])
    expect(chat.notices).to_have_text("")


def test_messages_while_the_agent_is_writing_are_shown_and_count_as_a_no_also_over_a_reload(chat_with):
    shop, messages = Shop(), [plan([5]), "never mind", "really"]
    shop.may_go_on.clear()
    chat, agent = chat_with(always=shop, rules=[SMALL])
    chat.say(messages[0])
    expect(chat.notices).to_contain_text("Sending a message now")
    chat.say(messages[1])
    chat.say(messages[2])
    for _ in range(2):
        expect(chat.said).to_have_text(messages)
        expect(chat.notices).to_contain_text("Your message counts as a no")
        chat.page.reload()
    shop.may_go_on.set()
    eventually(lambda: heard(agent) == messages, "the agent to get each message once")
    expect(chat.notices).to_have_text("")
    expect(chat.statuses).to_have_text(["Cancelled"])
    expect(chat.said).to_have_text(messages)
    assert shop.ran == []


def test_a_message_that_cannot_withdraw_reaches_the_reviewers_and_then_the_agent(chat_with):
    chat, agent = chat_with(asking_for("a"), always=fine, on_client_stop="note")
    chat.say("a")
    expect(chat.statuses).to_have_text([WAITING])
    expect(chat.notices).to_contain_text("It withdraws nothing")
    chat.say("never mind")
    expect(chat.statuses).to_contain_text(["The reviewers have been asked to stop"])
    expect(chat.said).to_have_text(["a", "never mind"])
    chat.wait_for_notes("never mind")
    chat.thread.submit("reject")
    chat.expect_reply("Fine")
    assert heard(agent) == ["a", "never mind"]


def test_a_message_from_a_tab_that_is_not_following_the_run_counts_too(chat_with):
    chat, _ = chat_with(asking_for("a"), always=fine)
    other = chat.page.context.new_page()
    with other.expect_response(lambda reply: "connect" in reply.url + (reply.request.post_data or "")):
        other.goto("/")
    chat.say("a")
    expect(chat.statuses).to_have_text([WAITING])
    other.get_by_test_id("copilot-chat-textarea").fill("never mind")
    other.keyboard.press("Enter")
    for page in (chat.page, other):
        expect(page.locator(".chip strong")).to_have_text(["Cancelled"])
        expect(page.get_by_test_id("copilot-user-message")).to_have_text(["a", "never mind"])


def test_a_message_counts_after_the_page_has_lost_the_runs_stream(chat_with):
    chat, _ = chat_with([STARTED, *says("Let me see"), *asking_for("a")[1:]], always=fine)
    chat.say("a")
    expect(chat.statuses).to_have_text([WAITING])
    chat.page.evaluate("window.stop()")
    chat.say("never mind")
    chat.expect_reply("Fine")
    expect(chat.statuses).to_have_text(["Cancelled"])
    expect(chat.page.get_by_text("Let me see", exact=True)).to_have_count(1)
    expect(chat.notices).to_have_text("")


def test_the_enter_that_ends_a_composition_withdraws_nothing(chat_with):
    chat, _ = chat_with(always=obedient)
    chat.say("a")
    expect(chat.statuses).to_have_text([WAITING])
    chat.box.fill("やめ")
    chat.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    chat.box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})  # Safari has ended the composition by then
    chat.thread.submit("approve")
    expect(chat.statuses).to_have_text(["Done"])
    expect(chat.box).to_have_value("やめ")
    expect(chat.said).to_have_text(["a"])


def test_a_stop_or_a_message_whose_request_fails_says_so_and_the_message_is_sent_again(chat_with):
    chat, _ = chat_with(asking_for("a"), always=fine)
    chat.say("a")
    expect(chat.statuses).to_have_text([WAITING])
    chat.page.route(re.compile("/(say|stop)$"), lambda route: route.abort())
    chat.press_the_button()
    expect(chat.alert).to_contain_text("Stop has not got through")
    chat.say("never mind")
    expect(chat.alert.first).to_contain_text(NOT_THROUGH)
    chat.page.reload()
    expect(chat.alert).to_contain_text(NOT_THROUGH)
    expect(chat.said).to_have_text(["a", "never mind"])
    chat.page.unroute_all()
    chat.expect_reply("Fine")
    expect(chat.statuses).to_have_text(["Cancelled"])
    expect(chat.alert).to_have_count(0)


def test_a_message_while_the_console_is_down_says_so_and_counts_once_it_is_back(chat_with, example):
    chat, agent = chat_with(asking_for("a"), always=fine)
    chat.say("a")
    expect(chat.statuses).to_have_text([WAITING])
    example.console.kill()
    try:
        chat.say("never mind")
        expect(chat.alert).to_contain_text(NOT_THROUGH)
        expect(chat.notices).to_contain_text("The approval service cannot be reached")
    finally:
        example.console.start()
    chat.expect_reply("Fine")
    expect(chat.statuses).to_have_text(["Cancelled"])
    expect(chat.notices).to_have_text("")
    assert heard(agent) == ["a", "never mind"]


def test_a_request_that_the_console_has_not_had_does_not_overtake_its_no(chat_with, example):
    chat, agent = chat_with(always=fine)
    example.console.kill()
    try:
        chat.say("a")
        expect(chat.notices).to_contain_text("The approval service cannot be reached")
        chat.say("never mind")
        expect(chat.alert).to_contain_text(NOT_THROUGH)
    finally:
        example.console.start()
    chat.expect_reply("Fine")
    assert (len(agent.requests), heard(agent)) == (1, ["a", "never mind"])


def test_a_stall_is_shown_and_a_message_withdraws_it(chat_with):
    chat, _ = chat_with(asking_for("a"), Plain(401), always=fine, recovery="manual")
    chat.say("a")
    chat.thread.submit("approve")
    expect(chat.notices).to_contain_text("The request is stuck")
    expect(chat.statuses).to_have_text(["Approved, but stuck"])
    chat.say("never mind")
    chat.expect_reply("Fine")
    expect(chat.statuses).to_have_text(["Cancelled"])


def test_a_message_in_a_stall_that_needs_a_reviewer_is_noted_and_can_be_sent_again(chat_with):
    chat, agent = chat_with(asking_for("a"), [STARTED], always=fine)
    chat.say("a")
    chat.thread.submit("approve")
    expect(chat.notices).to_contain_text(re.compile("The request is stuck.*It withdraws nothing"))
    chat.say("never mind")
    expect(chat.alert).to_contain_text("Your message counts as a no")
    chat.page.reload()
    expect(chat.alert).to_contain_text("Your message counts as a no")
    expect(chat.said).to_have_text(["a", "never mind"])
    chat.wait_for_notes("never mind")
    chat.thread.close()
    chat.thread.rested()
    chat.page.get_by_role("button", name="Send again").click()
    chat.expect_reply("Fine")
    expect(chat.notices).to_have_text("")
    assert heard(agent) == ["a", "never mind"]


def test_an_agent_that_is_down_and_then_its_question_are_shown(chat_with, scripted):
    chat, away = chat_with()
    away.stop()
    chat.say("go")
    expect(chat.notices).to_contain_text("The agent cannot be reached")
    answered = threading.Event()
    scripted([STARTED, paused(question())], [STARTED, answered, FINISHED], port=away.server_port)
    expect(chat.notices).to_contain_text("Which one?")
    expect(chat.notices).not_to_contain_text("cannot be reached")
    chat.thread.client.ok(*chat.thread.submission(respond("The first")))
    expect(chat.notices).not_to_contain_text("Which one?")
    answered.set()


def test_an_edit_and_a_cancels_reason_are_shown(chat_with):
    chat, _ = chat_with(always=obedient)
    chat.say("a b")
    chat.thread.submit(edit(target="staging"), {"action": "cancel", "reason": "It is a duplicate"})
    expect(chat.chips.first).to_contain_text(re.compile("staging.*Done.*They changed the details", re.DOTALL))
    expect(chat.chips.last).to_contain_text("A reviewer cancelled this.Reason: It is a duplicate")


def test_rules_and_an_expiry_are_not_worded_as_a_reviewers(chat_with, example):
    rules = [{"name": then, "when": f"args.target == '{then}'", "then": then} for then in ("approve", "reject")]
    chat, _ = chat_with(always=obedient, rules=rules)
    chat.say("approve reject")
    expect(chat.chips).to_contain_text(["This was approved automatically.", "This was rejected automatically."])
    expect(chat.notices).to_have_text("")
    chat.say("late")
    expect(chat.statuses.last).to_have_text(WAITING)
    example.console.expire(chat.thread, 0)
    expect(chat.statuses).to_have_text(["Done", "Rejected", "Nobody decided in time"])
    expect(chat.page.locator("main")).not_to_contain_text("reviewer")


def test_the_browser_neither_holds_the_token_nor_chooses_the_name(chat, example):
    chat.page.set_extra_http_headers({"X-On-Behalf-Of": "Bob"})
    chat.page.reload()
    chat.say("deploy a")
    chat.thread.submit("reject")
    chat.assert_ends_as(a="Rejected")
    assert chat.thread.now()["on_behalf_of"] == "Åse Lee"
    served = [chat.page.request.get(path) for path in ("/", "/app.js", "/session", "/api/copilotkit/info")]
    assert [(each.status, example.token in each.text()) for each in served] == [(200, False)] * 4
    assert httpx.get(f"{example.url}/api/copilotkit/info", trust_env=False).status_code == 401
