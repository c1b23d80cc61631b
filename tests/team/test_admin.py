import json
import re

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from standardwebhooks import Webhook

from approvals.access import Actor
from approvals.admin.base import ReadOnly
from approvals.agui.runs import turns
from approvals.models import Agent, User
from tests.support.agent import Plain
from tests.support.client import Client
from tests.support.server import PASSWORD
from tests.support.streams import STARTED, approval, executing, paused, proposes, reports, run_error
from tests.team.forms import Form, secret_in
from tests.team.support import AWKWARD, Browser, Inbox, pk_in, unique

AGENTS, RECEIVERS, TOKENS = (f"/admin/approvals/{name}/" for name in ("agent", "receiver", "token"))
DEFAULTS = {"recovery": "manual", "required_approvals": 1, "hold_seconds": 600}
RECORDS = ["thread", "run", "batch", "item", "vote", "toolcall", "finding", "auditentry"]


def entries(root, kind, name):
    """The action and data of the entries about one user, group or the like."""
    found = [entry for entry in root.all(f"audit/?action={kind}") if entry["data"].get(kind) == name]
    assert {(entry["actor"], entry["actor_kind"]) for entry in found} <= {("chief", "person")}
    return [(entry["action"], entry["data"]) for entry in found]


def selectable(page):
    return re.findall(r'name="_selected_action" value="(.*?)"', page.text)


def delete(site, page):
    """The page that confirming the deletion leads to."""
    reply = site.send_form(page.replace("/change/", "/delete/"), post="yes")
    return site.get(reply.next_request.url).text


def test_an_agents_headers_are_sent_and_kept_but_never_shown(console, site, staff, root, scripted):
    server, group = scripted(always=executing()), staff.group()
    fields = {**DEFAULTS, "slug": unique("agent"), "url": server.url}
    refused = site.send_form(f"{AGENTS}add/", **{**fields, "url": "nowhere"}, headers="X-Key: s3cr3t")
    assert "whole address" in refused.text
    assert "Enter the secrets again" in refused.text
    malformed = site.send_form(f"{AGENTS}add/", **fields, headers="Bearer s3cr3t")
    page = site.save(f"{AGENTS}add/", **fields, headers="X-Key: s3cr3t")
    Form.at(site, page).save(required_approvals=2, groups=[group.pk])
    root.start(fields["slug"]).rested()
    shown = [refused, malformed, site.get(page), site.get(page.replace("change", "history")), site.get(AGENTS)]
    Form.at(site, page).save(clear_headers="on")
    root.start(fields["slug"]).rested()
    assert [headers.get("x-key") for headers in server.headers] == ["s3cr3t", None]
    audited = entries(root, "agent", fields["slug"])
    assert audited[1][1]["changes"] == {"required_approvals": 2, "reviewer_groups": [group.name]}
    assert "s3cr3t" not in "".join(reply.text for reply in shown) + json.dumps(audited) + console.log.read_text()


def test_nothing_with_a_record_can_be_deleted_by_cascade(site, staff, root, scripted):
    group, requester, slug = staff.group(), staff.hire("requester"), unique("agent")
    agent = site.save(f"{AGENTS}add/", **DEFAULTS, slug=slug, url=scripted(Plain(500)).url, groups=[group.pk])
    thread = requester.start(slug)
    assert "record must be kept" in delete(site, agent)
    assert "Disable them instead" in delete(site, requester.page)
    assert "Take it off the agent first" in delete(site, group.page)
    for page in (agent, requester.page, group.page):
        site.send_form(page.rsplit("/", 3)[0] + "/", action="delete_selected", _selected_action=pk_in(page), post="yes")
        assert site.get(page).status_code == 200
    assert thread.status == "idle"
    assert root.get(f"agents/{slug}/")["reviewer_groups"] == [group.name]


def test_a_users_life_is_on_the_record(site, staff, root):
    group, user = staff.group(), staff.hire("requester")
    Form.at(site, user.page).save(role="reviewer", groups=[group.pk])
    Form.at(site, user.page).save(role="reviewer", groups=[group.pk])
    password = {"usable_password": "true", "password1": PASSWORD, "password2": PASSWORD}
    Form.at(site, user.page.replace("change", "password")).save(**password)
    with Browser(staff.console) as browser:
        assert browser.sign_in(user.name).status_code == 302
    assert "deleted successfully" in delete(site, user.page)
    created, changed, password_set, deleted = entries(root, "user", user.name)
    assert (created[0], created[1]["role"], password_set[0]) == ("user.created", "requester", "user.password_set")
    assert (changed[1]["role"], changed[1]["groups"]) == ("reviewer", [group.name])
    assert changed[1]["before"] == {"role": "requester", "groups": []}
    assert deleted == ("user.deleted", {"user": user.name, "tokens": [user.token_id]})
    assert user.refusal("GET", "threads/")[0] == 401


def test_a_groups_life_is_on_the_record(site, staff, root):
    group, user = staff.group(), staff.hire()
    Form.at(site, group.page).save(members=[pk_in(user.page)])
    delete(site, group.page)
    created, changed, deleted = entries(root, "group", group.name)
    assert (created[0], changed[1]["added"], deleted[1]["removed"]) == ("group.created", [user.name], [user.name])


def test_createsuperuser_makes_an_admin_on_the_record(console, site, root):
    (entry,) = [each for each in root.all("audit/?action=user.created") if each["data"]["user"] == "chief"]
    assert (entry["actor"], entry["data"]["role"]) == ("console", "admin")
    refused = console.run("createsuperuser", "--noinput", "--username", "Console", "--email", "a@b.org", check=False)
    assert "kept for the console" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_the_role_is_the_only_source_of_rights(console, site, staff):
    user = staff.hire("admin", password=PASSWORD)
    for page in (user.page, "/admin/approvals/user/add/", staff.group().page):
        assert not re.search(r'name="(is_staff|is_superuser|(user_)?permissions)"', site.get(page).text)
    with Browser(console) as browser:
        browser.sign_in(user.name)
        assert "Ask another admin" in Form.at(browser, user.page).send(role="reviewer").text
        assert browser.get("/admin/").status_code == 200
        Form.at(site, user.page).save(role="reviewer", is_staff="on", is_superuser="on", username="renamed")
        assert browser.get("/admin/").status_code == 302
    assert user.name in site.get(user.page).text


def test_a_token_is_shown_once_and_can_be_revoked(console, site, staff, root):
    user, name = staff.hire(), unique("token")
    fields = {"user": pk_in(user.page), "name": name, "expires_at_1": "12:00"}
    assert "already passed" in site.send_form(f"{TOKENS}add/", **fields, expires_at_0="2001-01-01").text
    client = Client(
        console.url, user.name, secret_in(site.send_form(f"{TOKENS}add/", **fields, expires_at_0="2999-01-01"))
    )
    assert client.request("GET", "threads/").is_success
    listed = site.get(TOKENS, params={"q": name})
    own_page = site.get(re.search(r'href="([^"]*/change/)', listed.text)[1])
    assert name in own_page.text
    assert client.token not in listed.text + own_page.text
    site.send_form(TOKENS, action="revoke", _selected_action=selectable(listed))
    assert client.refusal("GET", "threads/")[0] == 401
    assert root.all(f"tokens/?user={user.name}&revoked=true")[0]["expires_at"] == "2999-01-01T12:00:00Z"
    assert [action for action, _ in entries(root, "token", client.token[:8])] == ["token.issued", "token.revoked"]
    assert "api_key" not in site.get("/admin/").text


def test_a_receiver_is_added_tested_and_deleted(site, root, scripted):
    agent = site.save(f"{AGENTS}add/", **DEFAULTS, slug=unique("agent"), url=scripted().url)
    fields = {"name": unique("hook"), "kind": "webhook", "enabled": "on", "only_agents": [pk_in(agent)]}
    refused = site.send_form(f"{RECEIVERS}add/", **fields, url="ftp://s3cr3t")
    assert ("whole http or https address" in refused.text, "s3cr3t" in refused.text) == (True, False)
    with Inbox() as inbox:
        first_secret = secret_in(site.send_form(f"{RECEIVERS}add/", **fields, url=f"http://{inbox.address}/"))
        (pk,) = [each["id"] for each in root.all("receivers/") if each["name"] == fields["name"]]
        page = f"{RECEIVERS}{pk}/change/"
        Form.at(site, page).save(events=["batch.opened"])
        secret = secret_in(site.send_form(RECEIVERS, action="replace_secret", _selected_action=pk))
        site.send_form(RECEIVERS, action="send_test", _selected_action=pk)
        (heard,) = inbox.first(1)
    assert secret != first_secret
    assert Webhook(secret).verify(heard.body, heard.headers)["type"] == "receiver.test"
    assert site.get(f"/admin/approvals/notification/{heard.headers['webhook-id']}/change/").status_code == 200
    delete(site, page)
    assert [action for action, _ in entries(root, "receiver", fields["name"])] == [
        *("receiver.added", "receiver.changed", "receiver.secret_replaced", "receiver.deleted")
    ]


def test_the_record_shows_awkward_text_as_text_and_cannot_be_changed(site, play):
    asked = proposes("a", name=AWKWARD, arguments=json.dumps({AWKWARD: AWKWARD + "x" * 200_000}))
    thread, _ = play(
        [STARTED, *asked, paused(approval("a", message=AWKWARD, metadata={"note": AWKWARD}))],
        [STARTED, reports("a", AWKWARD), run_error(AWKWARD)],
    )
    thread.submit({"action": "approve", "reason": "<script>"})
    waiting, visited = [f"/admin/approvals/thread/{thread.id}/change/"], set()
    while waiting:
        visited.add(path := waiting.pop())
        page = site.get(path)
        assert (page.status_code, "<script>" in page.text, "\0" in page.text) == (200, False, False), path
        rows = re.findall(
            rf'href="(/admin/approvals/(?:{"|".join(RECORDS)})/(?:\?\w+__id__exact=[^"&]+(?=")|[\w-]+/change/))',
            page.text,
        )
        waiting = list({*waiting, *rows} - visited)
    for kind in RECORDS:
        page = next(path for path in visited if path.startswith(f"/admin/approvals/{kind}/") and "change" in path)
        for attempt in (page, page.replace("change", "delete"), f"/admin/approvals/{kind}/add/"):
            assert site.send_form(attempt, post="yes").status_code == 403


@pytest.mark.parametrize(
    "path", ["thread/?q=%00", "thread/?title=%00", "run/?thread__id__exact=x", "token/%00/change/", "vote/?p=99999"]
)
def test_a_mangled_address_is_no_server_error(site, path):
    assert site.get(f"/admin/approvals/{path}").status_code in (200, 302, 400, 404)


def test_a_list_takes_as_many_queries_for_many_rows_as_for_few(db, client):
    chief = User.objects.create_superuser("chief")
    client.force_login(chief, "django.contrib.auth.backends.ModelBackend")
    agent = Agent.objects.create(slug="agent", url="http://127.0.0.1/")

    def queries_after_adding(count):
        for _ in range(count):
            turns.start_thread(actor=Actor(chief), agent=agent, message="go")
        with CaptureQueriesContext(connection) as queries:
            for model, page in admin.site._registry.items():
                if isinstance(page, ReadOnly):
                    assert client.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/").status_code == 200
        return len(queries)

    assert queries_after_adding(1) == queries_after_adding(10)
