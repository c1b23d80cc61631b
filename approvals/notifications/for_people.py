"""Whether people are told of an event when its turn comes, and in which words."""

import re

from approvals.common.signals import CALLS_TO_DECIDE, Milestone
from approvals.core.values import Json
from approvals.models import UNSETTLED, Batch, BatchStatus, Notification, NotificationStatus, Submitter
from approvals.presenting.presenter import Presenter, written_title

from .errors import Skipped
from .outbox import TEST

# An amount keeps its sign and its separators, or 35.50 would read as two numbers.
_WORD = re.compile(r"(?:(?<!\w)-)?[$€£¥]?\d+(?:,\d+)*(?:\.\d+)?%?(?![\w-])|[^\W_]+(?:[_-][^\W_]+)*")
_MOST_NAMED = 5
_LONGEST_NAME = 60
_LONGEST_TITLE = 200


def require_news(notification: Notification) -> Batch | None:
    """Give the notification's batch, if it has one, or raise `Skipped`."""
    thread = notification.thread
    if thread is None:
        return None
    batch = thread.batches.filter(pk=notification.data["batch"]).first()
    if thread.erased_at or not _is_news(notification, batch, needs_attention=thread.needs_attention):
        raise Skipped
    return batch


def _is_news(notification: Notification, batch: Batch | None, *, needs_attention: bool) -> bool:
    if notification.event == Milestone.ATTENTION_NEEDED or batch is None:
        return needs_attention
    if notification.event in CALLS_TO_DECIDE:
        return batch.status == BatchStatus.OPEN
    if notification.event == Milestone.BATCH_ASSIGNED:
        return batch.status in UNSETTLED
    if batch.submitted_as in (Submitter.RULES, Submitter.CARRY_OVER):
        return False
    # The end of a batch is no news to those who were spared its beginning.
    openings = Notification.objects.filter(thread=batch.thread_id, event=Milestone.BATCH_OPENED)
    untold = openings.filter(receiver=notification.receiver_id).exclude(status=NotificationStatus.DELIVERED)
    return not untold.filter(data__contains=str(batch.pk)).exists()


def message(notification: Notification) -> tuple[str, str]:
    """Give its title and its text, or raise `Skipped`."""
    batch = require_news(notification)
    if notification.event == TEST:
        return "Approval Console can reach you", "This is a test."
    data = notification.data
    if notification.event == Milestone.ATTENTION_NEEDED or batch is None:
        return headline(notification), about_trouble(data)
    lines = [f"{'To decide' if batch.status == BatchStatus.OPEN else 'It held'}: {_items(data)}.", *_titles(batch)]
    lines.append(f"Asked by {plain(batch.thread.requester_name)}.")
    if batch.next_expiry:
        lines.append(f"The deadline is {batch.next_expiry:%Y-%m-%d %H:%M} UTC.")
    return headline(notification), "\n".join(lines)


def headline(notification: Notification) -> str:
    data = notification.data
    agent = plain(data["agent"])
    headlines: dict[str, str] = {
        Milestone.BATCH_OPENED: f"{agent} is waiting for a decision",
        Milestone.BATCH_SETTLED: f"A batch of {agent} is {data['batch_status']}",
        Milestone.BATCH_OVERDUE: f"{agent} is still waiting for a decision",
        Milestone.BATCH_NEEDS_APPROVER: f"A batch of {agent} needs another approver",
        Milestone.BATCH_ASSIGNED: f"A batch of {agent} is assigned to {plain(data.get('assignee') or '')}",
        Milestone.ATTENTION_NEEDED: f"A thread of {agent} needs attention",
    }
    return headlines[notification.event]


def about_trouble(data: Json) -> str:
    if not data["warnings"]:
        return "It is blocked."
    return f"Findings: {', '.join(code.replace('_', ' ') for code in data['warnings'])}."


def _titles(batch: Batch) -> list[str]:
    described = batch.items.filter(
        tool__in=[tool for tool, each in batch.thread.agent.tools.items() if "title" in each]
    )
    presenter = Presenter()
    items = presenter.all_shown(described[: _MOST_NAMED + 1])
    titles = [plain(written_title(presenter.masks(batch.thread_id), item), _LONGEST_TITLE) for item in items]
    if len(titles) > _MOST_NAMED:
        titles[-1] = "and more"
    return titles


def _items(data: Json) -> str:
    tools = [name for tool in data["tools"] if (name := plain(tool))]
    named = ", ".join(tools[:_MOST_NAMED]) + (", and more" if len(tools) > _MOST_NAMED else "")
    return f"{data['items']} item{'' if data['items'] == 1 else 's'}" + (f" ({named})" if named else "")


def plain(text: str, longest: int = _LONGEST_NAME) -> str:
    """Keep only the words. Every service has its own markup, mentions and links, and each of them needs punctuation."""
    words = " ".join(_WORD.findall(text))
    if len(words) > longest:
        return f"{words[:longest]}…"
    return words
