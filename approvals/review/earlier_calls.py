"""What else an agent has called about the same thing, in any thread. Cards tell of it, and rules give way to it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Window
from django.db.models.functions import Coalesce, RowNumber
from django.utils import timezone

from approvals.core.calls import CallStatus
from approvals.core.tools import Description
from approvals.core.votes import Action
from approvals.models import Item, ToolCall, Vote
from approvals.presenting import lookups

_LISTED_FOR = timedelta(days=90)
_BINDS_RULES_FOR = timedelta(days=1)
_MOST_LISTED = 5
_MOST_READ = 20
_MOST_QUERIES = 10
_SUBJECT_COLUMNS = ("subject", "proposed_subject")
_COLUMNS = (
    *("thread", "number", "run_number", "name", "status", "decision", "reason", "argument_sources"),
    *("edited_arguments", "created_at", "ended_entry__at"),
)
_MAY_HAVE_RUN = (CallStatus.EXECUTED, CallStatus.FAILED, CallStatus.UNCONFIRMED)
_REFUSED = (CallStatus.REJECTED, CallStatus.CANCELLED, CallStatus.EXPIRED)
_REPEATED = "a call about the same subject was approved, or rejected by a person, within the last day"
_NOT_KNOWN_YET = "the console is still looking for earlier calls about the same subject"


class _Candidate(NamedTuple):
    """This is as much of a call as it takes to choose those that are listed."""

    pk: UUID
    status: str
    created_at: datetime
    ended_entry__at: datetime | None
    subject: UUID | None
    proposed_subject: UUID | None


def time_of(call: ToolCall) -> datetime:
    """Say when it ended or, failing that, when it was proposed."""
    if call.ended_entry:
        return call.ended_entry.at
    return call.created_at


def of(items: Collection[Item]) -> dict[Item, list[ToolCall]]:
    """List the latest other calls about each item's subject, newest first. After a submit, later ones are left out."""
    subjects = {item: _subjects_of(item) for item in items}
    calls_by_subject = _latest({subject for each in subjects.values() for subject in each})
    since = timezone.now() - _LISTED_FOR
    chosen = {}
    for item, its_subjects in subjects.items():
        until = item.batch.submitted_at
        calls = {call for subject in its_subjects for call in calls_by_subject[subject]}
        recent = [call for call in calls if (call.ended_entry__at or call.created_at) > since]
        others = [call for call in recent if call.pk != item.tool_call_id and not (until and call.created_at > until)]
        chosen[item] = [call.pk for call in _most_telling(others)]
    rows = ToolCall.objects.select_related("ended_entry").only(*_COLUMNS).in_bulk(set(chain(*chosen.values())))
    return {item: [rows[pk] for pk in ids if pk in rows] for item, ids in chosen.items()}


def _subjects_of(item: Item) -> set[UUID]:
    """An edit may have turned it to another subject."""
    agent = item.batch.thread.agent
    description = Description.of(agent.tools, item.tool)
    versions = (item.arguments, item.decision and item.decision["edited_arguments"])
    return {subject for each in versions if (subject := lookups.subject_of(agent.pk, item.tool, description, each))}


def _latest(subjects: Collection[UUID]) -> dict[UUID, list[_Candidate]]:
    """Most subjects have few calls, and one query reads them all. Only if that finds many are the latest picked."""
    calls = ToolCall.objects.values_list(*_Candidate._fields)
    few = _MOST_READ + 2 * len(subjects)
    rows = list(calls.filter(_about(subjects))[: few + 1])
    if len(rows) > few:
        rows = [row for column in _SUBJECT_COLUMNS for row in _latest_by(column, calls, subjects)]
    found = defaultdict(list)
    for call in map(_Candidate._make, set(rows)):
        for column in _SUBJECT_COLUMNS:
            found[getattr(call, column)].append(call)
    return found


def _latest_by(column: str, calls: QuerySet[ToolCall, Any], subjects: Collection[UUID]) -> list[Any]:
    """A query for each subject reads only its latest calls. One for many subjects must number all of theirs."""
    if len(subjects) <= _MOST_QUERIES:
        return [row for subject in subjects for row in calls.filter(**{column: subject}).order_by("-pk")[:_MOST_READ]]
    numbered = ToolCall.objects.filter(**{f"{column}__in": subjects}).alias(place=Window(RowNumber(), column, "-id"))
    return list(calls.filter(pk__in=list(numbered.filter(place__lte=_MOST_LISTED + 1).values_list("pk", flat=True))))


def last_decided_elsewhere(items: Collection[Item]) -> dict[Item, datetime]:
    """For those of one batch's items whose subject was approved or rejected in another batch, say when it last was."""
    subjects = {item: _subjects_of(item) for item in items}
    calls = ToolCall.objects.filter(_about({subject for each in subjects.values() for subject in each}))
    others = calls.exclude(pk__in=[item.tool_call_id for item in items if item.tool_call_id])
    votes = Vote.objects.filter(item__tool_call__in=others, counts=True).exclude(action=Action.CANCEL)
    votes = votes.exclude(item__batch__in={item.batch_id for item in items})
    by_subject = votes.order_by().values_list(*(f"item__tool_call__{column}" for column in _SUBJECT_COLUMNS))
    times = defaultdict(list)
    for *its_subjects, at in by_subject.annotate(last=Max(Coalesce("item__batch__submitted_at", "at"))):
        for subject in its_subjects:
            times[subject].append(at)
    found = {}
    for item in items:
        if moments := [at for subject in subjects[item] for at in times[subject]]:
            found[item] = max(moments)
    return found


def _about(subjects: Collection[UUID]) -> Q:
    return Q(subject__in=subjects) | Q(proposed_subject__in=subjects)


def _most_telling(calls: list[_Candidate]) -> list[_Candidate]:
    """The latest of each status comes first, so that many that wait cannot crowd out the one that ran."""
    calls = sorted(calls, key=lambda call: call.pk, reverse=True)
    latest_by_status = {call.status: call for call in reversed(calls)}
    telling = [latest_by_status[status] for status in (*_MAY_HAVE_RUN, *CallStatus) if status in latest_by_status]
    chosen = list(dict.fromkeys([*telling, *calls]))[:_MOST_LISTED]
    return [call for call in calls if call in chosen]


def with_a_declared_subject(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if Description.of(item.batch.thread.agent.tools, item.tool).subject]


def barred(items: Sequence[Item]) -> dict[Item, str]:
    """Find which of one batch's items no rule may let through, and say why. Each must have a declared subject.

    The caller holds the agent's `RuleLock`, so that of two threads that race, the second sees the first one's approval.
    """
    if items and items[0].batch.thread.agent.outdated_below:
        return dict.fromkeys(items, _NOT_KNOWN_YET)
    subjects = {item: _subjects_of(item) for item in items}
    about_them = _about({subject for each in subjects.values() for subject in each})
    calls = ToolCall.objects.filter(about_them, _has_been_decided())
    calls_by_subject: dict[UUID | None, set[UUID]] = defaultdict(set)
    for pk, *its_subjects in calls.values_list("pk", *_SUBJECT_COLUMNS):
        for subject in its_subjects:
            calls_by_subject[subject].add(pk)

    found = {}
    for item in items:
        own = item.tool_call_id or item.pk
        if any(calls_by_subject[subject] - {own} for subject in subjects[item]):
            found[item] = _REPEATED
        for subject in subjects[item]:  # It is about to be approved, which binds the rest of its batch.
            calls_by_subject[subject].add(own)
    return found


def _has_been_decided() -> Q:
    """A vote counts from when it is cast, because its batch may wait for other items."""
    since = timezone.now() - _BINDS_RULES_FOR
    is_recent = Q(at__gt=since) | Q(item__batch__submitted_at__gt=since) | Q(item__tool_call__status=CallStatus.WAITING)
    votes = Vote.objects.filter(is_recent, item__tool_call=OuterRef("pk"), counts=True)
    by_people = votes.filter(user__isnull=False)
    is_approved = Q(Exists(votes.filter(action__in=[Action.APPROVE, Action.RESPOND]))) & ~Q(status__in=_REFUSED)
    is_rejected = Q(Exists(by_people.filter(action=Action.REJECT))) | Q(Exists(by_people), status=CallStatus.REJECTED)
    return is_approved | is_rejected | Q(status__in=_MAY_HAVE_RUN, created_at__gt=since)
