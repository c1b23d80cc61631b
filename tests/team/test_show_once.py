"""A repeated request for a token or a signing secret issues no second one."""

import time
from functools import partial

import pytest
from standardwebhooks import Webhook

from approvals.models import StoredAnswer, Token, User, encryption
from tests.support.client import Client
from tests.team.forms import Form, at_once, secret_in
from tests.team.support import Inbox, pk_in, unique

RECEIVERS, ADD_TOKEN = "/admin/approvals/receiver/", "/admin/approvals/token/add/"


def the_one_secret(send):
    """Sends twice at the same moment, and then once more."""
    (secret,) = {secret_in(reply) for reply in [*at_once(send, send), send()]}
    return secret


def assert_signs_with(secret, root, pk, inbox):
    root.ok("POST", f"receivers/{pk}/test/")
    (heard,) = inbox.first(1)
    Webhook(secret).verify(heard.body, heard.headers)


@pytest.mark.parametrize("left_out", [{}, {"form_id": []}], ids=["whole form", "no form id"])
def test_one_form_issues_one_token(console, site, staff, root, left_out):
    user = staff.hire()
    fields = {"user": pk_in(user.page), "name": "job", **left_out}
    secret = the_one_secret(partial(Form.at(site, ADD_TOKEN).send, **fields))
    assert Client(console.url, user.name, secret).request("GET", "threads/").is_success
    assert [token["name"] for token in root.all(f"tokens/?user={user.name}")] == ["tests", "job"]
    assert secret_in(Form.at(site, ADD_TOKEN).send(**fields)) != secret


def test_one_form_adds_one_webhook_and_shows_its_secret(site, root):
    name = unique("hook")
    with Inbox() as inbox:
        form = Form.at(site, f"{RECEIVERS}add/")
        secret = the_one_secret(partial(form.send, name=name, url=f"http://{inbox.address}/"))
        (pk,) = [each["id"] for each in root.all("receivers/") if each["name"] == name]
        assert_signs_with(secret, root, pk, inbox)
        root.ok("DELETE", f"receivers/{pk}/")


def test_one_form_replaces_a_signing_secret_once_and_never_shows_one_that_is_out_of_use(site, root, receiver):
    inbox = receiver(root.register("http://127.0.0.1:9/"))
    pk = inbox.added["id"]
    first, second = (
        partial(Form.at(site, RECEIVERS).send, action="replace_secret", _selected_action=pk) for _ in range(2)
    )
    earlier, later = the_one_secret(first), secret_in(second())
    repeated = first().text
    assert ("not shown again" in repeated, earlier in repeated) == (True, False)
    assert_signs_with(later, root, pk, inbox)


def test_a_revoked_token_is_neither_shown_again_nor_replaced(site, staff, root):
    user = staff.hire()
    send = partial(Form.at(site, ADD_TOKEN).send, user=pk_in(user.page), name="job")
    root.ok("POST", f"tokens/{secret_in(send()).partition('.')[0]}/revoke/")
    assert "not shown again" in send().text


def test_a_secret_cannot_be_read_from_the_database_nor_shown_after_five_minutes(db, client, monkeypatch):
    chief = User.objects.create_superuser("chief")
    client.force_login(chief, "django.contrib.auth.backends.ModelBackend")
    send = partial(client.post, ADD_TOKEN, {"user": chief.pk, "name": "job", "form_id": "one"})
    secret, kept = secret_in(send()), StoredAnswer.objects.get().answer
    assert secret not in kept
    with pytest.raises(encryption.Unreadable):
        encryption.decrypt(kept, "The answer")
    later = time.time() + 302
    monkeypatch.setattr(time, "time", lambda: later)
    assert "not shown again" in send().text
    assert Token.objects.count() == 1
