"""What has happened in a thread, run by run."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, prefetch_related_objects

from approvals.agui.protocol.resume.stalls import Recovery
from approvals.core.calls import CallStatus
from approvals.core.findings import Code
from approvals.core.items import Kind
from approvals.core.masks import Masks
from approvals.core.runs import Origin, RunKind
from approvals.core.values import as_dicts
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
    Submitter,
    Thread,
    ToolCall,
)
from approvals.presenting.presenter import Presenter, masked

from .chips import Occurrence, ShownCall, summed_up
from .revisions import revision
from .trouble import without_repeats

RUNS_PER_PAGE = 30
_CALLS_PER_PAGE = 600  # A page takes no more runs once it has this many.
_MOST_IN_A_GROUP = 30

# By an audit entry's action, or its recovery: what the person did.
_ACTS = {
    "batch.closed": "closed the batch",
    "thread.abandoned": "gave up the thread",
    "turn.refused": "said no while the agent was working, which ended approvals by rule,",
    Recovery.RESEND: "sent the decisions again",
    Recovery.RESEND_REMAINING: "sent the remaining decisions",
    Recovery.REASK: "asked the agent again",
    Recovery.REOPEN: "opened the batch again",
}
_DISMISSED = (Resolution.ACKNOWLEDGED, Resolution.ABANDONED)
_ABOUT_THE_PROTOCOL = (Code.INTERRUPT_MISSING, Code.SNAPSHOT_INCOMPLETE, Code.PROTOCOL_VIOLATION)


@dataclass(frozen=True)
class ShownMessage:
    message: Message
    revision: str

    @classmethod
    def of(cls, message: Message, masks: Masks) -> "ShownMessage":
        return cls(masked(masks, message), revision(message.pk, message.version, masks.state))

    @property
    def attachments(self) -> Any:
        """Give whatever it holds besides text."""
        content = self.message.body.get("content")
        if isinstance(content, dict):
            return content
        return [part for part in as_dicts(content) if "text" not in part]


@dataclass
class ShownRun:
    """One run, with what it said, called, raised and paused for."""

    run: Run
    entries: list[ShownMessage | ShownCall] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # These say what was done about it, as a code and in words.
    acts: list[tuple[AuditEntry, str]] = field(default_factory=list)
    # These are each with the items that are no chips.
    batches: list[tuple[Batch, list[Item]]] = field(default_factory=list)
    folded: "Folded | None" = None  # A turn's last run on the page holds what is folded for all of it.

    @property
    def remarks(self) -> list[tuple[Finding, list[tuple[Finding, list[str]]]]]:
        """Give its findings, in groups that each take one line under the first one's heading."""
        groups = defaultdict(list)
        for each in self.findings:
            groups[each.code].append(each)
        return [(group[0], without_repeats(group[:_MOST_IN_A_GROUP])) for group in groups.values()]


@dataclass
class Folded:
    """What a turn holds that is about the protocol and not about the work. It is one click away."""

    has_recovery: bool = False
    messages: list[ShownMessage] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    acts: list[tuple[AuditEntry, str]] = field(default_factory=list)

    @property
    def remarks(self) -> list[tuple[Finding, list[str]]]:
        return without_repeats(self.findings[:_MOST_IN_A_GROUP])

    def take_from(self, shown: ShownRun, carried_batches: Container[UUID]) -> None:
        """Move a run's notices here, and whatever in it only served a recovery."""
        carried = [each for each in shown.batches if each[0].pk in carried_batches]
        shown.batches = [each for each in shown.batches if each not in carried]
        # The agent's reply to a release is about rejections that nobody made, and before a carried batch it repeats.
        is_all_recovery = shown.run.kind == RunKind.RELEASE or bool(carried)
        messages = [each for each in shown.entries if isinstance(each, ShownMessage)]
        messages = [each for each in messages if is_all_recovery or each.message.origin == Origin.CONSOLE]
        findings = [each for each in shown.findings if each.code in _ABOUT_THE_PROTOCOL or _is_put_right(each)]
        acts = [each for each in shown.acts if each[0].action == "batch.recovered" and each[0].actor == CONSOLE]

        shown.entries = [each for each in shown.entries if each not in messages]
        shown.findings = [each for each in shown.findings if each not in findings]
        shown.acts = [each for each in shown.acts if each not in acts]
        self.messages += messages
        self.findings += findings
        self.acts += acts
        self.has_recovery = self.has_recovery or bool(shown.run.stall or acts)


def _is_put_right(finding: Finding) -> bool:
    return bool(finding.resolution) and finding.resolution not in _DISMISSED


def _page_of_runs(thread: Thread, until: int | None) -> list[Run]:
    if until:
        runs = thread.runs.filter(number__lte=until)
    else:
        runs = thread.runs.all()
    latest = list(runs.order_by("-number")[:RUNS_PER_PAGE])
    calls = thread.calls.filter(run_number__in=[run.number for run in latest])
    sizes = dict(calls.values_list("run_number").annotate(Count("pk")))
    later_calls = accumulate((sizes.get(run.number, 0) for run in latest), initial=0)
    return [run for run, count in zip(latest, later_calls, strict=False) if count < _CALLS_PER_PAGE][::-1]


class Timeline:
    def __init__(self, thread: Thread, until: int | None, *, for_a_reviewer: bool) -> None:
        """Take the latest runs, or those up to a run's number."""
        self._for_a_reviewer = for_a_reviewer
        self.runs = _page_of_runs(thread, until)
        if self.runs:
            span = (self.runs[0].number, self.runs[-1].number)
        else:
            span = (1, 0)
        self.earlier, self.later = span[0] - 1, span[1] + len(self.runs)
        self._shown_runs = {run.number: ShownRun(run) for run in self.runs}
        by_id: dict[UUID | None, ShownRun] = {run.pk: self._shown_runs[run.number] for run in self.runs}

        calls = thread.calls.filter(run_number__range=span)
        # A call may be asked about in a later run than the one that proposed it.
        about_them = Item.objects.filter(tool_call__in=calls).values("batch")
        batches = list(thread.batches.filter(Q(run__in=self.runs) | Q(pk__in=about_them)).order_by("number"))
        prefetch_related_objects(batches, "notes")
        past = {batch.pk: batch for batch in batches if batch.status != BatchStatus.OPEN}
        people = [batch.submitter_name for batch in batches if batch.submitted_by not in ("", CONSOLE)]
        self.last_batch = None
        if batches:
            self.last_batch = batches[-1].pk
        if people:
            self.submitted_by = people[-1]
        else:
            self.submitted_by = CONSOLE
        self.was_submitted = bool(batches) and bool(batches[-1].submitted_by)
        self.by_rules = bool(batches) and all(
            batch.submitted_as == Submitter.RULES for batch in batches if batch.turn == batches[-1].turn
        )

        items = list(Item.objects.filter(batch__in=list(past)))
        on_cards = Item.objects.filter(tool_call=OuterRef("pk"), batch__status=BatchStatus.OPEN)
        off_cards = list(calls.filter(~Exists(on_cards)).defer("search_text").order_by("number"))
        messages = list(thread.messages.filter(run_number__range=span).defer("search_text").order_by("position"))
        quiet = thread.findings.filter(run__in=self.runs).exclude(pk__in=thread.findings.open_warnings())
        findings = list(quiet.exclude(resolution=Resolution.SUPERSEDED).order_by("pk"))
        self._masks = Presenter().masks(thread.pk)

        without_chip = defaultdict(list)
        for item in items:
            item.batch = past[item.batch_id]
            if item.kind == Kind.QUESTION or not item.call_number:
                without_chip[item.batch].append(masked(self._masks, item))
        for batch in past.values():
            if batch.run_id in by_id:
                by_id[batch.run_id].batches.append((batch, without_chip[batch]))

        self.chips = self._chips(thread, off_cards, items)
        self._arrange(messages)
        for shown in self.shown_runs:
            shown.run = masked(self._masks, shown.run)
        for finding in findings:
            finding.run = by_id[finding.run_id].run
            finding.message = finding.message_for(a_reviewer=for_a_reviewer)
            by_id[finding.run_id].findings.append(masked(self._masks, finding))
        self._place_acts(thread)
        self._fold(items)

    def _fold(self, items: list[Item]) -> None:
        """Fold each turn's notices and recoveries away, so that a batch which needed one reads as one decision."""
        decided_afresh = {item.batch_id for item in items if not item.carried_from_id}
        carried_batches = {item.batch_id for item in items if item.batch.submitted_by == CONSOLE} - decided_afresh
        for _, of_a_turn in groupby(self.shown_runs, key=lambda shown: shown.run.turn):
            folded = Folded()
            shown_runs = list(of_a_turn)
            for shown in shown_runs:
                folded.take_from(shown, carried_batches)
            if folded.messages or folded.findings or folded.acts:
                shown_runs[-1].folded = folded

    def _place_acts(self, thread: Thread) -> None:
        """Each goes after the last run that had been queued by then."""
        if not self.runs:
            return
        entries = thread.audit_entries.filter(action__in=[*_ACTS, "batch.recovered"], at__gte=self.runs[0].created_at)
        if self.runs[-1].number < thread.run_count:
            entries = entries.filter(at__lt=thread.runs.values("created_at").filter(number=self.runs[-1].number + 1))
        for entry in Presenter().all_shown(entries.order_by("pk")):
            run = next(run for run in reversed(self.runs) if run.created_at <= entry.at)
            self._shown_runs[run.number].acts.append((entry, _ACTS[entry.data.get("recovery", entry.action)]))

    @property
    def shown_runs(self) -> list[ShownRun]:
        return list(self._shown_runs.values())

    @property
    def outcome(self) -> str:
        """Say how the calls of this turn's decided batches stand."""
        if self.runs:
            turn = self.runs[-1].turn
        else:
            turn = 0
        return summed_up(chip for chip in self.chips.values() if chip.item and chip.item.batch.turn == turn)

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
            if origin:
                chains[occurrence] = chains[origin]
            else:
                chains[occurrence] = []
            chains[occurrence].append(occurrence)
        return {
            first.call.number: ShownCall(chain, thread, self._masks, for_a_reviewer=self._for_a_reviewer)
            for first, chain in chains.items()
            if chain[0] is first
        }

    def _arrange(self, messages: list[Message]) -> None:
        """Put each chip after the message that proposed it, or at the end of its run if no message lists it."""
        unplaced: dict[int, dict[int, ShownCall]] = defaultdict(dict)
        for number, chip in self.chips.items():
            unplaced[chip.first.run_number][number] = chip
        for message in messages:
            entries = self._shown_runs[message.run_number].entries
            chips = unplaced[message.run_number]
            shown = ShownMessage.of(message, self._masks)
            if message.text.strip() or shown.attachments:
                entries.append(shown)
            if own := [number for number in message.calls if number in chips]:
                siblings = [number for number in chips if number <= max(own)]
                entries += [chips.pop(number) for number in siblings]
        for run_number, chips in unplaced.items():
            self._shown_runs[run_number].entries += chips.values()
