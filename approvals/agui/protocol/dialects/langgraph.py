"""LangGraph, with `HumanInTheLoopMiddleware` or a bare `interrupt()`."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar

from approvals.core.calls import CallStatus, Sign
from approvals.core.items import Answer, Item, Kind
from approvals.core.runs import Stall
from approvals.core.values import Json, as_dict, as_dicts, as_text, canonical
from approvals.core.votes import Action

from .approval_form import subschema
from .base import (
    ON_INTERRUPT,
    Aftermath,
    Dialect,
    Hold,
    Pause,
    Unanswerable,
    about_call,
    merge_entries,
    value_of,
    wording,
)
from .client_guards import commands, props_at

_EVERYTHING = ["approve", "edit", "reject"]


def _field(source: Json, name: str) -> Any:
    """The TypeScript middleware spells in camel case what the Python one spells with underscores."""
    first, second = name.split("_")
    return source.get(name, source.get(first + second.title()))


def _comes_from_a_graph(signal: Json) -> bool:
    """Say whether the event carries a graph's own interrupt object, or a request of LangChain's middleware."""
    value = as_dict(value_of(signal))
    per_call = value.get("type") == "tool_approval" and "tool_call_id" in value
    return bool(as_dict(signal, "rawEvent").keys() & {"id", "ns"} or _field(value, "action_requests") or per_call)


class LangGraph(Dialect):
    name = "langgraph"
    title = "LangGraph"
    limits = (
        "A tool that raises reports no result, and any later answer would run it again. Start a new thread then.",
        "A cancel is sent as a rejection. Where allowed_decisions has no way to refuse, nothing is sent.",
        "A bare interrupt() is a question unless the agent has answer_templates. Cancelling such a question hands "
        "the graph the adapter's cancellation object, which its code must not take for a yes.",
        "The TypeScript middleware runs no call of a batch in which one is refused. Those approved stay unconfirmed.",
        "A pause survives a restart only with a durable checkpointer.",
    )
    signal_names = frozenset({ON_INTERRUPT})
    wordings: ClassVar = {Sign.REFUSAL: wording(prefixes=["User rejected the tool call for `"])}
    cancels = False

    def recognises(self, pause: Pause) -> bool:
        listed = any("langgraph" in as_dict(interrupt, "metadata") for interrupt in pause.interrupts)
        return listed or any(map(_comes_from_a_graph, pause.signalled(ON_INTERRUPT)))

    def items(self, pause: Pause) -> list[Item]:
        # The same interrupt may come as an event, in the outcome, or both. Two different ones may share an id.
        signalled: dict[str, dict[str, Json]] = defaultdict(dict)
        for event in pause.signalled(ON_INTERRUPT):
            raw = as_dict(event, "rawEvent")
            if "value" in raw:
                value = raw["value"]
            else:
                value = value_of(event)
            interrupt = {"id": raw.get("id"), "value": value, "responseSchema": raw.get("response_schema")}
            signalled[as_text(raw.get("id"))][canonical(value)] = interrupt
        if pause.interrupts:
            signalled.pop("", None)
        raised = []
        for interrupt in pause.interrupts:
            value = as_dict(interrupt, "metadata", "langgraph").get("raw")
            twins = signalled[as_text(interrupt.get("id"))]
            twin = twins.pop(canonical(value) if canonical(value) in twins else next(iter(twins), ""), {})
            raised.append(
                {"value": value, **twin, **{key: each for key, each in interrupt.items() if each is not None}}
            )
        raised += [interrupt for twins in signalled.values() for interrupt in twins.values()]
        return [item for interrupt in raised for item in self._unpack(interrupt)]

    def _unpack(self, interrupt: Json) -> list[Item]:
        value = as_dict(interrupt, "value")
        if requests := as_dicts(_field(value, "action_requests")):
            configs = {as_text(_field(each, "action_name")): each for each in as_dicts(_field(value, "review_configs"))}
            items = []
            for part, request in enumerate(requests):
                config = configs.get(as_text(request.get("name")), {})
                allowed = _field(config, "allowed_decisions")
                item = self._approval(interrupt, request, allowed, _field(config, "args_schema"))
                item.answer_format |= {"part": part, "typescript": "actionRequests" in value}
                items.append(item)
            return items
        if value.get("type") == "tool_approval" and "tool_call_id" in value:
            schema = as_dict(interrupt, "responseSchema")
            definitions = as_dict(schema, "$defs")
            kinds = [as_dict(each, "properties", "type").get("const") for each in definitions.values()]
            arguments = as_dict(definitions, "EditedAction", "properties", "args")
            allowed = [kind for kind in kinds if kind] or value.get("allowed_decisions")
            return [self._approval(interrupt, value, allowed, arguments and subschema(schema, arguments))]
        item = self.item(interrupt)
        item.kind = Kind.QUESTION
        item.answer_format = {}
        item.editable = False
        item.free_form = item.response_schema is None
        return [item]

    def _approval(self, interrupt: Json, request: Json, allowed: Any, edit_schema: Any) -> Item:
        if not isinstance(allowed, list):
            allowed = _EVERYTHING
        item = self.item({"id": interrupt.get("id"), "expiresAt": interrupt.get("expiresAt")})
        arguments = request.get("args", request.get("arguments"))
        about_call(item, request.get("tool_call_id"), request.get("name"), arguments)
        item.kind = Kind.APPROVAL
        item.free_form = False
        item.message = as_text(request.get("description"))
        item.metadata = as_dict(interrupt, "metadata")
        item.answer_format = {"allowed": allowed}
        item.editable = "edit" in allowed
        item.edit_schema = as_dict(edit_schema) or None
        if "approve" not in allowed and "edit" not in allowed:
            item.withheld_actions.append(Action.APPROVE)
        if "reject" not in allowed:
            item.withheld_actions.append(Action.REJECT)
        return item

    def answer_key(self, item: Item) -> Hashable:
        return item.interrupt_id, item.answer_format.get("part")  # One interrupt can hold several calls.

    def payload(self, answer: Answer) -> Any:
        item = answer.item
        decision = answer.decision
        if (allowed := item.answer_format.get("allowed")) is None:
            return super().payload(answer)
        if not decision.refuses:
            if decision.edited_arguments is None and "approve" in allowed:
                return {"type": "approve"}
            if item.answer_format.get("typescript"):
                key = "editedAction"
            else:
                key = "edited_action"
            return {"type": "edit", key: {"name": item.tool, "args": answer.arguments}}
        if "reject" in allowed:
            return {"type": "reject", **({"message": decision.reason} if decision.reason else {})}
        if "respond" in allowed:  # This answers in the tool's place, so it does not run.
            return {"type": "respond", "message": "The reviewer cancelled this call."}
        raise Unanswerable(f"the agent allows no way to refuse {item.tool}")

    def shape(self, request: Json, answers: Sequence[Answer]) -> None:
        # It ignores `interruptId` and fails on several entries. Answers keyed by id reach only their own interrupts.
        by_id: Json = {}
        for answer, entry in zip(answers, request["resume"], strict=True):
            interrupt_id = entry["interruptId"]
            if "part" in answer.item.answer_format:
                by_id.setdefault(interrupt_id, {"decisions": []})["decisions"].append(entry["payload"])
            else:
                by_id[interrupt_id] = entry.get("payload", {"__agui_cancelled__": True, "interrupt_id": interrupt_id})
        if "" in by_id:
            raise Unanswerable("the interrupt has no id, so an answer could approve some other call")
        merge_entries(request)
        request["resume"][0].update(status="resolved", payload=by_id)

    def frees(self, stall: str, held: Sequence[Item]) -> bool:
        # Once a resume may have arrived, even a rejection can run a tool again.
        return stall == Stall.UNDELIVERED and all("reject" in item.answer_format.get("allowed", ()) for item in held)

    def hold(self, aftermath: Aftermath) -> Hold | None:
        if aftermath.history_lost and aftermath.answers and len(aftermath.unanswered) == len(aftermath.answers):
            return Hold(Stall.FORGOTTEN, [answer.item for answer in aftermath.answers])
        for item in aftermath.reissued:
            if item.decision is None:  # It stalled this way before, and was closed.
                return Hold(Stall.WOULD_RERUN)
            call = aftermath.call(item)
            # In the run that answers it, the same id may just be the tool's next `interrupt()`.
            if call and (
                call.ran or (call.status == CallStatus.UNCONFIRMED and not call.refused and not aftermath.answers)
            ):
                return Hold(Stall.WOULD_RERUN)
        return None

    def resuming_props(self, props: Any) -> Iterable[str]:
        # A command can resume, or jump past the node that asks. With a node's name, it goes on as if that had finished.
        nodes = [name for name, node in props_at(props, "nodename").items() if node != "__end__"]
        checkpoints = [*props_at(props, "checkpoint"), *props_at(props, "config", "configurable", "checkpointid")]
        return [*commands(props), *checkpoints, *nodes]
