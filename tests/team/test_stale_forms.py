"""A form that was opened before a colleague's change does not undo it."""

from functools import partial

import pytest
from django.contrib.auth.forms import PasswordChangeForm

from approvals.models import User
from tests.support.server import PASSWORD
from tests.team.forms import Form, at_once
from tests.team.support import Browser, pk_in, unique

URL = "http://127.0.0.1:9/"
NEW_PASSWORD = "another horse, another staple"


class AgentSettings:
    def __init__(self, site, root, place):
        self.site, self.root, slug = site, root, unique("agent")
        defaults = {"recovery": "manual", "required_approvals": 1, "hold_seconds": 600, "allow_self_approval": "on"}
        in_admin = site.save("/admin/approvals/agent/add/", slug=slug, url=URL, **defaults)
        self.page, self.route = in_admin if place == "admin" else f"/agents/{slug}/settings/", f"agents/{slug}/"

    def open(self):
        return Form.at(self.site, self.page)

    def change(self, **settings):
        return self.root.ok("PATCH", self.route, settings)

    def now(self):
        return self.root.get(self.route)


@pytest.fixture(params=["pages", "admin"])
def billing(request, site, root):
    return AgentSettings(site, root, request.param)


def test_saving_a_description_keeps_what_a_colleague_set_meanwhile(billing, staff):
    form = billing.open()
    theirs = billing.change(
        required_approvals=2,
        allow_self_approval=False,
        reviewer_groups=[staff.group().name],
        deadline_seconds=60,
        forward_headers=["X-User"],
        headers={"X-Key": "hush"},
    )
    form.save(description="Refunds")
    assert billing.now() == theirs | {"description": "Refunds"}


def test_text_that_a_browser_rewrites_is_not_a_change(billing):
    billing.change(name="two\nlines", description="one\ntwo\r\nthree")
    form = billing.open()
    theirs = billing.change(name="theirs", description="their\nlines")
    form.save(hold_seconds=5)
    assert billing.now() == theirs | {"hold_seconds": 5}


def test_a_field_that_both_changed_is_saved_only_by_a_second_save(billing, staff):
    form, mine, other = billing.open(), staff.group(), staff.group()
    theirs = billing.change(required_approvals=2, reviewer_groups=[other.name], allow_self_approval=False)
    again = form.refused(required_approvals=3, groups=[mine.pk], description="Refunds")
    assert "This is now “2”" in again.errors
    assert f"This is now “{other.name}”" in again.errors
    assert billing.now() == theirs
    again.save()
    assert billing.now() == theirs | {"required_approvals": 3, "reviewer_groups": [mine.name], "description": "Refunds"}


def test_the_same_change_by_both_is_no_conflict(billing):
    form = billing.open()
    billing.change(required_approvals=2, allow_self_approval=False)
    form.save(required_approvals=2, allow_self_approval=[])


def test_a_form_that_came_back_with_errors_still_knows_what_was_changed_in_it(billing):
    form = billing.open()
    billing.change(allow_self_approval=False)
    again = form.refused(url="nowhere", required_approvals=3, description="Refunds")
    theirs = billing.change(required_approvals=2, deadline_seconds=60)
    last = again.refused(url=URL)
    assert "This is now “2”" in last.errors
    last.save()
    assert billing.now() == theirs | {"required_approvals": 3, "description": "Refunds"}


def test_a_form_that_is_sent_again_saves_only_what_changed_since_its_last_save(billing):
    billing.change(required_approvals=2)
    form = billing.open()
    form.save(required_approvals=1, description="Refunds")
    theirs = billing.change(required_approvals=2)
    form.save(required_approvals=1, description="")
    assert billing.now() == theirs | {"description": ""}


@pytest.mark.parametrize("baseline", [[], "mangled"])
def test_a_post_with_no_baseline_is_shown_what_it_would_undo(billing, baseline):
    form = billing.open()
    theirs = billing.change(allow_self_approval=False)
    assert "This is now off" in form.refused(description="Refunds", baseline=baseline).errors
    assert billing.now() == theirs


def test_secret_headers_that_were_replaced_meanwhile_are_not_removed_unawares(billing):
    billing.change(headers={"X-Key": "old"})
    form = billing.open()
    billing.change(headers={"X-Key": "new"})
    assert "Another value was saved here" in form.refused(clear_headers="on").errors


def test_of_two_saves_of_one_field_at_the_same_moment_one_is_told(billing):
    for seconds in range(10, 60, 10):
        replies = at_once(*(partial(billing.open().send, hold_seconds=seconds + each) for each in (0, 1)))
        saved = [reply.status_code == 302 for reply in replies]
        assert sorted(saved) == [False, True]
        assert billing.now()["hold_seconds"] == seconds + saved.index(True)


def test_saving_an_email_address_leaves_a_user_disabled_demoted_and_out_of_their_group(site, staff):
    user = staff.hire("admin", staff.group())
    form = Form.at(site, user.page)
    Form.at(site, user.page).save(is_active=[], role="requester", groups=[])
    form.save(email="ann@example.com")
    now = Form.at(site, user.page).values
    assert (now["email"], now["role"], now.get("groups")) == (["ann@example.com"], ["requester"], None)
    assert user.refusal("GET", "threads/")[0] == 401


def test_renaming_a_group_does_not_bring_back_a_member(site, staff):
    group, name = staff.group(), unique("renamed")
    user = staff.hire("reviewer", group)
    form = Form.at(site, group.page)
    Form.at(site, user.page).save(groups=[])
    assert "This is now empty" in form.refused(members=[pk_in(user.page), pk_in(staff.hire().page)]).errors
    form.save(name=name)
    now = Form.at(site, group.page).values
    assert (now["name"], now.get("members")) == ([name], None)


def test_renaming_a_receiver_leaves_it_disabled_and_limited(site, root, receiver):
    route, name = receiver(root.register(URL)).route, unique("renamed")
    form = Form.at(site, f"/admin/approvals/receiver/{root.get(route)['id']}/change/")
    theirs = {"enabled": False, "events": ["batch.opened"], "agents": [root.register(URL)], "url": URL}
    theirs = root.ok("PATCH", route, theirs)
    assert "Another value was saved here" in form.refused(url="http://127.0.0.1:10/").errors
    form.save(name=name)
    assert root.get(route) == theirs | {"name": name}


def test_a_password_form_does_not_bring_back_a_login_that_was_switched_off(console, site, staff):
    user = staff.hire(password=PASSWORD)
    page, typed = user.page.replace("change", "password"), {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
    form = Form.at(site, page)
    Form.at(site, page).save(usable_password="false", **{"unset-password": "1"})
    again = form.refused(**typed)
    assert "this record has changed" in again.errors
    with Browser(console) as browser:
        assert browser.sign_in(user.name, NEW_PASSWORD).status_code == 200
        again.save(**typed)
        assert browser.sign_in(user.name, NEW_PASSWORD).status_code == 302


@pytest.mark.parametrize("path", ["/password/", "/admin/password_change/"])
@pytest.mark.parametrize(
    ("meanwhile", "saved"), [({"role": "requester"}, True), ({"is_active": False}, False), ({"password": "!"}, False)]
)
def test_changing_ones_password_keeps_what_an_admin_did_during_the_request(
    db, client, monkeypatch, path, meanwhile, saved
):
    user = User.objects.create_superuser("ann", password=PASSWORD)
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    monkeypatch.setattr(PasswordChangeForm, "clean", lambda form: User.objects.update(**meanwhile) and None)
    reply = client.post(path, {"old_password": PASSWORD, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD})
    user = User.objects.get(**meanwhile)
    assert (user.check_password(NEW_PASSWORD), reply.status_code == 302) == (saved, saved)


@pytest.mark.parametrize(
    ("typed", "saved"),
    [(" chart,  map\u00a0", ["chart", "map"]), ("[]", []), ('["a, b"]', ["a, b"]), ("", None)],
    ids=["names", "none", "JSON", "any"],
)
def test_client_tools_are_saved_as_typed_and_survive_a_later_save(billing, typed, saved):
    billing.change(client_tools=["earlier"])
    billing.open().save(client_tools=typed)
    billing.open().save(description="Refunds")
    assert billing.now()["client_tools"] == saved
