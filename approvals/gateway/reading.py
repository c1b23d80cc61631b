"""Reading a thread's record in bounded pages, with as few queries as each one needs."""

from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Left, Length

from approvals.core.relay.run import Frame, Page, Relay
from approvals.models import Event, Message, Run, Thread, ThreadStatus
from approvals.models.prepared import prepared
from approvals.services import store

_PAGE_FRAMES = 1000
_PAGE_CHARACTERS = 500_000
_SMALL = 2000  # larger frames are fetched only once they are known to fit the page


class Standing(NamedTuple):
    thread_id: UUID
    version: int
    sequence: int
    status: str
    batch_id: UUID | None
    turn: int

    @property
    def pause(self) -> tuple[object, ...]:
        """What stays the same while reviewers vote."""
        return self.sequence, self.status, self.batch_id, self.turn


@prepared
def _standing(thread_id: UUID) -> QuerySet[Thread, Any]:
    columns = ("pk", "version", "sequence", "status", "current_batch", "turn")
    return Thread.objects.filter(pk=thread_id).values_list(*columns)


@prepared
def _beginnings(thread_id: UUID, after: int, reach: int) -> QuerySet[Event, Any]:
    events = Event.objects.filter(thread=thread_id, sequence__gt=after, sequence__lte=reach)
    return events.order_by("sequence").values_list("sequence", "run__number", Left("data", _SMALL), Length("data"))


@prepared
def _holders(thread_id: UUID, version: int) -> QuerySet[Message, Any]:
    messages = Message.objects.filter(thread=thread_id, version__gt=version, role="assistant")
    return messages.values_list("message_id", "calls")


@prepared
def last_run(thread_id: UUID) -> QuerySet[Run]:
    return Run.objects.filter(thread=thread_id).order_by("-number").only("number", "status", "error")[:1]


def standing(thread_id: UUID) -> Standing:
    return Standing(*_standing(thread_id)[0])


def read(now: Standing, sequence: int, version: int, relay: Relay) -> tuple[Page, bool]:
    """What came after this sequence number and version, and whether the calls were looked at."""
    page = _frames(now, sequence) if sequence < now.sequence else Page([], sequence)
    if relay.state_moved and (runs := {frame.run for frame in page.frames} - {relay.run}):
        requests = Run.objects.filter(thread=now.thread_id, number__in=runs).values_list("number", "request")
        page.starting_states = {run: request["state"] for run, request in requests if request}
    # Most pages are only text. Whatever this misses, the page that ends the run brings.
    about_calls = any("TOOL_CALL" in frame.text or "MESSAGES_SNAPSHOT" in frame.text for frame in page.frames)
    if not (with_calls := version < now.version and (about_calls or now.status != ThreadStatus.RUNNING)):
        return page, with_calls
    if calls := store.calls_since(now.thread_id, version):
        holders = _holders(now.thread_id, version)
        page.calls, page.holders = calls, {number: name for name, numbers in holders for number in numbers}
    return page, with_calls


def _frames(now: Standing, after: int) -> Page:
    reach = min(now.sequence, after + _PAGE_FRAMES)
    frames, large, characters = [], [], 0
    for sequence, run, beginning, size in _beginnings(now.thread_id, after, reach):
        if characters > _PAGE_CHARACTERS:
            reach = sequence - 1
            break
        characters += size
        frames.append(Frame(sequence, run, beginning))
        large += [sequence] if size > _SMALL else []
    if large:
        whole = dict(Event.objects.filter(thread=now.thread_id, sequence__in=large).values_list("sequence", "data"))
        frames = [frame._replace(text=whole.get(frame.sequence, frame.text)) for frame in frames]
    return Page(frames, reach)
