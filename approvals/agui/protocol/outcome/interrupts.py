"""Turning a paused run's interrupts into items, and finding the call that each one is about."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile

from approvals.calls import status
from approvals.calls.status import News
from approvals.core.calls import Call, CallStatus, EventRef, Sign
from approvals.core.items import Item, Kind
from approvals.core.limits import LimitExceeded, Limits
from approvals.core.runs import RunKind
from approvals.core.values import canonical, parsed, same, storable, walk

from .. import dialects, state
from ..dialects.base import Background, Dialect
from ..stream.evidence import Restatement
from ..stream.fold import Fold


@dataclass
class Interrupts:
    """What a run asks for. `read` finds that out and changes nothing. `open` then applies it to the calls."""

    fold: Fold
    dialect: Dialect
    items: list[Item]
    calls: dict[Item, Call] = field(default_factory=dict)
    repeats: dict[Item, Item] = field(default_factory=dict)  # It leads from a repeated item to the earlier one.

    def open(self, now: datetime) -> None:
        """Give every item its call, its arguments and its deadline, and make those calls `waiting`."""
        occurrences: dict[Call | str, Call] = {}
        for item in self.items:
            if key := self.calls.get(item) or item.call_id or (item.tool and f"{item.interrupt_id}/{len(occurrences)}"):
                if key not in occurrences:
                    occurrences[key] = self._occurrence(item)
                self._tie(item, occurrences[key])
            item.forgotten_at = item.expires_at or (now + self.dialect.lifetime if self.dialect.lifetime else None)
            item.expires_at = self._deadline(item, now)

    def _occurrence(self, item: Item) -> Call:
        """Give the known call, or a new occurrence if it was asked about before, so that it inherits no decision."""
        conversation = self.fold.conversation
        number = self.fold.run.number
        known = self.calls.get(item)
        if known is None:
            call = conversation.add_call(item.call_id or item.interrupt_id, item.tool, number)
            conversation.add_to_history(call, number)
        elif known.has(Sign.ASKED) or not (known.in_flight or known.ran):
            now = self.fold.recorder.restated.get(known.number) or Restatement(known.call_id, known.name)
            call = conversation.add_occurrence(known, now.call_id, number)
            call.name = storable(item.tool or now.name)
            described = now.sources or item.argument_sources or call.name != known.name
            if described:
                call.argument_sources = dict(now.sources)
            else:
                call.argument_sources = known.argument_sources
        else:
            call = known
        return call

    def _tie(self, item: Item, call: Call) -> None:
        ref = EventRef(self.fold.run.number, self.fold.end.sequence)
        conversation = self.fold.conversation
        if call.name and storable(item.tool) not in ("", call.name):
            call.note(Sign.CHANGED, ref, call.name)
        call.name = storable(item.tool) or call.name  # The history must carry what the reviewer is shown.
        if call.has(Sign.ASKED) and item.argument_sources and not call.takes(item.arguments):  # Another item asks.
            call.note(Sign.CHANGED, ref, item.argument_sources["interrupt"])
        call.argument_sources = {**call.argument_sources, **item.argument_sources}
        if call.earlier is None:
            decided = (each for each in conversation.occurrences(call.call_id) if each.decision and call.repeats(each))
            call.earlier = max((each.number for each in decided), default=None)
        for earlier in conversation.by_numbers([call.earlier]):
            invited = self.fold.run.kind == RunKind.FOLLOW_UP and earlier.status in (
                CallStatus.NOT_RUN,
                CallStatus.EXPIRED,
            )
            if earlier.decision and not invited:
                call.note(Sign.ASKED_AGAIN, ref)
        if call.ran:
            call.note(Sign.ASKED_TOO_LATE, ref)
        if item.kind == Kind.APPROVAL:  # It replaces earlier answers that named no call.
            call.uncover()
        call.note(Sign.ASKED, ref)
        status.move(call, News.HELD_UP)
        item.call_number = call.number
        item.call_id = call.call_id
        item.tool = call.name
        item.argument_sources = call.argument_sources
        item.state_change = (
            state.proposed(self.fold.predictions.baselines.get(call.call_id, {}), item.arguments) or None
        )

    def _deadline(self, item: Item, now: datetime) -> datetime | None:
        seconds = self.fold.run.settings.deadline_seconds
        if seconds:
            lifetime = timedelta(seconds=seconds)
        elif item.expires_at:
            lifetime = None
        else:
            lifetime = self.dialect.lifetime
        return min(filter(None, (item.expires_at, now + lifetime if lifetime else None)), default=None)


def read(fold: Fold) -> Interrupts:
    """This raises `LimitExceeded` if the run asks for more than a batch may hold."""
    settings = fold.run.settings
    pause = fold.pause
    _require_fits_a_batch(len(pause.interrupts), settings.limits)
    pause.background = _background(fold)
    if settings.dialect:
        dialect = dialects.named(settings.dialect)
    else:
        dialect = dialects.recognise(pause)
    interrupts = Interrupts(fold, dialect, dialect.items(pause))
    _require_fits_a_batch(len(interrupts.items), settings.limits)
    for item in interrupts.items:
        if helper := pause.helpers.get(item.call_id):
            item.call_id = helper.guards
        if settings.answer_templates and dialect.takes_template(item):
            item.kind = Kind.APPROVAL
            item.answer_format = {"templates": settings.answer_templates}
            item.editable = "edit" in settings.answer_templates
    _find_repeats(interrupts)
    _find_calls(interrupts)
    # A request that only an event named, and whose call then ran, was settled without the console.
    interrupts.items = [
        item
        for item in interrupts.items
        if item.listed or not (item in interrupts.calls and interrupts.calls[item].ran)
    ]
    for item in interrupts.items:
        item.editable = item.editable and (item in interrupts.calls or bool(item.call_id or item.tool))
    _check_ids(interrupts)
    return interrupts


def _background(fold: Fold) -> Background:
    run = fold.run
    conversation = fold.conversation
    last = [each for each in conversation.messages[-1:] if (each.role, each.run_number) == ("assistant", run.number)]
    undecided = (call for call in conversation.in_flight() if not (call.decision or call.answered))
    open_calls = [call for call in undecided if call.number not in fold.replays.left_open]
    last_messages = takewhile(lambda message: message.calls, reversed(conversation.messages))
    last_numbers = {number for message in last_messages for number in message.calls}
    return Background(
        open_calls=open_calls,
        last_calls=[call for call in open_calls if call.number in last_numbers],
        last_text=last[0].text if last else "",
        earlier_items=run.last_turn_items,
        client_tools=run.client_tools,
        has_templates=bool(run.settings.answer_templates),
    )


def _require_fits_a_batch(count: int, limits: Limits) -> None:
    if count > limits.batch_items:
        raise LimitExceeded(f"it asked for {count:,} decisions, and a batch holds {limits.batch_items:,}")


def _find_repeats(interrupts: Interrupts) -> None:
    """Find the items that were asked before: an approval by its call, and anything else by its id and its words."""
    by_key = defaultdict(list)
    by_call = defaultdict(list)
    for item in interrupts.fold.run.last_turn_items:
        by_key[interrupts.dialect.answer_key(item)].append(item)
        by_call[item.call_id].append(item)
    for item in interrupts.items:
        for earlier in by_call[item.call_id] if item.call_id and item.kind == Kind.APPROVAL else ():
            if earlier.kind == Kind.APPROVAL and _about_the_same_call(interrupts.fold, item, earlier):
                interrupts.repeats[item] = earlier
        for earlier in by_key[interrupts.dialect.answer_key(item)]:
            same_words = item.message == earlier.message and same(item.facts, earlier.facts)
            if same_words and _about_the_same_call(interrupts.fold, item, earlier):
                interrupts.repeats[item] = earlier


def _about_the_same_call(fold: Fold, item: Item, earlier: Item) -> bool:
    latest = fold.conversation.latest(item.call_id or earlier.call_id)
    if latest is None or earlier.call_number is None:
        return latest is None and earlier.call_number is None
    call = fold.conversation.calls[earlier.call_number]
    now = fold.recorder.restated.get(latest.number)
    # Once the agent has reported its refusal, the same call announced again is another occurrence.
    announced_anew = fold.run.resumes and call.refused and not latest.has(Sign.ASKED) and latest.repeats(call)
    accounts = item.argument_sources or (now.sources if now else {})
    unchanged = item.tool in ("", call.name) and all(call.takes(parsed(text)) for text in accounts.values())
    return (latest is call or announced_anew) and unchanged


def _find_calls(interrupts: Interrupts) -> None:
    """Tie each item to a call: by the id that it names, or else by the tool and arguments that it describes."""
    conversation = interrupts.fold.conversation
    for item in interrupts.items:
        earlier = interrupts.repeats.get(item)
        if call := conversation.latest(item.call_id or (earlier.call_id if earlier else "")):
            interrupts.calls[item] = call
    untied = [item for item in interrupts.items if item not in interrupts.calls and not item.call_id]
    taken = set(interrupts.calls.values())
    number = interrupts.fold.run.number
    free = [
        call
        for call in conversation.calls.values()
        if (call.in_flight or call.run_number == number) and not call.decision and call not in taken
    ]
    by_description = defaultdict(list)
    for call in sorted(free, key=lambda call: not call.in_flight):
        by_description[call.name, canonical(call.arguments)].append(call)
    for item in untied:
        interrupts.fold.check_deadline()
        if item.tool:
            matches = by_description[item.tool, canonical(item.arguments)][:1]
        else:
            templated = "templates" in item.answer_format
            alone = templated and len(untied) == 1
            if templated or item.free_form:
                matches = _described_by(item, free, alone=alone)
            else:
                matches = []
        if len(matches) == 1:
            call = interrupts.calls[item] = matches[0]
            free.remove(call)
            by_description[call.name, canonical(call.arguments)].remove(call)
    # What is left pairs off by name, so that arguments which disagree are shown side by side.
    for item in untied:
        namesakes = (each for each in free if each.in_flight and each.name == item.tool)
        if item.tool and item not in interrupts.calls and (call := next(namesakes, None)):
            interrupts.calls[item] = call
            free.remove(call)


def _described_by(item: Item, calls: list[Call], *, alone: bool) -> list[Call]:
    """Give the calls that an author's own interrupt may be about. It is tied only if there is exactly one."""
    calls = [call for call in calls if call.in_flight]
    mentioned = {canonical(part) for part in walk([item.facts, item.metadata])}
    by_id = [call for call in calls if canonical(call.call_id) in mentioned]
    by_arguments = [call for call in calls if call.arguments and canonical(call.arguments) in mentioned]
    by_name = [call for call in by_arguments if canonical(call.name) in mentioned]
    return by_id or by_name or by_arguments or (calls if alone else [])


def _check_ids(interrupts: Interrupts) -> None:
    ids = [interrupts.dialect.answer_key(item) for item in interrupts.items]
    if len(set(ids)) < len(ids):
        interrupts.fold.reader.note_violation("two interrupts with one id, which must get the same answer")
    if not all(item.interrupt_id for item in interrupts.items):
        interrupts.fold.reader.note_violation("an interrupt with no id")
