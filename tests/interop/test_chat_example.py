"""`examples/copilotkit` in Chromium, with its chips held against the ledger of a real Agent Framework."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_page  # noqa: F401
from tests.support.client import Conversation
from tests.support.process import Served
from tests.support.server import Console, clean_environment
from tests.support.waiting import eventually

from .releases import ENVIRONMENTS, NO_TELEMETRY, NPM_INSTALL
from .trial import reject

# ruff: noqa: F811

EXAMPLE = Path(__file__).parents[2] / "examples" / "copilotkit"
WAITING = re.compile(r"Waiting for approval since \w+ \d+, \d{4}")
SETTINGS = {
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

    def hold_for(self, seconds):
        self.console.admin.ok("PATCH", f"agents/{self.slug}/", {"hold_seconds": seconds})


class ChatPage:
    def __init__(self, page, example, ran):
        self.page, self.ran, self._admin = page, ran, example.console.admin
        self.statuses = page.locator(".chip strong")
        page.goto("/")
        page.get_by_label("Your name").fill("Åse Lee")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("Signed in as Åse Lee")).to_be_visible()
        self._thread_id = page.request.get("/session").json()["threadId"]

    def say(self, text):
        self.page.get_by_test_id("copilot-chat-textarea").fill(text)
        self.page.keyboard.press("Enter")

    def stop(self):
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
        expect(self.page.get_by_role("alert")).to_have_count(0)


@pytest.fixture(scope="module")
def example(tmp_path_factory, release):
    folder = tmp_path_factory.mktemp("example")
    with Console(folder) as console, Example(folder, console, release("maf-1.8.1").url + "/") as started:
        yield started


@pytest.fixture
def chat(example, release, new_page):
    example.hold_for(600)
    return ChatPage(new_page(example.url), example, release("maf-1.8.1").watch())


def test_a_mixed_batch_ends_with_one_true_chip_for_each_call_also_after_a_reload(chat):
    chat.say("deploy a b c")
    expect(chat.statuses).to_have_text([WAITING] * 3)
    assert chat.thread.now()["on_behalf_of"] == "Åse Lee"
    chat.thread.submit("approve", reject("Not on a Friday"), "approve")
    for _ in range(2):
        chat.assert_ends_as(a="Done", b="Rejected", c="Done")
        expect(chat.page.locator(".chip").nth(1)).to_contain_text("Reason: Not on a Friday")
        expect(chat.page.get_by_test_id("copilot-user-message")).to_have_text(["deploy a b c"])
        chat.page.reload()


def test_a_wait_outlasts_the_hold_a_reload_and_a_crash_of_the_console(chat, example):
    example.hold_for(1)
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
    chat.stop()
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
    second_tab.get_by_role("button", name="Decline").click()
    chat.assert_ends_as(own1="Done", own2="Rejected")


def test_a_reviewers_rejection_takes_the_question_away(chat):
    chat.say("deploy own")
    expect(chat.statuses).to_have_text(["Waiting for you to confirm"])
    chat.thread.submit("reject")
    chat.assert_ends_as(own="Rejected")
    expect(chat.page.get_by_role("button", name="Confirm")).to_have_count(0)


def test_a_message_that_is_typed_while_waiting_withdraws_and_is_heard(chat):
    chat.say("deploy a")
    expect(chat.statuses).to_have_text([WAITING])
    chat.say("deploy b")
    expect(chat.statuses).to_have_text(["Cancelled", WAITING])
    chat.thread.submit("approve")
    chat.assert_ends_as(a="Cancelled", b="Done")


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
