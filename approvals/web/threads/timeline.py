"""What has happened in a thread, run by run."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, prefetch_related_objects

from approvals.core import dialects
from approvals.core.calls import CallStatus, Sign
from approvals.core.items import Kind
from approvals.core.resume.stalls import Recovery
from approvals.core.values import as_dicts
from approvals.core.votes import Action
from approvals.models import (
    CONSOLE,
    AuditEntry,
    Batch,
    BatchStatus,
    Finding,
    Item,
    Message,
    Resolution,
    Run,
    RunStatus,
    Thread,
    ThreadStatus,
    ToolCall,
)

from ..display import diff, labels, values
from ..editors.editor import edit_of
from .cards import other_sources
from .revisions import revision
from .trouble import without_repeats

RUNS_PER_PAGE = 30
_CALLS_PER_PAGE = 600  # a page takes no more runs once it has this many
_MOST_IN_A_GROUP = 30

_OF_THE_TOOL = (Sign.PERMIT, Sign.PERMIT_VOIDED, Sign.RECEIPT)
_SIGNS: dict[str, str] = {
    Sign.ANNOUNCED: "The agent proposed the call",
    Sign.ASKED: "The agent asked for approval",
    Sign.ASKED_AGAIN: "The agent had asked about this call before",
    Sign.ASKED_TOO_LATE: "The agent asked only after it had reported a result",
    Sign.RESULT: "The agent reported a result",
    Sign.ERROR: "The agent reported an error",
    Sign.REFUSAL: "The agent reported that it was refused",
    Sign.PLACEHOLDER: "The agent sent a placeholder, which is no result",
    Sign.RESULT_AGAIN: "The agent reported another result",
    Sign.RESULT_UNDER_NEW_ID: "The agent reported a result for the same call under a new id",
    Sign.CHANGED: "The agent described the call differently",
    Sign.GARBLED: "A piece of the arguments could not be read, or may belong to another call",
    Sign.OMITTED: "The agent left the result out",
    Sign.COVERED: "It was open while the agent asked something that named no call, and that was",
    Sign.UNANSWERED: "The run ended with no result for it",
    Sign.PERMIT: "The guard let the tool start, which used the approval up",
    Sign.RECEIPT: "The tool itself said how it ended",
    Sign.PERMIT_VOIDED: "The guard stopped waiting for the console's answer, and did not start the tool",
    Sign.NO_PERMIT: "The guard had not seen the tool start when the run ended",
    Sign.SENT_AGAIN: "The approval was then sent again",
    Sign.RELEASED: "The console rejected it, to free the thread",
}
# By an audit entry's action, or its recovery: what the person did.
_ACTS = {
    "batch.closed": "closed the batch",
    "thread.abandoned": "gave up the thread",
    Recovery.RESEND: "sent the decisions again",
    Recovery.RESEND_REMAINING: "sent the remaining decisions",
    Recovery.REASK: "had the agent asked again",
    Recovery.REOPEN: "opened the batch again",
}
_DISMISSED = (Resolution.ACKNOWLEDGED, Resolution.ABANDONED)


@dataclass(eq=False)
class Occurrence:
    call: ToolCall
    items: list[Item] = field(default_factory=list)
    deliveries: list[Run] = field(default_factory=list)

    @property
    def evidence(self) -> dict[str, list[dict[str, Any]]]:
        """What the agent said `before` the first delivery of a decision, and `after` it."""
        delivered = self.deliveries[0].number if self.deliveries else math.inf
        sides = defaultdict(list)
        # A permit and its receipt are noted when the console next looks, which may be after the agent's report.
        for entry in sorted(self.call.evidence, key=lambda each: (each["run"], each["kind"] not in _OF_THE_TOOL)):
            says = (
                "The client whose tool it is gave the result"
                if entry["source"] == "client"
                else _SIGNS.get(entry["kind"])
            )
            shown = {**entry, "says": says or entry["kind"]}
            if entry["kind"] == Sign.COVERED:
                shown |= {"says": f"{says} {labels.BADGES[entry['text']][0]}", "text": ""}
            if entry["kind"] == Sign.CONFIRMED:
                shown["says"] = (
                    f"{entry['by']} checked, and recorded that it {'ran' if entry['ran'] else 'did not run'}"
                )
            sides["before" if entry["run"] < delivered else "after"].append(shown)
        return sides


class ShownCall:
    """A chip. A call that was asked for again is one chip with two attempts, and shows the last one's status."""

    def __init__(self, attempts: list[Occurrence], thread: Thread) -> None:
        self._thread = thread
        self.attempts, self.first, self.call = attempts, attempts[0].call, attempts[-1].call
        # The attempt that people last decided on. One whose approval carried over was not put to them.
        decided = [each for each in attempts if each.items and not each.items[0].carried_from_id]
        self.decided = decided[-1] if decided else attempts[0]
        self.item = next(iter(self.decided.items), None)

    @property
    def revision(self) -> str:
        deliveries = [(run.pk, run.status) for each in self.attempts for run in each.deliveries]
        decisions = [item.decision for each in self.attempts for item in each.items]
        return revision([(each.call.pk, each.call.version) for each in self.attempts], deliveries, decisions, self.hint)

    @property
    def hint(self) -> str:
        """Why it stands as it does, while other calls are still being decided."""
        if self._thread.current_batch_id is None or self._thread.status == ThreadStatus.BLOCKED:
            return ""
        if self.call.status == CallStatus.WAITING and self.item is None:
            return "Held up by another decision. If it needs approval, the agent will ask about it afterwards."
        if self.call.status == CallStatus.WAITING and self.call.decision and self._is_unsent:
            return "Not sent to the agent yet, so it has not begun."
        batch = self.item and self.item.batch
        is_late = batch and batch.turn == self._thread.turn and dialects.named(batch.dialect).reports_late
        if is_late and self.call.status == CallStatus.UNCONFIRMED and self.call.decision == Action.APPROVE:
            return "This agent may say what ran only after its remaining calls are decided."
        return ""

    @property
    def _is_unsent(self) -> bool:
        return any(run.status == RunStatus.QUEUED for run in self.attempts[-1].deliveries)

    @cached_property
    def arguments(self) -> values.Arguments | None:
        return None if (text := self.decided.call.arguments_text) is None else values.arguments(text)

    @property
    def other_sources(self) -> list[tuple[str, values.Arguments]]:
        return other_sources(self.decided.call.argument_sources)

    @property
    def edit(self) -> list[diff.Change]:
        edited = self.decided.call.edited_arguments
        return edit_of(self.item, edited) if self.item and edited is not None else []


@dataclass(frozen=True)
class ShownMessage:
    message: Message

    @property
    def revision(self) -> str:
        return revision(self.message.pk, self.message.version)

    @property
    def attachments(self) -> Any:
        """Whatever it holds besides text."""
        content = self.message.body.get("content")
        return content if isinstance(content, dict) else [part for part in as_dicts(content) if "text" not in part]


@dataclass
class ShownRun:
    """One run, with what it said, called, raised and paused for."""

    run: Run
    entries: list[ShownMessage | ShownCall] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    acts: list[tuple[AuditEntry, str]] = field(default_factory=list)  # what was done about it, and the words for that
    batches: list[tuple[Batch, list[Item]]] = field(default_factory=list)  # each with the items that are no chips

    @property
    def remarks(self) -> list[tuple[Finding | None, list[tuple[Finding, list[str]]]]]:
        """Its findings, in groups that each take one line. Those that have been put right have no heading finding."""
        groups = defaultdict(list)
        for each in self.findings:
            groups[each.code if not each.resolution or each.resolution in _DISMISSED else None].append(each)
        return [
            (group[0] if code else None, without_repeats(group[:_MOST_IN_A_GROUP])) for code, group in groups.items()
        ]


def _page_of_runs(thread: Thread, until: int | None) -> list[Run]:
    runs = thread.runs.filter(number__lte=until) if until else thread.runs.all()
    latest = list(runs.order_by("-number")[:RUNS_PER_PAGE])
    calls = thread.calls.filter(run_number__in=[run.number for run in latest])
    sizes = dict(calls.values_list("run_number").annotate(Count("pk")))
    later_calls = accumulate((sizes.get(run.number, 0) for run in latest), initial=0)
    return [run for run, count in zip(latest, later_calls, strict=False) if count < _CALLS_PER_PAGE][::-1]


class Timeline:
    def __init__(self, thread: Thread, until: int | None = None) -> None:
        """The latest runs, or those up to a run's number."""
        self.runs = _page_of_runs(thread, until)
        span = (self.runs[0].number, self.runs[-1].number) if self.runs else (1, 0)
        self.earlier, self.later = span[0] - 1, span[1] + len(self.runs)
        self._shown_runs = {run.number: ShownRun(run) for run in self.runs}
        by_id = {run.pk: self._shown_runs[run.number] for run in self.runs}

        calls = thread.calls.filter(run_number__range=span)
        # A call may be asked about in a later run than the one that proposed it.
        about_them = Item.objects.filter(tool_call__in=calls).values("batch")
        batches = list(thread.batches.filter(Q(run__in=self.runs) | Q(pk__in=about_them)).order_by("number"))
        prefetch_related_objects(batches, "notes")
        past = {batch.pk: batch for batch in batches if batch.status != BatchStatus.OPEN}
        people = [batch.submitter_name for batch in batches if batch.submitted_by not in ("", CONSOLE)]
        self.last_batch, self.submitted_by = batches[-1].pk if batches else None, people[-1] if people else CONSOLE
        self.by_rules = bool(batches) and all(batch.by_rules for batch in batches if batch.turn == batches[-1].turn)

        items, without_chip = list(Item.objects.filter(batch__in=list(past))), defaultdict(list)
        for item in items:
            item.batch = past[item.batch_id]
            if item.kind == Kind.QUESTION or not item.call_number:
                without_chip[item.batch].append(item)
        for batch in past.values():
            if batch.run_id in by_id:
                by_id[batch.run_id].batches.append((batch, without_chip[batch]))

        on_cards = Item.objects.filter(tool_call=OuterRef("pk"), batch__status=BatchStatus.OPEN)
        calls = calls.filter(~Exists(on_cards)).defer("search_text").order_by("number")
        self.chips = self._chips(thread, list(calls), items)
        self._arrange(list(thread.messages.filter(run_number__range=span).order_by("position")))
        quiet = thread.findings.filter(run__in=self.runs).exclude(pk__in=thread.findings.open_warnings())
        for finding in quiet.exclude(resolution=Resolution.SUPERSEDED).order_by("pk"):
            finding.run = by_id[finding.run_id].run
            by_id[finding.run_id].findings.append(finding)
        self._place_acts(thread)

    def _place_acts(self, thread: Thread) -> None:
        """Each goes after the last run that had been queued by then."""
        if not self.runs:
            return
        entries = thread.audit_entries.filter(action__in=[*_ACTS, "batch.recovered"], at__gte=self.runs[0].created_at)
        if self.runs[-1].number < thread.run_count:
            entries = entries.filter(at__lt=thread.runs.values("created_at").filter(number=self.runs[-1].number + 1))
        for entry in entries.order_by("pk"):
            run = next(run for run in reversed(self.runs) if run.created_at <= entry.at)
            self._shown_runs[run.number].acts.append((entry, _ACTS[entry.data.get("recovery", entry.action)]))

    @property
    def shown_runs(self) -> list[ShownRun]:
        return list(self._shown_runs.values())

    @property
    def outcome(self) -> str:
        """How the calls of this turn's decided batches stand."""
        turn = self.runs[-1].turn if self.runs else 0
        chips = Counter(chip.call.status for chip in self.chips.values() if chip.item and chip.item.batch.turn == turn)
        return ", ".join(f"{chips[status]} {status.replace('_', ' ')}" for status in CallStatus if chips[status])

    def _chips(self, thread: Thread, calls: list[ToolCall], items: list[Item]) -> dict[int, ShownCall]:
        occurrences = {call.number: Occurrence(call) for call in calls}
        by_item = {str(item.pk): occurrences[item.call_number] for item in items if item.call_number in occurrences}
        for item in items:
            if str(item.pk) in by_item:
                by_item[str(item.pk)].items.append(item)
        for run in thread.runs.filter(batch__in={item.batch_id for item in items}).order_by("number"):
            for occurrence in dict.fromkeys(by_item[pk] for pk in run.item_ids if pk in by_item):
                occurrence.deliveries.append(run)
        chains: dict[Occurrence, list[Occurrence]] = {}
        for occurrence in occurrences.values():
            origins = [by_item.get(str(item.carried_from_id)) for item in occurrence.items]
            origins.append(occurrences.get(occurrence.call.retry_of or 0))
            origin = next((each for each in origins if each in chains and each.call.status == CallStatus.NOT_RUN), None)
            chains[occurrence] = chains[origin] if origin else []
            chains[occurrence].append(occurrence)
        return {each.call.number: ShownCall(chain, thread) for each, chain in chains.items() if chain[0] is each}

    def _arrange(self, messages: list[Message]) -> None:
        """Put each chip after the message that proposed it, or at the end of its run if no message lists it."""
        unplaced: dict[int, dict[int, ShownCall]] = defaultdict(dict)
        for number, chip in self.chips.items():
            unplaced[chip.first.run_number][number] = chip
        for message in messages:
            entries, chips = self._shown_runs[message.run_number].entries, unplaced[message.run_number]
            if message.text.strip() or ShownMessage(message).attachments:
                entries.append(ShownMessage(message))
            if own := [number for number in message.calls if number in chips]:
                siblings = [number for number in chips if number <= max(own)]
                entries += [chips.pop(number) for number in siblings]
        for run_number, chips in unplaced.items():
            self._shown_runs[run_number].entries += chips.values()
