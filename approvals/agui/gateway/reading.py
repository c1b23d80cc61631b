"""Reading a thread's recorded events and changed calls for a client, a bounded page at a time."""

from collections import defaultdict

from django.db.models import Q
from django.db.models.functions import Left, Length

from approvals.calls import store
from approvals.core.calls import CallStatus, action_of
from approvals.core.items import Kind
from approvals.core.runs import RunKind
from approvals.core.values import Json
from approvals.core.votes import Action, Decision
from approvals.models import ACTIVE, Batch, BatchStatus, Item, Submitter, Thread, ThreadStatus, Vote
from approvals.models.pieces import unpack

from ..protocol.conversation import Conversation
from ..protocol.relay.recoveries import Recoveries
from ..protocol.relay.relay import Frame, Page, Relay

_ABOUT_CALLS = ("TOOL_CALL", "MESSAGES_SNAPSHOT", "response.output_item.done")
_PAGE_FRAMES = 1000
_PAGE_CHARACTERS = 500_000
_SMALL = 2000  # Larger frames are fetched only once they are known to fit the page.


def next_page(thread: Thread, sequence: int, version: int, relay: Relay) -> tuple[Page, bool]:
    """Give what came after this sequence number and version, and whether the calls were looked at."""
    if sequence < thread.sequence:
        page = _frames(thread, sequence)
    else:
        page = Page([], sequence)
    if relay.state_moved and (runs := {frame.run for frame in page.frames} - {relay.run}):
        starting = thread.runs.filter(number__in=runs).defer(None)
        page.starting_states = {run.number: run.request.get("state", {}) for run in starting if run.request}
    # Most pages are only text. If this misses a change to a call, the page that ends the run brings it.
    about_calls = any(word in frame.text for frame in page.frames for word in _ABOUT_CALLS)
    if not (with_calls := version < thread.version and (about_calls or thread.status != ThreadStatus.RUNNING)):
        return page, with_calls
    if calls := store.calls_since(thread.pk, version):
        parent_ids = thread.messages.filter(version__gt=version, role="assistant").values_list("message_id", "calls")
        page.calls = calls
        page.parent_ids = {number: name for name, numbers in parent_ids for number in numbers}
    return page, with_calls


def recoveries_of(thread: Thread) -> Recoveries:
    runs = thread.runs.filter(Q(turn=thread.turn) | Q(kind=RunKind.RELEASE)).only(
        "thread", "number", "turn", "kind", "status"
    )
    not_run = thread.calls.filter(status=CallStatus.NOT_RUN).values("number")
    retries = thread.calls.filter(retry_of__in=not_run).values_list("number", "retry_of")
    first_of_turn = min((run.number for run in runs if run.turn == thread.turn), default=None)
    return Recoveries(
        retry_of={number: earlier for number, earlier in retries if earlier},
        releases={run.number for run in runs if run.kind == RunKind.RELEASE},
        follow_up=next((run.number for run in runs if run.kind == RunKind.FOLLOW_UP and run.status in ACTIVE), None),
        open_from=first_of_turn if thread.status in (ThreadStatus.RUNNING, ThreadStatus.BLOCKED) else None,
    )


def questions_in(batch: Batch, shown: Recoveries, conversation: Conversation) -> list[Json]:
    """List what the agent asks in an open batch, each with the id under which the client knows its call."""
    if batch.status != BatchStatus.OPEN:
        return []
    questions = []
    for message, call_number in batch.items.filter(kind=Kind.QUESTION).values_list("message", "call_number"):
        call = conversation.calls.get(shown.first_attempt(call_number or 0))
        questions.append({"message": message, "toolCallId": call and call.call_id})
    return questions


def who_decided(thread: Thread, shown: Recoveries) -> dict[tuple[int, str], str]:
    """Say what kind of decider stands behind each submitted decision, by the call's number and that decision."""
    items = Item.objects.filter(batch__thread=thread, batch__submitted_at__isnull=False)
    voters = defaultdict(set)
    votes = Vote.objects.filter(item__in=items, counts=True).values_list("item", "action", "user", "as_requester")
    for item_id, action, user_id, as_requester in votes:
        if user_id is None:
            voters[item_id, action].add("rule")
        elif as_requester:
            voters[item_id, action].add("requester")
        else:
            voters[item_id, action].add("reviewer")

    decided_by = {}
    rows = items.order_by("batch__number").values_list("pk", "call_number", "decision", "batch__submitted_as")
    for item_id, call_number, stored, submitted_as in rows:
        if call_number is None or stored is None:
            continue
        decision = Decision(**stored)
        is_withdrawn = submitted_as == Submitter.WITHDRAWAL
        if decider := _decider(thread, decision, voters[item_id, decision.action], is_withdrawn=is_withdrawn):
            decided_by[shown.first_attempt(call_number), action_of(decision)] = decider
    return decided_by


def _decider(thread: Thread, decision: Decision, voters: set[str], *, is_withdrawn: bool) -> str | None:
    if decision.action == Action.EXPIRE:
        return "expiry"
    if not is_withdrawn:
        return next((kind for kind in ("reviewer", "requester", "rule") if kind in voters), None)
    if decision.by == [thread.requester_name]:
        return "requester"
    return "reviewer"  # They took back a message of their own in this thread.


def _frames(thread: Thread, after: int) -> Page:
    reach = min(thread.sequence, after + _PAGE_FRAMES)
    frames = []
    large = []
    characters = 0
    events = thread.events.filter(sequence__gt=after, sequence__lte=reach).order_by("sequence")
    rows = events.values_list(
        "sequence", "run__number", "run__protocol", Left("plain_data", _SMALL), Length("plain_data"), "packed_data"
    )
    for sequence, run, protocol, text, size, packed in rows:
        if characters > _PAGE_CHARACTERS:
            reach = sequence - 1
            break
        if packed is not None:
            text = unpack(thread.pk, packed) or ""
        characters += max(size, len(text))
        frames.append(Frame(sequence, run, text, protocol))
        large += [sequence] if size > _SMALL else []
    if large:
        whole = dict(thread.events.filter(sequence__in=large).values_list("sequence", "plain_data"))
        frames = [frame._replace(text=whole.get(frame.sequence, frame.text)) for frame in frames]
    return Page(frames, reach)
