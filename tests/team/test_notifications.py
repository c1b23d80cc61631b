import io
import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone
from django.utils.http import http_date
from standardwebhooks import Webhook, WebhookVerificationError

from approvals.access import THE_CONSOLE
from approvals.models import Notification, User
from approvals.notifications import outbox, receivers, webhooks
from approvals.notifications.errors import Undelivered
from tests.support.agent import Plain
from tests.support.server import Console
from tests.support.shop import Shop, plan
from tests.support.streams import STARTED, approval, asking_for, paused, proposes
from tests.support.waiting import eventually
from tests.team.support import Inbox, flood, silence, unique

APPRISE = {"kind": "apprise", "url": "json://user:s3cr3t-word@{}/s3cr3t-path"}


def verified(inbox, count, secret=None):
    return [Webhook(secret or inbox.added["secret"]).verify(each.body, each.headers) for each in inbox.first(count)]


def sent_to(root, inbox):
    return root.all(f"notifications/?receiver={inbox.added['id']}")


def error_of(root, inbox):
    return eventually(lambda: root.get(inbox.route)["last_error"], "a failure", 60)


def test_a_webhook_hears_of_a_batch_opening_and_settling_with_no_arguments(root, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug)
    thread = root.start(slug, "top-secret other")
    batch = thread.batch["id"]
    thread.submit("approve", "reject")
    opened, settled = verified(inbox, 2)
    assert (opened["type"], settled["type"]) == ("batch.opened", "batch.settled")
    assert opened["data"].pop("url").endswith(f"/threads/{thread.id}/")
    assert opened["data"] == {
        "agent": slug,
        "thread": thread.id,
        "batch": batch,
        "batch_status": "open",
        "items": 2,
        "tools": ["deploy"],
        "warnings": [],
    }
    assert (settled["data"]["batch"], settled["data"]["batch_status"]) == (batch, "settled")
    assert not any(b"top-secret" in each.body for each in inbox.received)
    eventually(lambda: [each["status"] for each in sent_to(root, inbox)] == ["delivered"] * 2)


def test_a_receiver_hears_only_of_its_agents_and_events_and_nothing_while_disabled(root, agent, scripted, receiver):
    slug = root.register(scripted(asking_for("a"), Plain(503)).url)
    inbox, disabled = receiver(slug, events=["attention.needed"]), receiver(slug, enabled=False)
    elsewhere = receiver(agent().slug)
    root.start(slug).submit("approve")
    (heard,) = verified(inbox, 1)
    assert (heard["type"], heard["data"]["batch_status"]) == ("attention.needed", "stalled")
    assert "delivery_unknown" in heard["data"]["warnings"]
    assert [len(sent_to(root, each)) for each in (inbox, disabled, elsewhere)] == [1, 0, 0]


def test_a_thread_that_fails_without_a_batch_calls_for_attention(root, scripted, receiver):
    slug = root.register(scripted(Plain(500)).url)
    inbox = receiver(slug)
    root.start(slug)
    (heard,) = verified(inbox, 1)
    assert (heard["data"]["batch"], heard["data"]["warnings"]) == (None, ["run_failed"])


def test_a_failed_attempt_is_repeated_under_the_same_id(root, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug, Plain(500))
    root.start(slug, "a")
    first, second = verified(inbox, 2)
    assert first == second
    (sent,) = eventually(lambda: root.all(f"notifications/?receiver={inbox.added['id']}&status=delivered"))
    assert [each.headers["webhook-id"] for each in inbox.received] == [sent["id"]] * 2
    assert (sent["attempts"], root.get(inbox.route)["failing_since"]) == (2, None)


def test_a_failure_is_shown_to_admins_and_can_be_retried_at_once(root, site, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug, Plain(429, headers={"Retry-After": "3600"}))
    root.start(slug, "a")
    assert error_of(root, inbox) == "It answered HTTP 429 Too Many Requests."
    for page in ("receiver", "notification"):
        assert "HTTP 429" in site.get(f"/admin/approvals/{page}/").text
    assert "/admin/approvals/receiver/" in site.get("/").text
    assert root.ok("POST", f"{inbox.route}retry/") == {"notifications": 1}
    eventually(lambda: sent_to(root, inbox)[0]["status"] == "delivered")


def test_a_date_in_retry_after_puts_the_next_attempt_off(console, root, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug, Plain(503, headers={"Retry-After": http_date(time.time() + 3600)}))
    root.start(slug, "a")
    error_of(root, inbox)
    wait = console.shell(f"print((Notification.objects.get(receiver='{inbox.added['id']}').due_at - now()).seconds)")
    assert 3500 < int(wait) <= 3600


def test_a_webhook_that_is_gone_is_disabled_on_the_trail(root, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug, Plain(410))
    root.start(slug, "a")
    assert error_of(root, inbox) == "It answered HTTP 410 Gone, so it was disabled."
    assert root.get(inbox.route)["enabled"] is False
    changes = [each["data"] for each in root.all("audit/?action=receiver.changed")]
    assert inbox.added["name"] in [each["receiver"] for each in changes if "enabled" in each["changes"]]


def test_silent_and_dead_receivers_hold_up_neither_an_approval_nor_another_receiver(root, agent, receiver):
    slug = agent().slug
    silent, working = [receiver(slug, silence) for _ in range(8)], receiver(slug)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead = receiver(slug, url=f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        thread = root.start(slug, "a")
        thread.submit("approve")
        assert thread.chips == [("a", "executed")]
        working.first(2)
        assert error_of(root, dead).startswith("Could not connect")
        root.ok("DELETE", dead.route)
    for inbox in silent:
        inbox.first(1)
        assert [each["error"] for each in sent_to(root, inbox)] == ["", ""], "its first attempt is still open"


@pytest.mark.parametrize("settings", [{}, APPRISE], ids=["webhook", "apprise"])
def test_a_redirect_is_not_followed_and_no_secret_is_logged_or_shown(console, root, site, agent, receiver, settings):
    with Inbox() as elsewhere:
        moved = Plain(307, b"See /s3cr3t-path", {"Location": f"http://{elsewhere.address}/"})
        inbox = receiver(agent().slug, moved, **settings)
        root.ok("POST", f"{inbox.route}test/")
        assert "307" in error_of(root, inbox)
        assert elsewhere.received == []
    shown = [
        json.dumps([root.get(inbox.route), sent_to(root, inbox), root.all("audit/?action=receiver")]),
        site.get(f"/admin/approvals/receiver/{inbox.added['id']}/change/").text,
        console.log.read_text(),
    ]
    assert not any(secret in text for text in shown for secret in ("s3cr3t", "whsec_"))


def test_a_webhooks_reply_is_not_read(root, agent, receiver):
    inbox = receiver(agent().slug, flood)
    root.ok("POST", f"{inbox.route}test/")
    eventually(lambda: sent_to(root, inbox)[0]["status"] == "delivered")


def test_an_oversized_reply_to_apprise_fails_only_its_own_attempt(root, agent, receiver):
    inbox = receiver(agent().slug, flood, **APPRISE)
    root.ok("POST", f"{inbox.route}test/")
    assert "did not answer" not in error_of(root, inbox)
    assert [each["status"] for each in sent_to(root, inbox)] == ["failed"]


def test_people_get_a_link_and_plain_words_and_no_arguments(console, root, scripted, receiver):
    tool = "send_mail <!channel> @everyone [x](https://evil.example) *_b_* \0\ud800"
    asked = [STARTED, *proposes("top-secret", name=tool), paused(approval("top-secret", message="<!here> top-secret"))]
    slug = root.register(scripted(asked).url)
    inbox = receiver(slug, **APPRISE)
    thread = root.start(slug, "top-secret")
    message = inbox.first(1)[0].json
    assert message["title"] == f"{slug} is waiting for a decision"
    text, _, link = message["message"].splitlines()
    assert text.startswith("To decide: 1 item (send_mail channel everyone x https evil example b")
    assert link == f"{console.url}/threads/{thread.id}/"
    assert b"top-secret" not in inbox.received[0].body


def test_a_replaced_secret_signs_beside_the_new_one_for_a_day(console, root, agent, receiver):
    inbox = receiver(agent().slug)
    secret = root.ok("POST", f"{inbox.route}replace-secret/")["secret"]
    root.ok("POST", f"{inbox.route}test/")
    assert verified(inbox, 1, secret)[0]["type"] == "receiver.test"
    assert verified(inbox, 1)
    console.shell(f"Receiver.objects.filter(pk='{inbox.added['id']}').update(old_secret_until=now())")
    root.ok("POST", f"{inbox.route}test/")
    assert verified(inbox, 2, secret)
    with pytest.raises(WebhookVerificationError):
        verified(inbox, 2)


@pytest.mark.parametrize(
    ("fields", "attr"),
    [
        ({"url": "hooks.example/s3cr3t"}, "url"),
        ({"url": "http://user:s3cr3t@127.0.0.1/"}, "url"),
        ({"url": "nosuchservice://s3cr3t", "kind": "apprise"}, "url"),
        ({"url": "json://[s3cr3t", "kind": "apprise"}, "url"),
        ({"events": ["batch.exploded"]}, "events.0"),
        ({"agents": ["nobody"]}, "agents"),
        ({"name": "\0"}, "name"),
        ({"secret": "mine"}, "secret"),
    ],
)
def test_a_bad_receiver_is_refused_by_field_without_quoting_its_url(console, root, fields, attr):
    body = {"name": unique("bad"), "url": "http://127.0.0.1/", "enabled": False, **fields}
    reply = root.request("POST", "receivers/", body)
    assert (reply.status_code, reply.json()["errors"][0]["attr"]) == (400, attr)
    assert "s3cr3t" not in reply.text + console.log.read_text()


def test_changes_to_a_receiver_are_audited_and_it_never_widens_by_accident(root, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug)
    assert root.ok("PATCH", inbox.route, {"events": ["batch.opened"]})["agents"] == [slug]
    assert root.refusal("PATCH", inbox.route, {"kind": "apprise"}) == (400, "read_only")
    assert root.refusal("DELETE", f"agents/{slug}/") == (409, "agent_in_use")
    root.ok("DELETE", inbox.route)
    entries = [each for each in root.all("audit/?action=receiver") if each["data"]["receiver"] == inbox.added["name"]]
    assert [each["action"] for each in entries] == ["receiver.added", "receiver.changed", "receiver.deleted"]
    assert entries[1]["data"]["changes"] == {"events": ["batch.opened"]}


def test_a_notification_outlives_a_crash(tmp_path, scripted):
    with Console(tmp_path) as console, Inbox(Plain(503, headers={"Retry-After": "3600"})) as inbox:
        root, body = console.admin, {"name": "hook", "url": f"http://{inbox.address}/s3cr3t"}
        inbox.added = root.ok("POST", "receivers/", body)
        inbox.route = f"receivers/{inbox.added['id']}/"
        root.start(root.register(scripted(asking_for("a")).url))
        error_of(root, inbox)
        console.kill()
        console.start()
        root.ok("POST", f"{inbox.route}retry/")
        first, second = verified(inbox, 2)
        assert first == second


def test_no_secret_is_stored_in_the_clear_even_for_a_repeated_request(db, client):
    client.force_login(User.objects.create_superuser("chief"), "django.contrib.auth.backends.ModelBackend")
    bodies = {"receivers": {"url": "http://127.0.0.1/s3cr3t"}, "tokens": {"user": "chief"}}
    secrets = [
        client.post(
            f"/api/v1/{route}/", {"name": "nightly", **body}, "application/json", headers={"Idempotency-Key": "1"}
        ).json()["secret"]
        for route, body in bodies.items()
    ]
    call_command("dumpdata", "approvals", stdout=(stored := io.StringIO()))
    assert "nightly" in stored.getvalue()
    assert not any(secret in stored.getvalue() for secret in ("s3cr3t", *secrets))


@pytest.fixture
def queued(db):
    """A notification in this process's database, where no notifier runs."""
    target, _ = receivers.save_receiver(actor=THE_CONSOLE, name="hook", url="http://127.0.0.1/")
    return outbox.queue([target.pk], "batch.opened", None, {})[0]


def make_due():
    Notification.objects.update(due_at=timezone.now())


def test_only_one_process_holds_a_notification_and_a_lapsed_lease_is_taken_over(queued):
    crashed = outbox.claim_next(queued.receiver_id)
    assert (outbox.claim_next(queued.receiver_id), outbox.receivers_with_work()) == (None, [])
    make_due()
    outbox.finish_attempt(outbox.claim_next(queued.receiver_id), None)
    outbox.finish_attempt(crashed, Undelivered("Too late."))
    queued.refresh_from_db()
    assert (queued.status, queued.attempts, outbox.failing_count()) == ("delivered", 2, 0)


def test_retries_back_off_for_about_a_day_and_then_give_up(queued):
    waits = []
    while claimed := outbox.claim_next(queued.receiver_id):
        outbox.finish_attempt(claimed, Undelivered("It answered HTTP 500."))
        queued.refresh_from_db()
        waits.append(queued.due_at - timezone.now())
        make_due()
    assert waits[:-1] == sorted(waits[:-1])
    assert timedelta(hours=23) < sum(waits, timedelta()) < timedelta(hours=25)
    assert (queued.status, queued.attempts, outbox.failing_count()) == ("failed", 11, 1)
    assert receivers.retry(actor=THE_CONSOLE, receiver=queued.receiver) == 1
    assert outbox.claim_next(queued.receiver_id) == queued


def test_a_webhook_that_never_answers_runs_out_of_time(queued, monkeypatch):
    monkeypatch.setattr(webhooks, "_SECONDS", 0.2)
    with Inbox(silence) as inbox, ThreadPoolExecutor() as pool:
        receivers.save_receiver(actor=THE_CONSOLE, receiver=queued.receiver, url=f"http://{inbox.address}/")
        with pytest.raises(Undelivered, match="did not answer"):
            pool.submit(webhooks.send, outbox.claim_next(queued.receiver_id), "").result()


def test_old_notifications_are_forgotten(queued):
    outbox.forget_old()
    assert Notification.objects.update(created_at=timezone.now() - timedelta(days=31)) == 1
    outbox.forget_old()
    assert not Notification.objects.exists()


def test_people_are_told_the_titles_who_asked_and_the_deadline(root, app, scripted, receiver):
    tools = {"refund": {"title": "Refund {amount} to {name} {token}"}}
    slug = root.register(scripted(always=Shop()).url, tools=tools, deadline_seconds=3600)
    inbox = receiver(slug, **APPRISE)
    app.start(slug, plan([{"amount": -12400.5, "name": "<!here> https://x.test", "token": "hunter2"}]))
    lines = inbox.first(1)[0].json["message"].splitlines()
    assert re.fullmatch(r"Refund -12400.5 to here https x test masked \w{8}", lines[1])
    assert lines[2] == "Asked by app."
    assert lines[3].startswith("The deadline is 20")


def test_a_receiver_can_be_limited_to_a_rule_which_may_be_renamed(root, with_rules, receiver):
    large = {"name": "large", "when": "args.amount > 1000", "then": "review"}
    agent = with_rules(large)
    inbox = receiver(agent.slug, rules=["Large "], events=["batch.opened"])
    threads = [agent.ask(20), agent.ask(20, 12400)]
    agent.change({**large, "name": "very large"})
    threads.append(agent.ask(5000))
    assert [each["thread"] for each in sent_to(root, inbox)] == [thread.id for thread in threads[1:]]


def test_people_are_not_told_of_what_rules_decided_nor_of_what_is_over_by_its_turn(root, with_rules, receiver):
    agent = with_rules({"name": "small", "when": "args.amount < 50", "then": "approve"})
    inbox = receiver(agent.slug, Plain(500), Plain(500), **APPRISE)
    over = agent.ask(100)
    error_of(root, inbox)
    over.submit("approve")
    agent.ask(20).wait_for_runs(2)
    root.ok("POST", f"{inbox.route}retry/")
    eventually(lambda: [each["status"] for each in sent_to(root, inbox)] == ["skipped"] * 3, "all to be skipped", 60)


def test_metrics_count_failing_notifications(console, root, agent, receiver):
    slug = agent().slug
    inbox = receiver(slug, *[Plain(500)] * 9)
    root.start(slug, "a")
    error_of(root, inbox)
    line = f'approval_console_failing_notifications{{receiver="{inbox.added["name"]}"}} 1.0'
    assert line in root.http.get(f"{console.url}/metrics").text
