"""Erasing the content of idle threads, from the audit trail too. `core/erasure.py` says what stays."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db.models import CharField, QuerySet
from django.db.models.functions import Cast, Lower
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from approvals import access, audit
from approvals.access import Actor
from approvals.accounts import repeated_forms
from approvals.common.errors import Conflict
from approvals.core import erasure
from approvals.core.end_users import comparable, shown_name
from approvals.core.erasure import ERASED
from approvals.core.values import Json, as_dict
from approvals.models import (
    Agent,
    Event,
    Item,
    Note,
    Request,
    StoredAnswer,
    Thread,
    ThreadInput,
    ThreadStatus,
    Vote,
    request_fields,
)
from approvals.models.fields import new_id
from approvals.models.pieces import in_groups
from approvals.presenting import secrets
from approvals.review.giving_up import require_as_seen
from approvals.threads.locking import lock_thread

from . import pruning, space

_AnswersByKey = dict[object, list[tuple[UUID, object]]]  # Each entry has a row's own id, and the `id` in its answer.

_NO_ARGUMENTS = {"call_id": "", "argument_sources": {}}
_NO_ANSWER = {"reason": "", "edited_arguments": None}


class Person(NamedTuple):
    """An end user. Two applications may give one name to different people, and so may one in two letter cases."""

    name: str
    requester: str

    def __str__(self) -> str:
        return shown_name(self.name, self.requester)

    def thread_ids(self) -> list[UUID]:
        threads = Thread.objects.filter(on_behalf_of=self.name, requester__username=self.requester)
        return list(threads.order_by("pk").values_list("pk", flat=True))


def people_named(name: str, requester: str | None) -> list[Person]:
    """Find who this may be, in any letter case, since a request to be forgotten seldom spells a name exactly.

    Among one requester's end users, the exact name wins.
    """
    threads = Thread.objects.filter(on_behalf_of__gt="").exclude(on_behalf_of=ERASED)
    if requester is not None:
        threads = threads.filter(requester__username=requester)
    everyone = [
        Person(each or "", by) for each, by in threads.values_list("on_behalf_of", "requester__username").distinct()
    ]
    if requester is not None and Person(name, requester) in everyone:
        return [Person(name, requester)]
    return sorted(person for person in everyone if comparable(person.name) == comparable(name))


def unchanged_for(days: int) -> QuerySet[Thread]:
    pruning.require_days(days, "erase-days")
    return Thread.objects.filter(erased_at=None, updated_at__lt=timezone.now() - timedelta(days=days)).order_by("pk")


def idle(thread_ids: list[UUID]) -> list[UUID]:
    threads = Thread.objects.filter(status=ThreadStatus.IDLE).order_by("pk").values_list("pk", flat=True)
    return [pk for some in in_groups(thread_ids) for pk in threads.filter(pk__in=some)]


def erase_thread(*, actor: Actor, thread: Thread, run_number: int | None = None) -> Thread:
    """`run_number` is that of the last run which the actor has seen."""
    access.require_admin(actor)
    require_as_seen(thread, run_number)
    if not list(erase(actor=actor, thread_ids=[thread.pk])):
        raise Conflict("thread_busy", "Only an idle thread can be erased. Finish it or give it up first.")
    space.empty_log()
    return Thread.objects.get(pk=thread.pk)


def erase(
    *, actor: Actor, thread_ids: list[UUID], still_due: QuerySet[Thread] | None = None, with_name: bool = False
) -> Iterator[UUID]:
    """Erase those that are idle, each in a transaction of its own, and yield each when it is done.

    Long work takes a while, so a thread that is no longer among `still_due` when its turn comes is left.
    """
    access.require_admin(actor)
    # The table is read whole only once. Ids rise with time, so each thread then needs only what came since.
    began = new_id()
    earlier = _stored_answers(StoredAnswer.objects.all())
    for thread_id in idle(thread_ids):
        due = (Thread.objects if still_due is None else still_due).filter(pk=thread_id, status=ThreadStatus.IDLE)
        # They are too many for one transaction.
        pruning.in_steps(Event.objects.filter(thread__in=due), QuerySet.delete)
        with lock_thread(thread_id) as thread:
            if not due.exists():
                continue
            _erase_stored_answers(thread, earlier, _stored_answers(StoredAnswer.objects.filter(pk__gt=began)))
            _erase_conversation(thread)
            _erase_reviews(thread)
            _erase_runs(thread)
            thread.secrets.all().delete()
            thread.has_secrets = False
            thread.audit_entries.all().erase(erasure.audit_data)
            if with_name and thread.on_behalf_of:
                _erase_name(thread)
            if not thread.erased_at:
                thread.external_id = Thread.erased_id(thread.external_id)
            thread.title = "Erased thread"
            thread.erased_at = timezone.now()
            audit.record(actor, "thread.erased", thread)
        yield thread_id


def _erase_name(thread: Thread) -> None:
    instead = shown_name(ERASED, thread.requester.username)
    without_name = partial(erasure.without_name, shown_as=thread.requester_name, shown_instead=instead)
    thread.audit_entries.all().erase(without_name)
    items = Item.objects.filter(batch__thread=thread)
    for pk, decision in list(items.filter(decision__isnull=False).values_list("pk", "decision")):
        if (left := without_name(decision)) != decision:
            items.filter(pk=pk).update(decision=left)
    Vote.objects.filter(item__batch__thread=thread).exclude(on_behalf_of="").update(on_behalf_of=ERASED)
    thread.on_behalf_of = ERASED
    repeated_forms.forget_answers()


def _erase_conversation(thread: Thread) -> None:
    thread.messages.all().delete()
    Request.objects.filter(thread=thread).update(job="", body_digest="")
    thread.pending_notes = []
    thread.turns.update(options={}, sealed_headers="")
    ThreadInput.objects.filter(thread=thread).update(state={}, client_message_ids={}, session_id="")
    for call in thread.calls.only("thread", "evidence", "receipt"):
        receipt = call.receipt and {"status": call.receipt["status"], "result": None}
        thread.calls.filter(pk=call.pk).update(evidence=erasure.evidence(call.evidence), receipt=receipt)
    reported: Json = {"aliases": [], "sent_payloads": [], "result": None, "call_fields": {}, "result_fields": {}}
    lookups = {"search_text": Lower("name"), "subject": None, "proposed_subject": None}
    thread.calls.update(**_NO_ARGUMENTS, **_NO_ANSWER, **reported, **lookups, version=thread.version)


def _erase_reviews(thread: Thread) -> None:
    items = Item.objects.filter(batch__thread=thread)
    for item in items.only("batch", "decision", "ruling"):
        ruling = item.ruling and {**item.ruling, "reason_for_review": item.ruling["reason_for_review"] and ERASED}
        items.filter(pk=item.pk).update(decision=erasure.decision(item.decision), ruling=ruling)
    unset = dict.fromkeys(("facts", "response_schema", "edit_schema", "state_change", "before"))
    items.update(**_NO_ARGUMENTS, **unset, interrupt_id="", message="", metadata={}, answer_format={}, search_text="")
    Vote.objects.filter(item__batch__thread=thread).update(**_NO_ANSWER, payload=None)
    Note.objects.filter(batch__thread=thread).delete()
    thread.findings.update(message=ERASED, key=Cast("pk", CharField()))


def _erase_runs(thread: Thread) -> None:
    """An error can quote the agent. Without its grant, a late receipt can bring no result back."""
    failed = thread.runs.exclude(error="")
    errors = set(failed.values_list("error", flat=True))
    errors |= {secrets.masks_of(thread).reported(error) for error in errors}
    Agent.objects.filter(pk=thread.agent_id, last_error__in=errors).update(last_error=ERASED)
    failed.update(error=ERASED)
    thread.runs.update(**dict.fromkeys(request_fields()), grant_hash=None)
    thread.events.all().delete()
    thread.pieces.all().delete()


def _stored_answers(rows: QuerySet[StoredAnswer]) -> _AnswersByKey:
    """Index them by their thread's id or, since a note's answer names no thread, by the note's time and text."""
    found: _AnswersByKey = defaultdict(list)
    for pk, stored in rows.values_list("pk", "answer").iterator():
        answer = as_dict(stored)
        is_note = "from_client" in answer
        key: object
        if is_note:
            key = (parse_datetime(answer["at"]), answer["text"])
        else:
            key = answer.get("thread", answer.get("id"))
        found[key].append((pk, answer.get("id")))
    return found


def _erase_stored_answers(thread: Thread, *indexes: _AnswersByKey) -> None:
    """The rows stay, so that a repeated request is still not carried out again."""
    keys = [str(thread.pk), *Note.objects.filter(batch__thread=thread).values_list("at", "text")]
    for pk, answer_id in (each for index in indexes for key in keys for each in index.get(key, ())):
        StoredAnswer.objects.filter(pk=pk).update(answer={"id": answer_id, "erased": True})
