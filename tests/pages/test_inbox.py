import html
import re

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from approvals.models import Agent, AuditEntry, Receiver, Thread, Vote
from approvals.web.inbox import queries

from .stock import stock_thread


def titles(client, path):
    """Give the threads' own titles on every page, one list to a page."""
    pages = []
    while path:
        page = client.get(path).text
        pages.append([Thread.objects.get(pk=pk).title for pk in re.findall('<li id="row-(.*?)"', page)])
        path = (link := re.search('rel="next" href="(.*?)"', page)) and "/" + html.unescape(link[1])
    return pages


def test_the_longest_wait_comes_first_and_history_starts_with_the_newest(client, stock, monkeypatch):
    monkeypatch.setattr(queries, "PAGE_SIZE", 2)
    for title in "abcd":
        stock(title=title, waiting=title != "b")
    assert titles(client, "/") == [["a", "c"], ["d"]]
    assert titles(client, "/?view=history") == [["d", "c"], ["b", "a"]]
    assert "<title>(3) Inbox" in client.get("/").text


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("q=éCOLE", ["École 100%"]),
        ("q=100%25", ["École 100%"]),
        ("q=REFUND", ["Old pallet"]),
        ("q=STRASSE-2+pallet", ["Old pallet"]),
        ("q=“pallet old”", []),
        ("q=(é", []),
        ("tool=deploy", ["École 100%"]),
        ("agent=another", []),
    ],
)
def test_search_and_filters_cover_titles_tools_and_arguments(client, stock, query, found):
    stock(title="École 100%")
    stock(title="Old pallet", tool="refund", items=2)
    assert titles(client, f"/?{query}") == titles(client, f"/?view=history&{query}") == [found]


@pytest.mark.parametrize(("first_attempt", "shown"), [("not_run", 2), ("executed", 3)])
def test_history_counts_a_call_that_was_asked_for_again_once_unless_both_ran(client, stock, first_attempt, shown):
    thread = stock(items=3, waiting=False)
    thread.calls.filter(number=2).update(status=first_attempt)
    thread.calls.filter(number=3).update(retry_of=2)
    page = client.get("/?view=history").text
    assert (f"<b>\u00d7{shown}</b>" in page, "Straße-2" in page) == (True, first_attempt == "executed")


def test_history_previews_the_retries_of_a_threads_first_calls(client, stock):
    thread = stock(items=6, waiting=False)
    thread.calls.filter(number__lte=3).update(status="not_run")
    thread.calls.filter(number__gt=3).update(retry_of=F("number") - 3)
    assert re.findall("Straße-(.)", client.get("/?view=history").text) == ["4", "5", "6"]


def test_a_search_through_history_goes_a_window_at_a_time_and_misses_nothing(client, stock, monkeypatch):
    monkeypatch.setattr(queries, "SEARCH_WINDOW", 2)
    for title in ("needle 1", "hay", "hay", "needle 2", "hay"):
        stock(title=title, waiting=False)
    assert titles(client, "/?view=history&q=needle") == [["needle 2"], [], ["needle 1"]]
    assert "Older threads have not been searched" in client.get("/?view=history&q=needle").text


@pytest.mark.parametrize("history", [0, 25])
def test_work_outside_a_reviewers_groups_is_in_no_list_count_or_menu(client, stock, history):
    for _ in range(history):
        AuditEntry.objects.create(actor="app", action="thread.started", thread=stock(waiting=False))
    agent = Agent.objects.create(slug="payroll", url="http://127.0.0.1:1/")
    agent.reviewer_groups.add(Group.objects.create(name="finance"))
    hidden = stock_thread(agent, stock(title="mine").requester, title="secret", tool="secret_tool")
    for thread in (hidden, None):
        AuditEntry.objects.create(actor="secret", action="agent.changed", thread=thread)
    assert "secret" not in client.get("/audit/").text
    for path in ("/", "/?view=history"):
        page = client.get(path).text
        assert "secret" not in page
        assert "<title>(1) Inbox" in page


def test_next_goes_round_the_queue_and_passes_what_waits_only_for_others(client, reviewer, stock):
    first, voted, last = stock(), stock(), stock()
    Vote.objects.create(item=voted.current_batch.items.get(), user=reviewer, action="approve")
    assert client.get(f"/next/?after={first.current_batch_id}").url == f"/threads/{last.pk}/"
    assert client.get(f"/next/?after={last.current_batch_id}").url == f"/threads/{first.pk}/"
    assert client.get("/next/?tool=refund").url == "/?tool=refund"


@pytest.mark.parametrize("value", ["%00", "%ED%A0%80", "-1", "9" * 600, "%C2%B2", "0001-01-01T00:00%2B23:00"])
def test_no_query_string_breaks_a_page(client, stock, value):
    thread = f"/threads/{stock().pk}/"
    names = "view agent tool q after until show before thread actor action since token"
    for path in ("/", "/next/", "/start/", "/audit/", thread, f"{thread}events/", f"{thread}runs/1/"):
        for query in ("&".join(f"{name}={value}" for name in names.split()), f"since={value}&q={value}"):
            assert client.get(f"{path}?{query}").status_code in (200, 302, 400)


def test_the_number_of_queries_does_not_grow_with_the_work(client, stock):
    def cost(thread):
        with CaptureQueriesContext(connection) as made:
            for path in ("/", "/?view=history&q=ship", f"/threads/{thread.pk}/"):
                assert client.get(path).status_code == 200
        return len(made)

    for _ in range(20):
        stock(waiting=False)
    small = cost(stock(turns=2))
    for number in range(20):
        stock(items=3, waiting=bool(number % 2))
    assert cost(stock(turns=100, items=40)) == small


def test_only_admins_are_told_of_failing_notifications(client, reviewer):
    Receiver.objects.create(name="Slack", failing_since=reviewer.date_joined)
    assert "are failing" not in client.get("/").text
    reviewer.role = "admin"
    reviewer.save()
    assert "Notifications to 1 receiver are failing" in client.get("/").text


def test_next_skips_a_batch_that_the_reviewer_asked_for_in_someone_elses_thread(client, stock, reviewer):
    asked_for, other = stock(), stock()
    Agent.objects.update(allow_self_approval=False)
    asked_for.turns.update(sender=reviewer)
    assert client.get("/next/").url == f"/threads/{other.pk}/"
