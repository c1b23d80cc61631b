"""One occurrence of a tool call: what was proposed, what was decided and what the agent reported."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .tracked import Tracked
from .values import Json, canonical, content_text, parsed, readable, same
from .votes import REFUSALS, Action, Decision


class CallStatus(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    EXECUTED = "executed"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    NOT_RUN = "not_run"
    UNCONFIRMED = "unconfirmed"


# The text of `RELEASED` evidence for a call whose approval may already have taken effect.
MAY_HAVE_RUN = "It may have run before this."

_MOST_EARLIER_RESULTS = 20
_INNER = "-inner-"  # Model providers allow only letters, digits, hyphens and underscores in an id.

# A program's request has no run, so its calls and its message have this for a run's number.
NO_RUN = 0

# Where arguments can come from, most trusted first.
SOURCES = ("interrupt", "snapshot", "stream", "stream_again")


class Sign(StrEnum):
    """The kinds of evidence."""

    ANNOUNCED = "announced"
    ASKED = "asked"
    ASKED_AGAIN = "asked_again"
    ASKED_TOO_LATE = "asked_too_late"
    RESULT = "result"
    ERROR = "error"
    REFUSAL = "refusal"
    PLACEHOLDER = "placeholder"
    EARLIER_RESULT = "earlier_result"  # A later result of the same run has taken this one's place.
    RESULT_AGAIN = "result_again"
    RESULT_UNDER_NEW_ID = "result_under_new_id"
    CHANGED = "changed"
    GARBLED = "garbled"
    OMITTED = "omitted"
    RELEASED = "released"
    COVERED = "covered"  # It was answered by an item that names no call. The evidence's text is that action.
    UNANSWERED = "unanswered"
    PERMIT = "permit"
    RECEIPT = "receipt"
    PERMIT_VOIDED = "permit_voided"  # The guard had stopped waiting for it, so it takes the place of `PERMIT`.
    NO_PERMIT = "no_permit"  # The tool could not start without a permit, and none can be given any more.
    CONFIRMED = "confirmed"  # A reviewer checked; the evidence has `by` whom, whether it `ran`, and their note as text.
    WITHDRAWN = "withdrawn"  # Its approval was taken back before the tool started.
    SENT_AGAIN = "sent_again"  # Its approval left again, after a reviewer had recorded that it did not run.


class Witness(StrEnum):
    """On whose word a call's status rests."""

    GUARD = "guard"
    AGENT = "agent"
    PERSON = "person"


@dataclass(frozen=True)
class EventRef:
    """Where something was seen: the run's number, the event's sequence number, and what kind of event."""

    run: int
    sequence: int = 0
    source: str = "event"


def inner_call_id(delegation_id: str, number: int) -> str:
    """Give an id for a sub-agent's call that the agent names only by the id of the call that delegated to it."""
    return f"{delegation_id}{_INNER}{number}"


def is_under(call_id: str, delegation_id: str) -> bool:
    return call_id == delegation_id or call_id.startswith(delegation_id + _INNER)


def sources_disagree(sources: dict[str, str]) -> bool:
    return len({canonical(parsed(text)) for text in set(sources.values())}) > 1


class HasArguments:
    """A call or an item, in the core or as a row. The agent may have given its arguments in several `SOURCES`."""

    argument_sources: Any
    edited_arguments: Any = None

    @property
    def arguments_text(self) -> str | None:
        return next((self.argument_sources[name] for name in SOURCES if name in self.argument_sources), None)

    @property
    def proposed_arguments(self) -> Any:
        return parsed(self.arguments_text)

    @property
    def arguments(self) -> Any:
        """These are the arguments that will run, or have."""
        return self.arguments_after(self.edited_arguments)

    @property
    def arguments_as_text(self) -> str:
        """Give `arguments` in the agent's own spelling, unless they were edited."""
        if self.edited_arguments is None:
            return self.arguments_text or ""
        return readable(self.edited_arguments)

    def arguments_after(self, edit: Json | None) -> Any:
        """Give the arguments that run if a decision with this edit stands. An edit replaces them whole."""
        if edit is None:
            return self.proposed_arguments
        return edit


class HasEvidence:
    """A call, in the core or as a row."""

    run_number: Any
    status: Any
    evidence: Any
    result: Any
    receipt: Any

    def signs(self, *kinds: Sign) -> list[Json]:
        return [entry for entry in self.evidence if entry["kind"] in kinds]

    def has(self, *kinds: Sign) -> bool:
        return any(entry["kind"] in kinds for entry in self.evidence)

    @property
    def ran(self) -> bool:
        return self.status in (CallStatus.EXECUTED, CallStatus.FAILED)

    @property
    def confirmation(self) -> Json | None:
        """Give what a reviewer last recorded, if its status still agrees with that."""
        said = next(reversed(self.signs(Sign.CONFIRMED)), None)
        if said and self.status == (CallStatus.EXECUTED if said["ran"] else CallStatus.NOT_RUN):
            return said
        return None

    @property
    def confirmed_by(self) -> Witness | None:
        if self.confirmation and not self.receipt:
            return Witness.PERSON
        if self.receipt or (self.status == CallStatus.NOT_RUN and self.has(Sign.NO_PERMIT)):
            return Witness.GUARD
        if self.ran:
            return Witness.AGENT
        return None

    @property
    def best_result(self) -> Any:
        """Give the tool's own, unless its receipt was cut and the agent has reported the whole.

        Otherwise the agent's.
        """
        if self.receipt and not self.agent_completes_receipt:
            return self.receipt["result"]
        return self.result

    def result_for(self, *, a_reviewer: bool) -> Any:
        """A requester sees only what the agent reported, because it may have meant to keep the rest from them.

        In a request, the receipt is their own.
        """
        if a_reviewer or self.run_number == NO_RUN:
            return self.best_result
        return self.result

    @property
    def result_cut(self) -> bool:
        """Say whether `best_result` is only the start of the result."""
        return bool(self.receipt) and is_cut(self.receipt) and not self.agent_completes_receipt

    @property
    def agent_completes_receipt(self) -> bool:
        """Say whether its receipt was cut, and the agent has reported a result that can stand for the whole."""
        if self.result is None or not (self.receipt and is_cut(self.receipt)):
            return False
        if self.status == CallStatus.FAILED:  # Many frameworks report only a short stand-in for an error.
            return len(content_text(self.result)) >= len(self.receipt["result"])
        return not self.agent_contradicts_receipt

    @property
    def agent_repeats_receipt(self) -> bool:
        """Say whether the agent has reported the very result that the tool gave."""
        if not self.receipt or self.result is None:
            return False
        return same(parsed(content_text(self.result)), parsed(self.receipt["result"]))

    @property
    def agent_contradicts_receipt(self) -> bool:
        if not self.receipt:
            return False
        # An agent that tried a call twice may report the guard's refusal of the second try as its result.
        return GUARD_PREFIX in content_text(self.result) or self.has(Sign.ERROR) != (self.status == CallStatus.FAILED)


@dataclass(eq=False, kw_only=True)
class CallProposal(HasArguments, Tracked):
    """What a call would do: its tool, and each account of its arguments."""

    call_id: str  # The agent chose this id, which need not be unique.
    name: str
    aliases: list[str] = field(default_factory=list)  # These are ids under which a hosted runtime ran it.
    # These are by `SOURCES`; fixed once it is asked about.
    argument_sources: dict[str, str] = field(default_factory=dict)
    announced: bool = True  # It is false while the arguments are still streaming.
    edited_arguments: Json | None = None
    call_fields: Json = field(default_factory=dict)  # These are opaque fields that the history must hand back.

    def takes(self, arguments: Any) -> bool:
        """Say whether these are its arguments, before or after an edit."""
        return same(arguments, self.proposed_arguments) or same(arguments, self.arguments)

    def fits(self, text: str) -> bool:
        """Say whether a call with this text as its arguments could be this one."""
        if not text.strip() or self.arguments_text is None or text in self.argument_sources.values():
            return True
        return self.takes(parsed(text))

    def repeats(self, other: "CallProposal") -> bool:
        return self.name == other.name and other.takes(self.proposed_arguments)

    def add_source(self, name: str, text: str) -> None:
        if text.strip():
            self.argument_sources = {**self.argument_sources, name: text}


@dataclass(eq=False, kw_only=True)
class CallEvidence(HasEvidence, Tracked):
    """What was seen of a call."""

    evidence: list[Json] = field(default_factory=list)  # Each has a `Sign` as its kind, an `EventRef` and a text.
    result: Any = None  # It is kept as the agent reported it.
    receipt: Json | None = None  # These are the `status` and `result` that the tool itself gave, through the guard.
    result_fields: Json = field(default_factory=dict)  # These are opaque fields of the result's message.
    # Resumes have said these things about it, by which an echo is known.
    sent_payloads: list[Any] = field(default_factory=list)

    @property
    def answered(self) -> bool:
        """Say whether the agent has said how the call ended, be it by a refusal."""
        return self.result is not None or self.has(Sign.REFUSAL)

    def note(self, kind: Sign, ref: EventRef, text: str = "") -> None:
        """Add evidence: once per run for events, and once in all for snapshots, which repeat themselves."""
        for entry in self.signs(kind):
            if entry["source"] == ref.source and (ref.source == "snapshot" or entry["run"] == ref.run):
                return
        self._add(kind, ref, text)

    def keep_earlier_result(self, ref: EventRef, text: str) -> None:
        """Add a result that the event at `ref` has replaced. A tool can report without end, so the first few stay."""
        if len(self.signs(Sign.EARLIER_RESULT)) < _MOST_EARLIER_RESULTS:
            self._add(Sign.EARLIER_RESULT, ref, text)

    def _add(self, kind: Sign, ref: EventRef, text: str) -> None:
        entry = {"kind": kind, "source": ref.source, "run": ref.run, "sequence": ref.sequence, "text": text}
        self.evidence = [*self.evidence, entry]

    def uncover(self) -> None:
        """Forget the answers to items that named no call."""
        self.evidence = [entry for entry in self.evidence if entry["kind"] != Sign.COVERED]


@dataclass(eq=False, kw_only=True)
class Call(CallProposal, CallEvidence):
    """One occurrence of a call, with its decision and its status."""

    number: int  # It is unique in the thread.
    run_number: int
    earlier: int | None = None  # This call asks again for the occurrence with that number.
    status: str = CallStatus.RUNNING  # Only `calls/status.py` changes it.
    decision: str = ""
    reason: str = ""

    @property
    def approved(self) -> bool:
        return self.decision == Action.APPROVE

    @property
    def refused(self) -> bool:
        return self.decision in REFUSALS

    @property
    def action(self) -> str:
        """Say what people said to it, if anything. A yes or no to its own item outranks one that names no call."""
        said = [self.decision, *(entry["text"] for entry in self.signs(Sign.COVERED))]
        return next((action for action in said if action not in ("", Action.RESPOND)), max(said))

    @property
    def refusal(self) -> str:
        """Say how people said no to it, if they did."""
        if self.action in REFUSALS:
            return self.action
        return ""

    @property
    def in_flight(self) -> bool:
        return self.status in (CallStatus.WAITING, CallStatus.RUNNING)

    @property
    def is_undone(self) -> bool:
        """Say whether nothing shows that it has run or begun to."""
        return self.result is None and not (self.ran or self.has(Sign.PERMIT))


def action_of(decision: Decision) -> str:
    """Say what a decision means for a call. A plain no to a question is a rejection."""
    if decision.says_no and not decision.refuses:
        return Action.REJECT
    return decision.action


_LONGEST_RESULT = 100_000


def receipt_of(status: str, result: str, *, cut: bool | None = None) -> Json:
    """`cut` is the guard's word on whether it has cut the result, if it gave one."""
    receipt: Json = {"status": status, "result": result[:_LONGEST_RESULT]}
    if cut is not None:
        receipt["cut"] = cut or len(result) > _LONGEST_RESULT
    return receipt


def is_cut(receipt: Json) -> bool:
    """A receipt that does not say counts as cut if its result fills it. An erased one has no result."""
    return bool(receipt.get("cut", len(receipt["result"] or "") >= _LONGEST_RESULT))


# Every refusal that the guard raises in an agent has this, and agents often report it as the call's result.
GUARD_PREFIX = "[Approval Guard] "
