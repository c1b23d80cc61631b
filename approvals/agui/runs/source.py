"""Batches that an agent's run has paused for. Their decisions go back in one resume."""

from collections import Counter
from collections.abc import Collection, Sequence

from approvals.access import Actor
from approvals.calls import findings
from approvals.common.errors import Conflict
from approvals.core.calls import Call
from approvals.core.items import Answer
from approvals.core.runs import RunKind, Stall
from approvals.models import Batch, BatchStatus, Item
from approvals.review.items import core_item
from approvals.review.sources import Source

from ..protocol import dialects
from ..protocol.conversation import Conversation
from ..protocol.dialects.base import ConflictingAnswers, Unanswerable
from ..protocol.outcome.warnings import about_stall
from ..protocol.resume import recovery
from . import conversations, queue, recoveries


class AgentRuns(Source):
    def owns(self, batch: Batch) -> bool:
        return batch.run_id is not None

    def deliver(self, batch: Batch, answers: Sequence[Answer], calls: dict[int, Call]) -> None:
        conversation = conversations.load_conversation(batch.thread, calls)
        run = queue.next_run(batch.thread, RunKind.RESUME, batch=batch)
        try:
            request = queue.resume_request(run.pk, batch, conversation, answers)
        except ConflictingAnswers as error:
            raise Conflict("conflicting_decision", str(error)) from None
        except Unanswerable as error:
            _stall_unsent(batch, conversation, answers, f"nothing was sent, because {error}")
        else:
            queue.add_resume(run, batch, conversation, answers, request)

    def sharing_an_answer(self, batch: Batch, items: Sequence[Item]) -> set[Item]:
        dialect = dialects.named(batch.dialect)
        keys = {item: dialect.answer_key(core_item(item)) for item in items}
        counts = Counter(keys.values())
        return {item for item, key in keys.items() if counts[key] > 1}

    def refused_tools(self, batch: Batch, tools: Collection[str]) -> dict[str, str]:
        """Each conversation stands alone."""
        return {}

    def heed_no(self, batch: Batch, actor: Actor) -> Batch:
        """A resume that is on its way is checked as it leaves, so only a stalled batch needs anything."""
        if batch.status == BatchStatus.STALLED:
            return recoveries.heed_no(batch, actor)
        return batch

    def give_up(self, batch: Batch) -> None:
        thread = batch.thread
        conversation = conversations.load_conversation(thread)
        recovery.abandon(conversation, [core_item(item) for item in batch.items.all()], last_run=thread.run_count)
        conversations.save_conversation(thread, conversation)


def _stall_unsent(batch: Batch, conversation: Conversation, answers: Sequence[Answer], cause: str) -> None:
    thread = batch.thread
    recovery.abandon(conversation, [answer.item for answer in answers], last_run=thread.run_count, unsent=True)
    conversations.save_conversation(thread, conversation)
    recoveries.stall(batch, Stall.HELD, [])
    found = about_stall(Stall.HELD, cause, dialects.named(batch.dialect), f"batch-{batch.number}", 0)
    findings.raise_new(thread, batch.run_id, batch, list(found))
