import json
import uuid

import httpx
import pytest

from tests.operations.rig import sqlite_file, tables_holding
from tests.support.agent import Plain
from tests.support.client import Conversation, codes
from tests.support.streams import (
    EDITABLE,
    FINISHED,
    STARTED,
    approval,
    paused,
    proposes,
    question,
    reports,
    says,
)


def through_gateway(console, client, slug, secret, **headers):
    messages = [{"id": secret, "role": "user", "content": f"refund {secret} " + "long " * 2000}]
    body = {"threadId": secret, "runId": secret, "messages": messages, "state": {"card": secret}}
    body |= {"context": [{"description": "card", "value": secret}], "forwardedProps": {"card": secret}}
    return httpx.post(f"{console.url}/agui/{slug}/", json=body, headers=client.headers | headers, trust_env=False)


@pytest.fixture
def full_of_secrets(console, root, app, scripted):
    """An idle thread with the secret wherever a person or an agent can put text."""
    secret = uuid.uuid4().hex
    calls = [event for each in "abc" for event in proposes(each, arguments=json.dumps({"card": secret + each}))]
    asked = [approval(each, message=secret, responseSchema=EDITABLE, metadata={"m": secret}) for each in "abc"]
    asking = [STARTED, *says(secret), *calls, paused(*asked, question({"title": secret}, message=secret))]
    server = scripted(asking, [STARTED, reports("a", secret), FINISHED], Plain(500, secret.encode()))
    slug = root.register(server.url, hold_seconds=0)
    assert through_gateway(console, app, slug, secret, **{"X-On-Behalf-Of": f"Zoe {slug}"}).status_code == 200
    (found,) = root.all(f"threads/?agent={slug}")
    thread = Conversation(root, found["id"])
    root.request("POST", f"batches/{thread.batch['id']}/notes/", {"text": secret}, Idempotency_Key=uuid.uuid4().hex)
    votes = [{"action": "approve", "edited_arguments": {"card": secret}}, {"action": "reject", "reason": secret}]
    votes += ["approve", {"action": "respond", "payload": secret}]
    assert root.request(*thread.submission(*votes), Idempotency_Key=uuid.uuid4().hex).status_code == 202
    thread.rested()
    root.ok("POST", f"tool-calls/{thread.rows('tool-calls')[2]['id']}/confirm/", {"ran": False, "note": secret})
    thread.say(secret)
    root.ok("POST", f"threads/{thread.id}/abandon/", {"note": secret})
    thread.secret, thread.slug = secret, slug
    return thread


def what_stays(thread):
    entries = [(each["actor"], each["action"], each["at"], each["data"].get("tool")) for each in thread.rows("audit")]
    calls = [(each["name"], each["status"]) for each in thread.rows("tool-calls")]
    decisions = [(item["decision"]["action"], item["decision"]["by"]) for item in thread.rows("batches")[0]["items"]]
    return entries, calls, decisions


def test_no_copy_is_left_and_who_did_what_stays(console, root, site, full_of_secrets):
    thread, (entries, calls, decisions) = full_of_secrets, what_stays(full_of_secrets)
    assert len(tables_holding(console, thread.secret)) >= 12
    assert "Would erase 1 thread." in console.run("erase", "--thread", thread.id, "--dry-run").stdout
    assert thread.now()["erased_at"] is None

    assert console.run("erase", "--thread", f" {console.url}/threads/{thread.id}/ ").stdout == "Erased 1 thread.\n"
    assert tables_holding(console, thread.secret) == set()
    compressed = "Piece.objects, Event.objects, Run.objects.exclude(packed_request=None)"  # no search sees into these
    assert console.shell(f"print(sum(each.filter(thread='{thread.id}').count() for each in ({compressed})))") == "0"
    if not console.env.get("DATABASE_URL"):
        files = sqlite_file(console).parent.glob("console.sqlite3*")
        assert not any(thread.secret.encode() in each.read_bytes() for each in files)
    later, *rest = what_stays(thread)
    assert (later[:-1], later[-1][1], rest) == (entries, "thread.erased", [calls, decisions])

    pages = [f"/threads/{thread.id}/{rest}" for rest in ("", "runs/2/", "events/?show=1,2")]
    pages += [f"/audit/?thread={thread.id}{rest}" for rest in ("", "&calls=true")]
    for path in [*pages, "/?view=history", f"/agents/{thread.slug}/rules/", "/api/v1/audit/export/?type=csv"]:
        page = site.get(path)
        assert (page.status_code, "not received" in page.text and "export" not in path) == (200, False), path


def test_an_erased_thread_cannot_go_on_or_be_brought_back_by_its_client(console, root, app, full_of_secrets):
    thread = full_of_secrets
    assert root.ok("POST", f"threads/{thread.id}/erase/")["erased_at"]
    assert root.ok("POST", f"threads/{thread.id}/erase/")["title"] == "Erased thread"
    assert root.refusal("POST", f"threads/{thread.id}/messages/", {"message": "more"}) == (409, "thread_erased")
    note = ("POST", f"batches/{thread.rows('batches')[0]['id']}/notes/", {"text": thread.secret})
    assert root.refusal(*note) == root.refusal("POST", f"threads/{thread.id}/abandon/", {}) == (409, "thread_erased")
    reply = through_gateway(console, app, thread.slug, thread.secret, **{"X-On-Behalf-Of": f"Zoe {thread.slug}"})
    assert (reply.status_code, codes(reply), tables_holding(console, thread.secret)) == (409, ["thread_erased"], set())


def test_an_end_users_idle_threads_are_erased_and_the_busy_ones_named(console, root, app, agent):
    slug, name = agent().slug, f"Zoë {uuid.uuid4().hex}"
    idle, busy, other = (
        Conversation(root, app.ok("POST", "threads/", {"agent": slug, "message": "a", "on_behalf_of": each})["id"])
        for each in (name, name, "Someone else")
    )
    idle.submit("approve"), busy.rested(), other.submit("approve")
    done = console.run("erase", "--on-behalf-of", f" {name.upper()}\u00a0", check=False)
    assert (done.returncode, f"Erased 1 thread of {name}" in done.stderr, busy.id in done.stderr) == (1, True, True)
    assert [bool(each.now()["erased_at"]) for each in (idle, busy, other)] == [True, False, False]
    assert root.refusal("POST", f"threads/{busy.id}/erase/") == (409, "thread_busy")


def test_prune_erases_old_threads_unless_they_need_attention(console, root, agent, play):
    slug = agent().slug
    old, recent, (warned, _) = root.start(slug, "a"), root.start(slug, "a"), play(Plain(500))
    old.submit("approve"), recent.submit("approve"), warned.rested()
    console.shell(f"Thread.objects.filter(pk__in={[old.id, warned.id]}).update(updated_at='2001-01-01T00:00Z')")
    said = console.run("prune", "--erase-days", "3650").stdout
    assert "Erased 1 thread. Kept because they are not idle, or need attention: 1." in said
    assert [bool(each.now()["erased_at"]) for each in (old, recent, warned)] == [True, False, False]


def test_a_repeated_request_is_not_carried_out_again_after_an_erasure(root, scripted):
    slug = root.register(scripted([STARTED, FINISHED]).url)
    request, key = ("POST", "threads/", {"agent": slug, "message": "private"}), uuid.uuid4().hex
    thread = Conversation(root, root.request(*request, Idempotency_Key=key).json()["id"])
    root.ok("POST", f"threads/{thread.rested()['id']}/erase/")
    assert root.request(*request, Idempotency_Key=key).json() == {"id": thread.id, "erased": True}
    assert len(root.all(f"threads/?agent={slug}")) == 1


def test_only_its_own_stored_answers_go_and_those_that_came_during_long_work_too(console, root, agent):
    slug = agent().slug
    first, second, other = threads = [root.start(slug, "a") for _ in range(3)]
    notes = [("POST", f"batches/{each.batch['id']}/notes/", {"text": "ok"}) for each in threads]
    for thread, note in zip(threads, notes, strict=True):
        root.request(*note, Idempotency_Key="note")
        thread.submit("approve")
    console.shell(
        "from approvals.maintenance import erasing; from approvals.access import THE_CONSOLE\n"
        f"work = erasing.erase(actor=THE_CONSOLE, thread_ids={[first.id, second.id]}); next(work)\n"
        f"answer = {{'id': '{second.id}', 'title': '{slug}!'}}\n"
        "StoredAnswer.objects.create(user=User.objects.first(), key='late', answer=answer); list(work)"
    )
    assert tables_holding(console, f"{slug}!") == set()
    assert [root.request(*note, Idempotency_Key="note").json().get("text") for note in notes] == [None, None, "ok"]
    assert other.now()["erased_at"] is None


def test_erasure_opens_the_trail_to_no_other_change(console, root, full_of_secrets):
    root.ok("POST", f"threads/{full_of_secrets.id}/erase/")
    for change in (
        "data = '{}' WHERE erased_at IS NULL",
        "data = '{}', erased_at = at WHERE erased_at IS NOT NULL",
        "actor = 'nobody', erased_at = at WHERE erased_at IS NULL AND thread_id IS NOT NULL",
        "data = '{}', erased_at = at WHERE thread_id IS NULL",
    ):
        with pytest.raises(AssertionError, match="append-only"):
            console.shell(f"connection.cursor().execute({'UPDATE approvals_auditentry SET ' + change!r})")
