import re

import pytest
from django.db.models.signals import post_init

from approvals.access import Actor
from approvals.core.votes import Decision
from approvals.models import Agent, Batch, Item, Thread, User, Vote
from approvals.review import votes
from approvals.web.threads.timeline import RUNS_PER_PAGE

SCRIPTED = {"headers": {"X-Requested-With": "fetch"}}


def test_every_turn_of_a_long_thread_is_on_exactly_one_page(client, stock):
    path, seen, query = f"/threads/{stock(turns=2 * RUNS_PER_PAGE + 5).pk}/", [], ""
    while query is not None:
        page = client.get(path + query).text
        seen = [int(turn) for turn in re.findall(r">turn (\d+)<", page)] + seen
        query = (link := re.search(r'href="(\?until=\d+)">Show earlier', page)) and link[1]
    assert seen == list(range(1, 2 * RUNS_PER_PAGE + 6))


def test_an_update_draws_only_the_cards_that_changed(client, stock):
    thread = stock(items=3)
    known = " ".join(re.findall('data-revision="(.*?)"', client.get(f"/threads/{thread.pk}/").text))
    item = thread.current_batch.items.get(position=1)
    drawn = client.post(f"/items/{item.pk}/vote/", {"choice": "approve", "known": known}, **SCRIPTED).json()["html"]
    assert re.findall('data-number="(.)"', drawn) == ["2"]


@pytest.mark.parametrize("version", ["", "1", "two"])
def test_a_submit_without_the_current_version_sends_nothing(client, stock, version):
    batch = stock().current_batch
    client.post(f"/items/{batch.items.get().pk}/vote/", {"choice": "approve"})
    reply = client.post(f"/batches/{batch.pk}/submit/", {"version": version}, follow=True)
    assert "The batch has changed since you read it" in reply.text
    assert Batch.objects.get().status == "open"


def test_agreeing_with_an_edit_that_has_since_changed_is_refused(client, stock):
    item, bob = stock().current_batch.items.get(), Actor(User.objects.create(username="bob", role="reviewer"))
    votes.cast_vote(actor=bob, item=item, vote=Decision("approve", edited_arguments={"target": "small"}))
    choice = f"agree:{item.votes.get().pk}"
    votes.cast_vote(actor=bob, item=item, vote=Decision("approve", edited_arguments={"target": "everything"}))
    assert client.post(f"/items/{item.pk}/vote/", {"choice": choice}, **SCRIPTED).status_code == 409
    assert item.votes.count() == 1


def test_a_vote_whose_voter_lost_the_right_is_shown_as_not_counting(client, stock):
    thread, gone = stock(), User.objects.create(username="bob", role="reviewer", is_active=False)
    Vote.objects.create(item=thread.current_batch.items.get(), user=gone, action="approve")
    page = client.get(f"/threads/{thread.pk}/").text
    assert "no longer counts" in page
    assert "1 undecided" in page


def test_arguments_that_are_missing_or_disagree_say_so(client, stock):
    thread = stock(items=2)
    Item.objects.filter(position=0).update(argument_sources={})
    Item.objects.filter(position=1).update(argument_sources={"interrupt": '{"sum": 10}', "stream": '{"sum": 9999}'})
    page = client.get(f"/threads/{thread.pk}/").text
    assert "The arguments were not received" in page
    assert re.search("different arguments in its stream.*9999", page)


def test_the_agents_page_shows_its_dialect_and_limits_and_admins_its_last_error(client, reviewer, stock):
    Agent.objects.update(last_dialect="langgraph", last_error="HTTP 502 at db-7", last_error_at=reviewer.date_joined)
    page = client.get("/agents/deployer/").text
    assert re.search("Recognised</dt><dd>LangGraph.*Known limits</dt><dd><ul", page, re.DOTALL)
    assert "db-7" not in page
    assert "127.0.0.1:1" not in page
    reviewer.role = "admin"
    reviewer.save()
    assert "HTTP 502 at db-7" in client.get("/agents/deployer/").text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "Not yet"),
        ({"last_dialect": "standard"}, "No framework that the console knows.*comes as a question"),
        ({"last_dialect": "standard", "dialect": "mastra"}, "Set by an admin</dt><dd>Mastra"),
    ],
)
def test_the_agents_page_says_when_no_framework_was_recognised(client, stock, settings, words):
    Agent.objects.update(**settings)
    assert re.search(words, client.get("/agents/deployer/").text)


def test_a_form_without_its_csrf_token_gets_a_page_that_says_what_to_do(client, stock):
    client.handler.enforce_csrf_checks = True
    reply = client.post(f"/items/{stock().current_batch.items.get().pk}/vote/", {"choice": "approve"})
    assert (reply.status_code, Vote.objects.count()) == (403, 0)
    assert "reload the page" in reply.text


def test_a_contradicted_record_heads_the_panel_of_a_stuck_thread_with_its_advice(client, stock):
    thread = stock()
    thread.batches.update(status="stalled", stall="unknown")
    Thread.objects.update(status="blocked", needs_attention=True)
    said = {"code": "confirmation_contradicted", "level": "warning", "message": "They differ.\n\nLook again."}
    thread.findings.create(run=thread.runs.get(), call_number=1, key="key", **said)
    panel = client.get(f"/threads/{thread.pk}/").text.partition('id="trouble"')[2].partition("Technical details")[0]
    assert re.search("Accounts of a call disagree.*They differ.*Look again.*The decisions were sent", panel, re.DOTALL)


def test_neither_the_page_nor_a_vote_reads_every_user(client, stock):
    thread = stock(items=3)
    Agent.objects.update(allow_self_approval=False)
    Thread.objects.update(on_behalf_of="Zoe")
    User.objects.bulk_create(User(username=f"user-{number}", role="reviewer") for number in range(2000))
    loaded = []

    def note(instance, **_):
        loaded.append(instance)

    post_init.connect(note, sender=User)
    page = client.get(f"/threads/{thread.pk}/").text
    client.post(f"/items/{thread.current_batch.items.first().pk}/vote/", {"choice": "approve"}, **SCRIPTED)
    post_init.disconnect(note, sender=User)
    assert (Vote.objects.count(), len(loaded) < 20, "user-1" in page) == (1, True, False)

    client.post(f"/batches/{thread.current_batch_id}/assignee/", {"user": " user-1999 "}, **SCRIPTED)
    assert Batch.objects.get().assignee.username == "user-1999"
