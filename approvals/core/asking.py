"""Turning a pause into items, each tied to the occurrence of the call that it is about."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from . import dialects, state
from .calls import Call, Chip, Place, Sign
from .dialects.base import Dialect
from .evidence import Restatement
from .fold import Fold
from .items import Item, Kind
from .limits import LimitExceeded
from .runs import RunKind
from .values import canonical, parsed, same, storable, walk


@dataclass
class Asking:
    """What a run asks for. Reading it changes nothing; `open` makes it so."""

    fold: Fold
    dialect: Dialect
    items: list[Item]
    calls: dict[Item, Call] = field(default_factory=dict)
    repeats: dict[Item, Item] = field(default_factory=dict)  # the decided item whose interrupt this one is again

    def open(self, now: datetime) -> None:
        """Give every item its occurrence and its arguments, and hold those calls."""
        occurrences: dict[Call | str, Call] = {}
        for item in self.items:
            if key := self.calls.get(item) or item.call_id or (item.tool and f"{item.interrupt_id}/{len(occurrences)}"):
                if key not in occurrences:
                    occurrences[key] = self._occurrence(item)
                self._tie(item, occurrences[key])
            item.expires_at = self._deadline(item, now)

    def _occurrence(self, item: Item) -> Call:
        conversation, number = self.fold.conversation, self.fold.run.number
        known = self.calls.get(item)
        if known is None:
            call = conversation.add_call(item.call_id or item.interrupt_id, item.tool, number)
            conversation.place(call, number)
        elif known.has(Sign.ASKED) or not (known.in_flight or known.ran):
            now = self.fold.judge.restated.get(known.number) or Restatement(known.call_id, known.name)
            call = conversation.again(known, now.call_id, number)
            call.name = storable(item.tool or now.name)
            described = now.sources or item.argument_sources or call.name != known.name
            call.argument_sources = dict(now.sources) if described else known.argument_sources
        else:
            call = known
        return call

    def _tie(self, item: Item, call: Call) -> None:
        place, conversation = Place(self.fold.run.number, self.fold.ended_at), self.fold.conversation
        if call.name and storable(item.tool) not in ("", call.name):
            call.note(Sign.CHANGED, place, call.name)
        call.name = storable(item.tool) or call.name  # the history must carry what the reviewer is shown
        if call.has(Sign.ASKED) and item.argument_sources and not call.takes(item.arguments):  # by another item
            call.note(Sign.CHANGED, place, item.argument_sources["interrupt"])
        call.argument_sources = {**call.argument_sources, **item.argument_sources}
        if call.earlier is None:
            decided = (each for each in conversation.occurrences(call.call_id) if each.decision and call.repeats(each))
            call.earlier = max((each.number for each in decided), default=None)
        for earlier in conversation.called([call.earlier]):
            invited = self.fold.run.kind == RunKind.FOLLOW_UP and earlier.status in (Chip.NOT_RUN, Chip.EXPIRED)
            if earlier.decision and not invited:
                call.note(Sign.ASKED_AGAIN, place)
        if call.ran:
            call.note(Sign.ASKED_TOO_LATE, place)
        if item.kind == Kind.APPROVAL:  # which speaks for the call from now on, where a question may not
            call.uncover()
        call.note(Sign.ASKED, place)
        call.move(Chip.WAITING)
        item.call_number, item.call_id, item.tool = call.number, call.call_id, call.name
        item.argument_sources = call.argument_sources
        item.state_change = state.proposed(self.fold.baselines.get(call.call_id, {}), item.arguments) or None

    def _deadline(self, item: Item, now: datetime) -> datetime | None:
        seconds = self.fold.run.rules.deadline_seconds
        lifetime = timedelta(seconds=seconds) if seconds else None if item.expires_at else self.dialect.lifetime
        return min(filter(None, (item.expires_at, now + lifetime if lifetime else None)), default=None)


def read(fold: Fold) -> Asking:
    """Raises `LimitExceeded` if the run asks for more than a batch may hold."""
    rules, pause = fold.run.rules, fold.pause
    dialect = dialects.named(rules.dialect) if rules.dialect else dialects.recognise(pause)
    asking = Asking(fold, dialect, dialect.items(pause))
    if len(asking.items) > rules.limits.batch_items:
        raise LimitExceeded(
            f"it asked for {len(asking.items):,} decisions, and a batch holds {rules.limits.batch_items:,}"
        )
    for item in asking.items:
        if helper := pause.helpers.get(item.call_id):
            item.call_id = helper.guards
        if rules.answer_templates and dialect.takes_template(item):
            item.kind, item.answer_format = Kind.APPROVAL, {"templates": rules.answer_templates}
            item.editable = "edit" in rules.answer_templates
    _find_repeats(asking)
    _find_calls(asking)
    # A request that only an event named, and whose call then ran, was settled without the console.
    asking.items = [
        item for item in asking.items if item.listed or not (item in asking.calls and asking.calls[item].ran)
    ]
    for item in asking.items:
        item.editable = item.editable and (item in asking.calls or bool(item.call_id or item.tool))
    _check_ids(asking)
    return asking


def _find_repeats(asking: Asking) -> None:
    """An approval is known by its call, whatever its interrupt's id. Anything else must come again word for word."""
    by_key, by_call = defaultdict(list), defaultdict(list)
    for item in asking.fold.run.decided:
        by_key[item.key].append(item)
        by_call[item.call_id].append(item)
    for item in asking.items:
        for earlier in by_call[item.call_id] if item.call_id and item.kind == Kind.APPROVAL else ():
            if earlier.kind == Kind.APPROVAL and _about_the_same_call(asking.fold, item, earlier):
                asking.repeats[item] = earlier
        for earlier in by_key[item.key]:
            same_words = item.message == earlier.message and same(item.facts, earlier.facts)
            if same_words and _about_the_same_call(asking.fold, item, earlier):
                asking.repeats[item] = earlier


def _about_the_same_call(fold: Fold, item: Item, earlier: Item) -> bool:
    latest = fold.conversation.latest(item.call_id or earlier.call_id)
    if latest is None or earlier.call_number is None:
        return latest is None and earlier.call_number is None
    call, now = fold.conversation.calls[earlier.call_number], fold.judge.restated.get(latest.number)
    # Once the agent has reported its refusal, the same call announced again is another occurrence.
    announced_anew = fold.run.resumes and call.refused and not latest.has(Sign.ASKED) and latest.repeats(call)
    accounts = item.argument_sources or (now.sources if now else {})
    unchanged = item.tool in ("", call.name) and all(call.takes(parsed(text)) for text in accounts.values())
    return (latest is call or announced_anew) and unchanged


def _find_calls(asking: Asking) -> None:
    conversation = asking.fold.conversation
    for item in asking.items:
        earlier = asking.repeats.get(item)
        if call := conversation.latest(item.call_id or (earlier.call_id if earlier else "")):
            asking.calls[item] = call
    untied = [item for item in asking.items if item not in asking.calls and not item.call_id]
    taken = set(asking.calls.values())
    number = asking.fold.run.number
    free = [
        call
        for call in conversation.calls.values()
        if (call.in_flight or call.run_number == number) and not call.decision and call not in taken
    ]
    by_description = defaultdict(list)
    for call in sorted(free, key=lambda call: not call.in_flight):
        by_description[call.name, canonical(call.arguments)].append(call)
    for item in untied:
        if item.tool:
            matches = by_description[item.tool, canonical(item.arguments)][:1]
        else:
            templated = "templates" in item.answer_format
            alone = templated and len(untied) == 1
            matches = _described_by(item, free, alone=alone) if templated or item.free_form else []
        if len(matches) == 1:
            call = asking.calls[item] = matches[0]
            free.remove(call)
            by_description[call.name, canonical(call.arguments)].remove(call)
    # What is left pairs off by name, so that arguments which disagree are shown side by side.
    for item in untied:
        namesakes = (each for each in free if each.in_flight and each.name == item.tool)
        if item.tool and item not in asking.calls and (call := next(namesakes, None)):
            asking.calls[item] = call
            free.remove(call)


def _described_by(item: Item, calls: list[Call], *, alone: bool) -> list[Call]:
    """The calls that an author's own interrupt may be about. It is tied only if there is exactly one."""
    calls = [call for call in calls if call.in_flight]
    mentioned = {canonical(part) for part in walk([item.facts, item.metadata])}
    by_id = [call for call in calls if canonical(call.call_id) in mentioned]
    by_arguments = [call for call in calls if call.arguments and canonical(call.arguments) in mentioned]
    by_name = [call for call in by_arguments if canonical(call.name) in mentioned]
    return by_id or by_name or by_arguments or (calls if alone else [])


def _check_ids(asking: Asking) -> None:
    ids = [item.key for item in asking.items]
    if len(set(ids)) < len(ids):
        asking.fold.tolerate("two interrupts with one id, which must get the same answer")
    if not all(item.interrupt_id for item in asking.items):
        asking.fold.tolerate("an interrupt with no id")
