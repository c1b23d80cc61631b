"""A request's decisions are not sent anywhere. Its program reads them, and asks for permits."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from approvals.access import Actor
from approvals.calls import endings, status, store
from approvals.core.calls import Call, CallStatus
from approvals.core.items import Answer
from approvals.core.votes import REFUSALS, Action, Decision
from approvals.models import Batch, Item, Request, Vote
from approvals.review.sources import Source

from . import ending

_A_NO_HOLDS_FOR = timedelta(hours=1)


class Requests(Source):
    def owns(self, batch: Batch) -> bool:
        return batch.run_id is None

    def deliver(self, batch: Batch, answers: Sequence[Answer], calls: dict[int, Call]) -> None:
        thread = batch.thread
        store.save_calls({thread: calls.values()})
        if any(call.refused for call in calls.values()):
            endings.record(thread)
        if any(call.in_flight for call in calls.values()):
            Request.objects.filter(thread=thread).update(lapses_at=ending.permits_due(batch))
        else:
            ending.settle(batch)

    def sharing_an_answer(self, batch: Batch, items: Sequence[Item]) -> set[Item]:
        """Each call has a permit of its own."""
        return set()

    def refused_tools(self, batch: Batch, tools: Collection[str]) -> dict[str, str]:
        """A job is like a conversation, so a no in one of its requests binds the rules in the next."""
        thread = batch.thread
        if not thread.request.job:
            return {}
        since = timezone.now() - _A_NO_HOLDS_FOR
        of_the_job = Batch.objects.filter(thread__agent=thread.agent_id, thread__request__job=thread.request.job)
        noes = Vote.objects.filter(
            Q(at__gt=since) | Q(item__batch__submitted_at__gt=since),
            item__batch__in=of_the_job,
            item__tool__in=tools,
            user__isnull=False,
            action__in=REFUSALS,
            counts=True,
        )
        stopped = Item.objects.filter(
            batch__in=of_the_job.filter(thread__request__stopped_at__gt=since),
            tool__in=tools,
            tool_call__status__in=[CallStatus.CANCELLED, CallStatus.NOT_RUN],
        )
        refused = [*noes.values_list("item__tool", flat=True), *stopped.values_list("tool", flat=True)]
        why = "a person has refused a call of this tool in the same job, within the last hour"
        return dict.fromkeys(refused, why)

    def heed_no(self, batch: Batch, actor: Actor) -> Batch:
        """Take back every approval that has no permit yet."""
        calls = store.load_calls(batch.thread).values()
        for call in calls:
            if call.status == CallStatus.WAITING:
                status.take_back(call)
        store.save_calls({batch.thread: calls})
        ending.after_calls_ended(batch)
        return batch

    def give_up(self, batch: Batch) -> None:
        """Only an open request can be given up, so none of its calls has been approved."""
        calls = store.load_calls(batch.thread)
        for item in batch.items.all():
            status.decide(calls[item.call_number or 0], item.decided or Decision(Action.CANCEL))
        store.save_calls({batch.thread: calls.values()})
        ending.note_stopped(batch.thread)
