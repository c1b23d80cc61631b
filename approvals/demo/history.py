"""Made-up past work, so that Insights and the trial of rules have something to show.

It goes through the same services as real work, with no agent behind it, and is then dated back.
"""

import random
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import DateTimeField
from django.template.defaultfilters import pluralize
from django.utils import timezone

from approvals.access import Actor
from approvals.agui.protocol.outcome.conclusion import Ending
from approvals.agui.runs import claims, turns
from approvals.agui.runs.recording import Recording
from approvals.core.values import Json, dumps
from approvals.core.votes import Action, Decision
from approvals.models import Agent, Batch, BatchStatus, Event, Item, Message, Run, Thread, ToolCall, Turn, Vote
from approvals.review import submit

from .agent import propose, whole_run
from .scripts import Proposal, Reply

_THREADS = 36
_DAYS = 21
_PATHS_TO_THREAD = {
    **dict.fromkeys((Turn, Message, ToolCall, Run, Event, Batch), "thread"),
    Vote: "item__batch__thread",
    Thread: "pk",
}


@transaction.atomic  # The runner must never see these runs waiting.
def make_up(agent: Agent, requester: Actor, reviewer: Actor) -> None:
    chance = random.Random(1)
    began = timezone.now()
    for number, days in enumerate(sorted((chance.uniform(0.2, _DAYS) for _ in range(_THREADS)), reverse=True)):
        orders = [2000 + 10 * number + each for each in range(chance.randint(1, 4))]
        message = f"Sample data: refund order{pluralize(orders)} {', '.join(map(str, orders))}"
        thread = turns.start_thread(actor=requester, agent=agent, message=message)
        interrupts = list[Json]()
        _play(propose(Reply("These arrived damaged.", _proposals(orders, chance)), interrupts), interrupts)
        _date_back(thread, began, moment := began - timedelta(days=days))
        batch = thread.batches.get()
        if batch.status == BatchStatus.OPEN:
            decisions = [(str(item.pk), _decision(item, chance)) for item in batch.items.filter(decision=None)]
            valid = submit.validate_submit(actor=reviewer, batch=batch, version=batch.version, decisions=decisions)
            submit.submit(actor=reviewer, batch=batch, version=batch.version, own_votes=valid)
            _date_back(thread, began, moment := moment + timedelta(seconds=min(chance.lognormvariate(5.5, 1.1), 9000)))
        _play(_results(batch), [])
        _date_back(thread, began, moment + timedelta(seconds=2))


def _proposals(orders: list[int], chance: random.Random) -> list[Proposal]:
    amounts = {order: round(chance.lognormvariate(3.6, 1.2), 2) for order in orders}
    proposals = [
        Proposal("refund_order", {"order": order, "amount": amount, "reason": "Damaged in transit"}, "Refund it?")
        for order, amount in amounts.items()
    ]
    email = {"to": f"customer{orders[0]}@example.com", "subject": "Your refund", "body": "It is on its way."}
    if chance.random() < 0.75:
        proposals.append(Proposal("send_email", email, "Tell the customer?"))
    return proposals


def _decision(item: Item, chance: random.Random) -> Decision:
    roll = chance.random()
    if item.tool == "refund_order" and roll < 0.15:
        return Decision(Action.REJECT, "The carrier's report shows no damage.")
    if item.tool == "refund_order" and roll < 0.25:
        return Decision(Action.APPROVE, edited_arguments=item.arguments | {"amount": item.arguments["amount"] // 2})
    return Decision(Action.APPROVE)


def _results(batch: Batch) -> Iterable[Json]:
    for item in batch.items.select_related("tool_call"):
        if item.tool_call and item.decided and not item.decided.refuses:
            call_id = item.tool_call.call_id
            yield {
                "type": "TOOL_CALL_RESULT",
                "messageId": f"{call_id}-result",
                "toolCallId": call_id,
                "content": "Done.",
            }


def _play(events: Iterable[Json], interrupts: list[Json]) -> None:
    """Record the one queued run as if an agent had sent these events."""
    [claim] = claims.claim_queued()
    recording = Recording(claim)
    recording.mark_sent()
    for event in whole_run(recording.run.request, events, interrupts):
        recording.feed(dumps(event))
    recording.finish(Ending())


def _date_back(thread: Thread, since: datetime, to: datetime) -> None:
    """Move what has just been stored of the thread to an earlier time. The audit trail keeps the real times."""
    for model, path in _PATHS_TO_THREAD.items():
        for field in model._meta.fields:
            if isinstance(field, DateTimeField):
                model._default_manager.filter(**{path: thread.pk, f"{field.name}__gte": since}).update(
                    **{field.name: to}
                )
