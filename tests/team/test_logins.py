import re

import pytest

from tests.support.server import PASSWORD
from tests.team.support import Browser, unique

LIMIT = 5
FAILED_SIGN_INS = "/admin/axes/accessattempt/"


@pytest.fixture
def browser(console):
    with Browser(console) as browser:
        yield browser


def test_failures_at_either_login_lock_out_one_name_until_an_admin_unlocks_it(browser, staff, site, root):
    name = staff.hire("admin", password=PASSWORD).name
    for attempt in range(LIMIT):
        browser.headers.update({"X-Forwarded-For": f"192.0.2.{attempt}", "User-Agent": f"browser {attempt}"})
        reply = browser.sign_in(name, "wrong", ["/login/", "/admin/login/"][attempt % 2])
        assert reply.status_code == (200 if attempt < LIMIT - 1 else 429)
    for path in ("/login/", "/admin/login/"):
        reply = browser.sign_in(name, path=path)
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "900")
        assert re.search(rf"{name}.*locked\s+for 15 minutes", reply.text)
    assert browser.sign_in("chief").status_code == 302

    rows = re.findall(r'name="_selected_action" value="(\d+)"', site.get(FAILED_SIGN_INS, params={"q": name}).text)
    site.send_form(FAILED_SIGN_INS, action="unlock", _selected_action=rows[0])
    assert browser.sign_in(name).status_code == 302
    assert {"user": name} in [entry["data"] for entry in root.all("audit/?action=user.unlocked&actor=chief")]


def test_the_documented_command_unlocks_a_name(console, browser):
    name = unique("unknown")
    assert [browser.sign_in(name, "wrong").status_code for _ in range(LIMIT)][-1] == 429
    console.run("axes_reset_username", name)
    assert browser.sign_in(name, "wrong").status_code == 200


@pytest.mark.parametrize("name", ["a\0b", "x" * 5000, "<b>\n", ""], ids=["nul", "long", "markup", "empty"])
def test_an_awkward_name_is_only_a_failed_sign_in(browser, site, name):
    assert browser.sign_in(name, "wrong").status_code == 200
    assert site.get(FAILED_SIGN_INS).status_code == 200
