"""A form that is sent twice, at once or in turn, acts once and says what it did."""

import contextlib
import html

import httpx
import pytest

from .forms import Form, at_once
from .support import Browser, unique


def in_turn(*acts):
    return [act() for act in acts]


@pytest.fixture(params=[at_once, in_turn])
def double_click(request, console, site):
    """Sends a form twice, and returns the text of the page that the second post leads to."""

    def click(path, **values):
        form = Form.at(site, path)
        # A browser sends the second post with the cookies that it had before the first.
        with Browser(console, cookies=site.cookies) as first, Browser(console, cookies=site.cookies) as second:
            posts = [lambda each=each: each.post(path, data=form.values | values) for each in (first, second)]
            replies = request.param(*posts)
            assert [each.status_code for each in replies] == [302, 302]
            assert replies[0].headers["location"] == replies[1].headers["location"]
            return html.unescape(second.get(replies[1].headers["location"]).text)

    return click


def test_one_thread_is_started(double_click, root, agent):
    slug = agent().slug
    double_click("/start/", agent=slug, message="a")
    assert len(root.all(f"threads/?agent={slug}")) == 1


@pytest.mark.parametrize("seconds", [0.005, 0.02, 0.05])
def test_also_when_the_browser_hangs_up_on_the_first_post(console, site, root, agent, seconds):
    slug = agent().slug
    values = Form.at(site, "/start/").values | {"agent": slug, "message": "a"}
    with contextlib.suppress(httpx.ReadTimeout):
        site.post("/start/", data=values, timeout=httpx.Timeout(60, read=seconds))
    led_to = site.post("/start/", data=values).headers["location"]
    assert [f"/threads/{each['id']}/" for each in root.all(f"threads/?agent={slug}")] == [led_to]


def test_a_new_agent_is_saved_and_not_called_a_duplicate(double_click, agent):
    page = double_click("/connect/", slug=unique("agent"), url=agent().url)
    assert page.count("The agent is saved.") == 1


def test_django_admin_adds_and_deletes_once(double_click, staff):
    assert double_click("/admin/auth/group/add/", name=unique("group")).count("was added successfully") == 1
    page = double_click(staff.group().page.replace("change", "delete"))
    assert ("was deleted successfully" in page, "Perhaps it was deleted" in page) == (True, False)


def test_the_same_values_from_a_page_that_was_loaded_again_are_a_new_act(site, root, agent):
    slug = agent().slug
    for _ in range(2):
        Form.at(site, "/start/").save(agent=slug, message="a")
    assert len(root.all(f"threads/?agent={slug}")) == 2


def test_signing_out_twice_ends_on_the_sign_in_page(console):
    with Browser(console) as browser:
        assert browser.send_form("/logout/").headers["location"] == "/login/"
