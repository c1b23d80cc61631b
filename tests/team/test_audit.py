import csv
import io
import json
from urllib.parse import urlencode

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.accounts import tokens, users
from approvals.models import AuditEntry, Token
from tests.support.agent import Plain
from tests.support.streams import STARTED, approval, asking_for, executing, paused, proposes
from tests.team.support import AWKWARD, in_seconds, unique

TABLE = AuditEntry._meta.db_table


def actions(client, **query):
    return [entry["action"] for entry in client.all(f"audit/?{urlencode(query)}")]


def export(client, **query):
    reply = client.request("GET", f"audit/export/?{urlencode(query)}")
    assert reply.status_code == 200, reply.text
    return reply


def test_every_act_in_a_thread_is_on_the_record(play, ann, root):
    thread, _ = play(asking_for("a"), Plain(401), Plain(503))
    item = thread.seen_by(ann).vote(0, "reject")
    ann.ok("DELETE", f"items/{item['id']}/vote/")
    thread.submit("approve")
    thread.recover()
    root.ok("POST", f"findings/{thread.rows('findings')[-1]['id']}/acknowledge/")
    thread.close()
    delivery = [("console", "resume.sent"), ("console", "resume.ended"), ("console", "call.ended")]
    assert [(entry["actor"], entry["action"]) for entry in thread.rows("audit")] == [
        *[("root", "thread.started"), ("ann", "item.voted"), ("ann", "item.vote_withdrawn")],
        *[("root", "item.voted"), ("root", "batch.submitted"), *delivery],
        *[("root", "batch.recovered"), *delivery],
        *[("root", "finding.acknowledged"), ("root", "batch.closed")],
    ]


def test_it_tells_a_person_from_a_token_from_the_console_and_holds_the_arguments_as_approved(root, ann, site, agent):
    thread = root.start(agent().slug, "a")
    thread.seen_by(ann).vote(0, "approve", edited_arguments={"target": "b"})
    _, route, body = thread.submission()
    assert site.post(f"/api/v1/{route}", json=body, headers={"X-CSRFToken": site.cookies["csrftoken"]}).is_success
    thread.rested()
    _, voted, submitted, sent, *_ = thread.rows("audit")
    assert [(entry["actor"], entry["actor_kind"], entry["token"]) for entry in (voted, submitted, sent)] == [
        ("ann", "token", ann.token.partition(".")[0]),
        ("chief", "person", ""),
        ("console", "console", ""),
    ]
    assert voted["data"]["arguments"] == submitted["data"]["decisions"][0]["arguments"] == {"target": "b"}


def test_a_refused_act_leaves_no_entry(root, agent):
    thread = root.start(agent(required_approvals=2).slug, "a")
    root.refusal(*thread.submission("approve"))
    assert actions(root, thread=thread.id) == ["thread.started"]


def test_it_can_be_filtered_and_an_export_holds_the_same_entries(root, ann, agent):
    slug = agent().slug
    thread = root.start(slug, "a")
    thread.seen_by(ann).submit("approve")
    voted_at = thread.rows("audit")[1]["at"]
    for query, expected in [
        ({"actor": "ann"}, ["item.voted", "batch.submitted"]),
        ({"token": ann.token.partition(".")[0], "action": "item.voted"}, ["item.voted"]),
        ({"actor_kind": "console"}, ["resume.sent", "resume.ended", "call.ended"]),
        ({"action": "agent"}, ["agent.registered"]),
        ({"until": voted_at}, ["agent.registered", "thread.started"]),
        ({"since": voted_at, "action": "item"}, ["item.voted"]),
        ({"since": "2020-01-01", "action": "thread"}, ["thread.started"]),
        ({"since": in_seconds(60)}, []),
    ]:
        listed = root.all(f"audit/?{urlencode(query)}&agent={slug}")
        assert [entry["action"] for entry in listed] == expected
        assert [json.loads(line) for line in export(root, agent=slug, **query).text.splitlines()] == listed


@pytest.mark.parametrize(
    "query", ["type=xlsx", "format=xml", "since=soon", "until=0001-01-01T00:00%2B23:00", "thread=1", "actor=%00"]
)
def test_a_bad_export_parameter_is_named(root, query):
    reply = root.request("GET", f"audit/export/?{query}", Accept="text/csv")
    assert (reply.status_code, reply.json()["errors"][0]["attr"]) == (400, query.partition("=")[0])


def test_entries_without_a_thread_are_for_admins_only(root, ann, app, agent):
    slug = agent().slug
    assert actions(root, agent=slug) == ["agent.registered"]
    for client in (ann, app):
        assert actions(client, agent=slug) == actions(client, action="token") == []
        assert export(client, action="token").text == ""


def test_text_stays_text_in_a_spreadsheet(play, staff, root):
    name = unique("-2+3")
    asked = proposes("a", name="=cmd|' /C calc'!A0", arguments=json.dumps({"note": AWKWARD}))
    thread, _ = play([STARTED, *asked, paused(approval("a"))], executing())
    reasons = ["=1+1", "@SUM(A1)", "\uff1d1", "007", "1e5", "3/4", 'Zoë said "no",\r\n=then left']
    voter = thread.seen_by(staff.hire(name=name))
    for reason in reasons:
        voter.vote(0, "reject", reason=reason)
    reply = export(root, format="csv", thread=thread.id, action="item")
    assert reply.headers["content-disposition"] == 'attachment; filename="audit.csv"'
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))
    assert [row["reason"] for row in rows] == [f"'{reason}" for reason in reasons[:-1]] + reasons[-1:]
    assert (rows[0]["actor"], rows[0]["tool"]) == (f"'{name}", "'=cmd|' /C calc'!A0")
    assert json.loads(rows[0]["arguments"]) == json.loads(rows[0]["data"])["arguments"] == {"note": AWKWARD}


def test_a_long_export_is_streamed_whole_and_in_order(console, root):
    actor = unique("bulk")
    console.shell(
        f"AuditEntry.objects.bulk_create(AuditEntry(actor={actor!r}, actor_kind='person', action='item.voted',"
        " data={'n': n, 'reason': 'x' * (600_000 if n < 5 else 1)}) for n in range(1200))"
    )
    reply = export(root, actor=actor)
    assert "content-length" not in reply.headers
    assert [json.loads(line)["data"]["n"] for line in reply.text.splitlines()] == list(range(1200))


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_rest_cannot_write_to_it(root, method):
    entry = root.get("audit/")["results"][0]
    for route in ("audit/", f"audit/{entry['id']}/"):
        assert root.refusal(method, route, {}) == (405, "method_not_allowed")


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def assert_append_only():
    audit.record(THE_CONSOLE, "user.created")
    entry = AuditEntry.objects.get()
    only_here = {"sqlite": f"REPLACE INTO {TABLE} SELECT * FROM {TABLE}", "postgresql": f"TRUNCATE {TABLE} CASCADE"}
    for attempt in [
        entry.save,
        entry.delete,
        AuditEntry.objects.all().delete,
        lambda: AuditEntry.objects.update(actor="nobody"),
        lambda: sql(f"UPDATE {TABLE} SET actor = 'nobody'"),
        lambda: sql(f"DELETE FROM {TABLE}"),
        lambda: sql(only_here[connection.vendor]),
    ]:
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            attempt()
    assert AuditEntry.objects.get().actor == "console"


def test_neither_code_nor_sql_can_change_an_entry_also_after_a_flush(transactional_db):
    assert_append_only()
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    assert_append_only()


def test_migrating_puts_the_triggers_back_on_a_rebuilt_table(transactional_db):
    with connection.schema_editor() as editor:
        editor.delete_model(AuditEntry)
    with connection.schema_editor() as editor:
        editor.create_model(AuditEntry)
    call_command("migrate", verbosity=0)
    assert_append_only()


def test_an_act_is_undone_if_its_entry_cannot_be_written(db, monkeypatch):
    user = users.ensure_user(actor=THE_CONSOLE, name="ann", role="reviewer")
    monkeypatch.setattr(audit, "entry", lambda *_, **__: AuditEntry(actor=None))
    with pytest.raises(IntegrityError):
        tokens.issue_token(actor=THE_CONSOLE, user=user, name="unrecorded")
    with pytest.raises(IntegrityError):
        users.ensure_user(actor=THE_CONSOLE, name="ann", role="admin")
    user.refresh_from_db()
    assert (Token.objects.count(), user.role) == (0, "reviewer")
