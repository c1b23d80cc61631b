"""The frame around a change that is only the progress of runs, for many threads at once."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.models import Thread
from approvals.models.prepared import prepared

from .changes import announce


@prepared
def _locked(thread_ids: list[UUID]) -> QuerySet[Thread]:
    return Thread.objects.filter(pk__in=thread_ids).order_by("pk").select_for_update().only("version", "sequence")


@contextmanager
def progressing(thread_ids: Collection[UUID]) -> Iterator[list[Thread]]:
    """Like `changing`, but only `sequence` may be set, and nothing is derived. Threads are locked in order."""
    with transaction.atomic():
        threads = _locked(list(thread_ids))
        for thread in threads:
            thread.version += 1
        yield threads
        now, key = connection.ops.adapt_datetimefield_value(timezone.now()), Thread._meta.pk
        with connection.cursor() as cursor:
            cursor.executemany(
                f"UPDATE {Thread._meta.db_table} SET version = %s, sequence = %s, updated_at = %s WHERE id = %s",
                [(each.version, each.sequence, now, key.get_db_prep_value(each.pk, connection)) for each in threads],
            )
        for thread in threads:
            announce(thread, streaming=True)
