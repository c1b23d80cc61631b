"""One active admin always remains."""

import contextlib
from functools import partial

import pytest

from approvals.access import THE_CONSOLE
from approvals.accounts import users
from approvals.common.errors import Conflict
from approvals.models import User
from tests.support.server import PASSWORD, Console
from tests.team.forms import Form, at_once
from tests.team.support import Browser


def test_the_token_command_demotes_an_admin_only_if_another_is_active(tmp_path):
    with Console(tmp_path) as console:
        root = console.admin
        console.shell("User.objects.create(username='gone', role='admin', is_active=False)")
        trail = root.all("audit/")
        refused = console.run("token", "root", "--role", "reviewer", "--group", "new", check=False)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert "root is the last active admin" in refused.stderr
        assert "--role admin" in refused.stderr
        assert root.all("audit/") == trail

        assert console.run("token", "second", "--role", "admin").stderr == ""
        demoted = console.run("token", "root", "--role", "reviewer")
        assert demoted.stderr == "The role of root has changed from admin to reviewer.\n"
        assert len(demoted.stdout.split()) == 1
        assert root.refusal("GET", "tokens/")[0] == 403


def test_two_admins_who_remove_each_other_at_the_same_moment_leave_one(tmp_path):
    with Console(tmp_path) as console, contextlib.ExitStack() as stack:
        names, browsers = ("one", "two"), [stack.enter_context(Browser(console)) for _ in range(2)]
        for name, browser in zip(names, browsers, strict=True):
            console.shell(f"User.objects.create_superuser({name!r}, password={PASSWORD!r})")
            browser.sign_in(name)
        other_page = dict(zip(browsers, [f"/admin/approvals/user/{pk}/change/" for pk in (2, 1)], strict=True))
        for change in [{"role": "reviewer"}, {"is_active": []}] * 3:
            at_once(*(partial(Form.at(browser, page).send, **change) for browser, page in other_page.items()))
            (left,) = [browser for browser in browsers if browser.get("/admin/").status_code == 200]
            Form.at(left, other_page[left]).save(role="admin", is_active="on")


def test_the_last_admin_cannot_be_deleted(db):
    with pytest.raises(Conflict, match="last active admin"):
        users.delete_user(actor=THE_CONSOLE, user=User.objects.create_superuser("chief"))
