"""A real Chromium. Import the fixtures into a conftest: `from tests.support.browser import chromium, ...`."""

import contextlib
import os
import shutil
import time
import warnings
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from .server import PASSWORD
from .waiting import eventually

# The headless shell is first because it opens a page with a sixth of the processor time.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_PATIENCE_MS = 60_000
_READING_MS = 900  # a little more than the page takes a reviewer to need
_sessions = {}

CHORDS = {
    "take": "Control+Shift+1",
    "withdraw": "Control+Shift+2",
    "cancel": "Control+Shift+3",
    "reject-remaining": "Control+Shift+4",
    "approve-remaining": "Control+Shift+5",
    "edit": "Control+Shift+6",
    "approve": "Control+Shift+7",
    "reason": "Control+Shift+8",
    "reject": "Control+Shift+9",
    "submit": "Control+Shift+Enter",
    "save": "Control+Enter",
}


@pytest.fixture(scope="module")
def chromium():
    """For one module only: while Playwright runs, its event loop stops other tests from starting theirs."""
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        message = "BROWSER TESTS DID NOT RUN: there is no Chromium on PATH. Install it (apt install chromium)."
        if os.environ.get("CI"):
            pytest.fail(message)
        warnings.warn(message, stacklevel=1)
        pytest.skip(message)
    expect.set_options(timeout=_PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=["--disable-gpu"]) as browser,
    ):
        yield browser


@pytest.fixture
def new_page(chromium):
    """Opens pages, each in a profile of its own. A script error or a refusal by the CSP fails the test."""
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(f"{message.location['url']}: {message.text}")

    with contextlib.ExitStack() as stack:

        def open_page(url, **options):
            context = stack.enter_context(chromium.new_context(base_url=url, reduced_motion="reduce", **options))
            context.set_default_timeout(_PATIENCE_MS)
            context.on("weberror", lambda error: faults.append(error.error.stack or error.error.message))
            context.on("console", note)
            return context.new_page()

        yield open_page
    assert not faults, "\n".join(faults)


@pytest.fixture
def sign_in(console, new_page):
    """`sign_in(client, path)` is a page on which that client's user is signed in. Options go to the browser context.

    A user's tests share one session, unless they ask for a `fresh` one, which they may end.
    """

    def signed_in(client, path="/", *, on=console, fresh=False, **options):
        key = (on.url, client.name)
        session = None if fresh else _sessions.get(key)
        page = new_page(on.url, storage_state=session, **options)
        page.goto(path if session else f"/login/?{urlencode({'next': path})}")  # the API answers 401, with no redirect
        if "/login/" in page.url:
            if key not in _sessions:
                on.set_password(client.name)
            page.get_by_label("Username").fill(client.name)
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url(path)
            _sessions[key] = _sessions.get(key) if fresh else page.context.storage_state()
        return page

    return signed_in


@pytest.fixture
def review(sign_in):
    """`review(client, thread)` is that thread's page.

    An agent gets a moment to pause first, because a batch that arrives on an open page takes no vote at once.
    """

    def open_thread(client, thread, **options):
        give_up_at = time.monotonic() + 3
        while thread.now()["status"] == "running" and time.monotonic() < give_up_at:
            time.sleep(0.05)
        return ThreadPage(sign_in(client, f"/threads/{thread.id}/", **options))

    return open_thread


def approvals(agent):
    return [[entry["payload"]["approved"] for entry in each["resume"]] for each in agent.requests if "resume" in each]


def hold(page, pattern):
    """Keep matching requests back until the function that this returns lets them go on, or loses them."""
    held, released = [], []
    page.route(pattern, lambda route: route.continue_() if released else held.append(route))

    def release(*, lose=False):
        eventually(lambda: page.title() and held, "a request to hold")
        released.append(True)
        for route in held:
            (route.abort if lose else route.continue_)()

    return release


class ThreadPage:
    def __init__(self, page):
        self.page = page
        self.cards, self.chips = page.locator(".card"), page.locator(".chip summary > .badge")
        self.verdicts = page.locator(".verdict .badge")
        self.summary, self.notice = page.locator("#summary"), page.locator("#notice")
        self.submit = self.button("Submit")
        self.unsaved = page.locator(".card[data-unsaved] .unsaved")
        self.acts = []  # the address of each request that could change something
        page.on("request", self._note)
        self._pass_time = page.wait_for_timeout

    def _note(self, request):
        if request.method == "POST" and not request.url.endswith(("/updates/", "/draft/")):
            self.acts.append(request.url)

    def card(self, number):
        return self.cards.nth(number - 1)

    def button(self, name, number=None):
        return (self.card(number) if number else self.page).get_by_role("button", name=name, exact=True)

    def choose_from_menu(self, name, number):
        self.card(number).locator(".menu > summary").click()
        self.button(name, number).click()

    def press(self, keys):
        """As fast as the browser takes them."""
        self.page.keyboard.type(keys)

    def chords(self, names):
        """Press the chords that have these names, as fast as the browser takes them."""
        for name in names.split():
            self.page.keyboard.press(CHORDS[name])

    def chord_on_redraw(self, name, *, when):
        """Press a chord in the very moment of the first redraw after which the JavaScript expression is true."""
        key = CHORDS[name].removeprefix("Control+Shift+")
        self.page.evaluate(f"""() => thread.addEventListener("redrawn", function press() {{
            if (!({when})) return;
            thread.removeEventListener("redrawn", press);
            const chord = {{key: "{key}", code: "Digit{key}", ctrlKey: true, shiftKey: true, bubbles: true}};
            document.body.dispatchEvent(new KeyboardEvent("keydown", chord));
        }})""")

    def reject_with(self, reason):
        self.chords("reason")
        self.press(reason)
        self.chords("save")

    def stop_clock(self):
        """From now on, keys follow one another with no gap, however busy the machine is. Live updates stop too."""
        self.page.clock.install(time=0)
        self.page.clock.pause_at(3600)
        self._pass_time = self.page.clock.run_for

    def take_time_to_read(self):
        self._pass_time(_READING_MS)
