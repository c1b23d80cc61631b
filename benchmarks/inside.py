"""What runs in a console's own shell: filling its tables, and counting a page's queries."""

import random
import statistics
import time
from collections import Counter
from contextlib import nullcontext
from datetime import timedelta
from unittest import mock

from django.conf import settings
from django.db import connection, models, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.core import figures
from approvals.core.votes import Decision
from approvals.models import (
    Agent,
    AuditEntry,
    Batch,
    DailyFigure,
    Finding,
    Item,
    Message,
    Run,
    Thread,
    ThreadInput,
    ToolCall,
    Turn,
    User,
    Vote,
)
from approvals.review import earlier_calls

_THREAD_PATHS = {Thread: "pk", Item: "batch__thread", Vote: "item__batch__thread"} | dict.fromkeys(
    (ThreadInput, Turn, Run, Batch, Message, ToolCall, Finding, AuditEntry), "thread"
)


def multiply(shares: dict[str, range], count: int) -> None:
    """Copy real threads, with all their rows but raw events. Of each hundred copies, a thread gets its `shares`."""
    with transaction.atomic(), connection.cursor() as cursor:
        for model, path in _THREAD_PATHS.items():
            fields = model._meta.concrete_fields
            columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
            for thread, share in shares.items():
                originals, parameters = model.objects.filter(**{path: thread}).values("pk").query.sql_with_params()
                cursor.execute(
                    f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {count}) "
                    f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {', '.join(map(_copied, fields))} "
                    f"FROM copies, {model._meta.db_table} WHERE {model._meta.pk.column} IN ({originals}) "
                    f"AND n - n / 100 * 100 BETWEEN {share[0]} AND {share[-1]}",
                    parameters,
                )
    if connection.vendor == "postgresql":  # as autovacuum would have, while the rows came over months
        connection.cursor().execute("VACUUM ANALYZE")


def _copied(field: models.Field) -> str:
    column = connection.ops.quote_name(field.column)
    if field.name == "external_id":
        return f"{column} || n"
    if field.name == "grant_hash":
        return "NULL"
    if not (field.primary_key or field.related_model in _THREAD_PATHS):
        return column
    # An id begins with its time, which the copy's number replaces.
    digits = f"substr(CAST(1000000000000 + n AS text), 2) || substr(replace(CAST({column} AS text), '-', ''), 13)"
    return f"CAST({digits} AS {field.db_type(connection)})"


def count_calls(count: int) -> None:
    """Fill Insights as this many calls would have: of 10 tools over 30 days, half of them decided by rules."""
    chance, now, counts = random.Random(0), timezone.now(), Counter()
    for _ in range(count):
        decided_at = now - timedelta(days=chance.randrange(30))
        asked_at = decided_at - timedelta(seconds=chance.lognormvariate(5, 1.5))
        action, status = ("reject", "rejected") if chance.random() < 0.1 else ("approve", "executed")
        decision = Decision(action, by=[chance.choice(["ann", "rule:small"])])
        times = {"asked_at": asked_at, "decided_at": decided_at}
        tool = f"tool_{chance.randrange(10)}"
        counts.update(dict(figures.changes(tool, decision, **times, carried=False, was="", now=status)))
    agent = Agent.objects.get()
    DailyFigure.objects.bulk_create(DailyFigure(agent=agent, count=n, **each._asdict()) for each, n in counts.items())


def survey(name: str, paths: list[str]) -> dict:
    """A session for this user, and how many queries each page takes."""
    client, queries = Client(SERVER_NAME="localhost"), []
    client.force_login(User.objects.get(username=name), "django.contrib.auth.backends.ModelBackend")
    for path in paths:
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200, path
        queries.append(len(captured))
    return {"session": client.cookies[settings.SESSION_COOKIE_NAME].value, "queries": queries}


def time_earlier_calls(name: str, thread_id: str) -> list[float]:
    """The median milliseconds of a thread's page as it is, and with no look for earlier calls."""
    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.get(username=name), "django.contrib.auth.backends.ModelBackend")
    without = mock.patch.object(earlier_calls, "of", lambda items: dict.fromkeys(items, ()))
    samples: list[list[float]] = [[], []]
    for _ in range(101):
        for times, side in zip(samples, (nullcontext(), without), strict=True):
            with side:
                began = time.perf_counter()
                page = client.get(f"/threads/{thread_id}/").text
                times.append((time.perf_counter() - began) * 1000)
            assert ('earlier-call"' in page) == (side is not without)
    return [statistics.median(times) for times in samples]
