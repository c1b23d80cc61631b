"""The interface of a dialect. Its defaults are the protocol's own way to ask and to answer."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar

from approvals.core import answer_templates
from approvals.core.calls import Call, Sign
from approvals.core.items import Answer, Item, Kind, read_time
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_json_text, as_text, parsed
from approvals.core.verdicts import FLAGS
from approvals.core.votes import Action, Decision

from .approval_form import approval_form

# Several frameworks announce a pause with a `CUSTOM` event of this name, so it is the mark of none of them.
ON_INTERRUPT = "on_interrupt"

# A key of `known_faults`: why an approved call has no result after a run in which others got theirs.
SOME_RESULTS = "some_results"


class ConflictingAnswers(Exception):
    """Two items were answered differently, and the agent can take only one answer for both. The message says why."""


class Unanswerable(Exception):
    """The framework has no safe way to say these answers. The message says why."""


@dataclass(frozen=True)
class Helper:
    """A call that a framework makes only in order to ask about another."""

    call_id: str
    name: str
    arguments_text: str
    guards: str  # It holds the id of the real call, if the guard names one.


@dataclass(frozen=True)
class Background:
    """What else is known when a run ends, for frameworks whose interrupts leave things unsaid."""

    open_calls: Sequence[Call] = ()  # These are those with neither a result nor a decision.
    last_calls: Sequence[Call] = ()  # These are those of them that no message has followed.
    last_text: str = ""  # The last message has this text, if the agent wrote it in this run.
    earlier_items: Sequence[Item] = ()  # They are from the last turn that had any.
    client_tools: frozenset[str] = frozenset()
    has_templates: bool = False


@dataclass
class Pause:
    """Every sign in a run that it wants something decided."""

    finished: Json = field(default_factory=dict)
    interrupts: list[Json] = field(default_factory=list)
    signals: list[Json] = field(default_factory=list)
    helpers: dict[str, Helper] = field(default_factory=dict)
    # These are by source: the last `RAW` event's sequence number.
    last_raw_events: dict[str, int] = field(default_factory=dict)
    background: Background = field(default_factory=Background)

    def signalled(self, name: str) -> list[Json]:
        return [event for event in self.signals if event["name"] == name]

    def signalled_values(self, name: str) -> list[Any]:
        return [value_of(event) for event in self.signalled(name)]


def value_of(signal: Json) -> Any:
    """Some adapters send it as JSON text."""
    value = signal.get("value")
    if isinstance(value, str):
        return parsed(value)
    return value


@dataclass(frozen=True)
class InnerResult:
    """What the result of a delegation says about one of the sub-agent's calls."""

    tool: str
    arguments: Any
    text: str


@dataclass(frozen=True)
class Aftermath:
    """What a dialect can look at to tell whether a run that finished without an error has left its batch stuck."""

    answers: Sequence[Answer]  # These are those of this run.
    unanswered: Sequence[Answer]  # These are those of them that it reported nothing about.
    reissued: Sequence[Item]  # These are decided items whose interrupts it raised again.
    fresh: Sequence[Item]  # These are new things that it asked.
    call: Callable[[Item], Call | None]
    decided: Sequence[Item]  # These are the items of the last turn that had any.
    history_lost: bool  # Its snapshot held nothing of the conversation so far.


@dataclass(frozen=True)
class Hold:
    """A dialect's finding that the batch must stall, with the items that the agent is still waiting for."""

    stall: Stall
    items: Sequence[Item] = ()
    progress: bool = False  # The agent took the rejections just sent, and now waits only for later items.


def wording(*exact: str, prefixes: Sequence[str] = (), patterns: Sequence[str] = ()) -> re.Pattern[str]:
    """Make a pattern for whole tool messages."""
    choices = [*map(re.escape, exact), *(re.escape(prefix) + ".*" for prefix in prefixes), *patterns]
    return re.compile("|".join(choices), re.DOTALL)


class Dialect:
    name: ClassVar[str]
    title: ClassVar[str]
    limits: ClassVar[tuple[str, ...]] = ()  # These are shown on the agent's page.
    needs_recoveries: ClassVar[bool] = False  # It is true if even ordinary batches need a recovery.
    # These are by stall or finding code: which releases, and what avoids it.
    known_faults: ClassVar[dict[str, str]] = {}
    # These are by `RUN_ERROR` code: which set-up fails with it, and what works instead.
    known_errors: ClassVar[dict[str, str]] = {}

    helper_names: ClassVar[frozenset[str]] = frozenset()  # These calls only ask about another, and are never chips.
    signal_names: ClassVar[frozenset[str]] = frozenset()  # These are `CUSTOM` events that only announce a pause.
    wordings: ClassVar[dict[Sign, re.Pattern[str]]] = {}  # These are tool messages that the framework writes itself.
    refusal_codes: ClassVar[dict[str, Stall]] = {}  # These are `RUN_ERROR` codes that mean nothing was run.
    lifetime: ClassVar[timedelta | None] = None  # The host keeps a pause this long, unless it says otherwise.
    cancels: ClassVar[bool] = True  # It is false if a cancel has to be said as a rejection.
    # It is false if a reviewer's reason never reaches the model in the same turn, whatever the answer holds.
    passes_reasons: ClassVar[bool] = True
    rejecting_frees: ClassVar[bool] = False  # This says whether rejecting all that is left is known to free the thread.
    # It is true if a resume is known to forget the ungated calls beside a gated one.
    drops_siblings: ClassVar[bool] = False
    echoes: ClassVar[bool] = True  # It is false if the host never hands an answer back as a tool message.
    # It is true if an approved call runs at once, and is reported after later pauses.
    reports_late: ClassVar[bool] = False

    # Asking

    def recognises(self, pause: Pause) -> bool:
        """Say whether this run is the framework's. Go by marks that are its alone, and not by version."""
        return False

    def guarded_call(self, name: str, arguments: Any) -> str | None:
        """For a helper call, give the id of the call that it guards ("" if none). It is None for a real call."""
        return None

    def items(self, pause: Pause) -> list[Item]:
        return [self.item(interrupt) for interrupt in pause.interrupts]

    def item(self, interrupt: Json) -> Item:
        """Read what there is to decide. Notes for the answer go in `answer_format`, which is stored."""
        schema = interrupt.get("responseSchema")
        reason = interrupt.get("reason")
        item = Item(
            interrupt_id=as_text(interrupt.get("id")),
            message=as_text(interrupt.get("message")),
            metadata=as_dict(interrupt, "metadata"),
            facts=interrupt.get("value"),
            response_schema=schema if isinstance(schema, dict) and schema else None,
            expires_at=read_time(interrupt.get("expiresAt")),
            call_id=as_text(interrupt.get("toolCallId")),
        )
        if item.response_schema is None and reason == "confirmation":
            item.kind = Kind.APPROVAL
            item.answer_format = {"flag": ""}
        elif item.response_schema is None and reason == "tool_call":
            item.kind = Kind.APPROVAL
            item.answer_format = {"flag": "approved"}
        elif item.call_id or reason in ("tool_call", "confirmation"):
            _read_approval_schema(item)
        item.free_form = item.kind == Kind.QUESTION and item.response_schema is None and reason != "input_required"
        return item

    def takes_template(self, item: Item) -> bool:
        """Say whether the agent's `answer_templates` apply."""
        return item.free_form

    # Answering

    def answer_key(self, item: Item) -> Hashable:
        """Items with the same key get one answer between them."""
        return item.interrupt_id

    def payload(self, answer: Answer) -> Any:
        item = answer.item
        decision = answer.decision
        if "templates" in item.answer_format:
            return answer_templates.fill(item.answer_format["templates"], answer)
        if item.kind == Kind.QUESTION:
            return decision.payload
        approved = decision.action == Action.APPROVE
        if not item.answer_format["flag"]:
            return approved
        payload: Json = {item.answer_format["flag"]: approved}
        if decision.edited_arguments is not None:
            payload["editedArgs"] = decision.edited_arguments
        if decision.reason and approved in item.answer_format.get("reason", ()):
            payload["reason"] = decision.reason
        return payload

    def entry(self, answer: Answer) -> Json:
        """Write one answer. Raise `Unanswerable` if there is no safe way to say it, and nothing is sent."""
        item = answer.item
        decision = answer.decision
        if decision.refuses and (item.kind == Kind.QUESTION or (self.cancels and decision.action != Action.REJECT)):
            return {"interruptId": item.interrupt_id, "status": "cancelled"}
        return {"interruptId": item.interrupt_id, "status": "resolved", "payload": self.payload(answer)}

    def reason_reaches_model(self, item: Item) -> bool:
        """Say whether a no to this item takes the reviewer's reason to the model in the same turn.

        It does if the reason changes the answer that is sent, so a dialect need not say so separately.
        """
        if not self.passes_reasons:
            return False
        try:
            with_a_reason = self.entry(Answer(item, Decision(Action.REJECT, "A reason.")))
            return with_a_reason != self.entry(Answer(item, Decision(Action.REJECT)))
        except Unanswerable:
            return False

    def cancel_approves(self, item: Item) -> bool:
        """Say whether the item bears this framework's marks, and `cancelled` could be taken for a yes to it."""
        return False

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        """Change a standard resume request, in place, into what the framework needs.

        Raise `ConflictingAnswers` to refuse the submit.
        """

    def frees(self, stall: str, held: Sequence[Item]) -> bool:
        """Say whether closing this stall should reject what is held, because that is safe and frees the thread."""
        # The reply to an answer that the agent's author defined could not be told from the call's own output.
        authored = any(
            "templates" in item.answer_format or (item.kind == Kind.QUESTION and item.call_id) for item in held
        )
        return self.rejecting_frees and not authored

    # Reporting

    def meaning(self, text: str) -> Sign | None:
        """Say what a tool message means, if the framework wrote it."""
        return next((sign for sign, pattern in self.wordings.items() if pattern.fullmatch(text)), None)

    def metadata_meaning(self, metadata: Json) -> Sign | None:
        """Say what a tool message means, if the framework says so in its metadata."""
        return None

    def failed_call(self, raw_event: Json) -> tuple[str, str] | None:
        """Give the id of the call and its error, if this `RAW` event says that a call has failed."""
        return None

    def delegates(self, tool: str) -> bool:
        """Say whether the tool hands work to a sub-agent, whose calls are asked about under this tool's call id."""
        return False

    def inner_results(self, text: str) -> list[InnerResult] | None:
        """Say what a delegation's result says about the sub-agent's calls. It is None for any other tool message."""
        return None

    def echoed(self, answer: Any) -> Any:
        """Give an answer that the framework has handed back as a tool message, in the spelling of the standard."""
        return answer

    def marks_error(self, encrypted_value: str) -> bool:
        """Say whether the opaque value on a tool message says that it is no success."""
        return False

    def refusal(self, code: str, message: str, *, at_once: bool = False) -> Stall | None:
        """Say what a `RUN_ERROR` means, if it shows that nothing ran.

        `at_once`: no event but the start came before it.
        """
        return self.refusal_codes.get(code)

    def has_forgotten(self, http_error: str) -> bool:
        """Say whether the host has turned a resume away because it has lost the pause."""
        return False

    def hold(self, aftermath: Aftermath) -> Hold | None:
        """Say whether a run that looks finished has in fact left the batch stuck."""
        return None

    # Keeping a gateway client from answering

    def resuming_props(self, props: Any) -> Iterable[str]:
        """Give the dotted names of the `forwardedProps` by which a request would answer a pause, or get round one."""
        return ()

    def client_result(self, content: Any) -> Any:
        """Give the result of a client's tool, in a form that the framework cannot take for an approval."""
        return content


def _read_approval_schema(item: Item) -> None:
    """Make the item an approval if a yes or a no alone satisfies its schema."""
    if item.response_schema is None or (form := approval_form(item.response_schema)) is None:
        return
    item.kind = Kind.APPROVAL
    item.answer_format = {"flag": form.flag, "reason": form.reason_with}
    item.editable = form.edit_schema is not None
    item.edit_schema = form.edit_schema


def has_an_exact_schema(approval: Item) -> bool:
    """Say whether its schema is a bare boolean, or has the flag inside a choice. Neither leaves room for more."""
    if approval.response_schema is None:
        return False
    at_the_top = (flag for flag in FLAGS if flag in as_dict(approval.response_schema, "properties"))
    return bool(approval.answer_format["flag"] != next(at_the_top, None))


def about_call(item: Item, call_id: Any, name: Any, arguments: Any) -> Item:
    """Note the call as the interrupt itself describes it."""
    item.call_id = as_text(call_id) or item.call_id
    item.tool = as_text(name)
    if (text := as_json_text(arguments)).strip():
        item.argument_sources = {"interrupt": text}
    return item


def paused_run_id(request: Json) -> str:
    """Give the id of the run that a resume request answers."""
    return as_text(request["resume"][0]["metadata"]["approval_console"]["runId"])


def merge_entries(request: Json) -> None:
    """Keep only the first resume entry, and have it list the calls of the others."""
    first, *others = request["resume"]
    if others:
        first["metadata"]["approval_console"]["also"] = [each["metadata"]["approval_console"] for each in others]
    request["resume"] = [first]


def append_tool_message(request: Json, call_id: str, content: str) -> None:
    message = {"role": "tool", "toolCallId": call_id, "content": content}
    request["messages"].append({"id": f"{request['runId']}-{len(request['messages'])}", **message})
