"""What the inbox says about each thread on a page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Q

from approvals.core.items import Kind
from approvals.models import Batch, BatchStatus, Finding, Item, Thread, ToolCall, without_retried
from approvals.presenting.presenter import Presenter, written_title

from ..display import labels, values

_PREVIEWED = 3


@dataclass(frozen=True)
class Row:
    thread: Thread
    tools: list[tuple[str, int]]
    items: int
    warnings: list[str]
    previews: list[str]  # These are the arguments or the question of its first items or calls.
    first_title: str  # It says what the first item of its open batch is about.
    statuses: set[str]  # Its calls have these, unless it has an open batch.

    @property
    def title(self) -> str:
        """A conversation may have moved far from its first message. A request's message says what is waiting."""
        thread = self.thread
        has_a_message = thread.agent.asks_for_itself and not set(thread.title.split(", ")) <= dict(self.tools).keys()
        if has_a_message or not self.first_title:
            return thread.title
        if self.items > 1:
            return f"{self.first_title}, and {self.items - 1:,} more"
        return self.first_title

    @property
    def badges(self) -> list[str]:
        if self.thread.agent.asks_for_itself:
            return labels.badges_of_a_request(self.statuses)
        return []

    @property
    def decided(self) -> int:
        return self.items - self.thread.undecided


def described(threads: list[Thread]) -> list[Row]:
    open_batches = [each.current_batch for each in threads if each.current_batch]
    open_batches = [batch for batch in open_batches if batch.status == BatchStatus.OPEN]
    others = [each for each in threads if each.current_batch not in open_batches]
    asked = Item.objects.filter(batch__in=open_batches).order_by("tool").values_list("batch__thread", "tool")
    calls = without_retried(ToolCall.objects.filter(thread__in=others))
    called = calls.order_by("name").values_list("thread", "name", "status")
    tools: dict[UUID, Counter[str]] = defaultdict(Counter)
    statuses = defaultdict(set)
    for thread_id, name, times in asked.annotate(Count("pk")):
        tools[thread_id][name] += times
    for thread_id, name, status, times in called.annotate(Count("pk")):
        tools[thread_id][name] += times
        statuses[thread_id].add(status)
    warnings = defaultdict(list)
    unresolved = Finding.objects.open_warnings().filter(thread__in=threads)
    for thread_id, code in unresolved.values_list("thread", "code").distinct():
        warnings[thread_id].append(code)
    previews, titles = _previews(open_batches, others)
    return [
        Row(
            thread=each,
            tools=list(tools[each.pk].items()),
            items=tools[each.pk].total(),
            warnings=sorted(warnings[each.pk]),
            previews=previews[each.pk],
            first_title=titles.get(each.pk, ""),
            statuses=statuses[each.pk],
        )
        for each in threads
    ]


def _previews(open_batches: list[Batch], others: list[Thread]) -> tuple[dict[UUID, list[str]], dict[UUID, str]]:
    """Give a line for each thread's first items or calls, and the title of its first item."""
    batches = {batch.pk: batch for batch in open_batches}
    asked = Item.objects.filter(batch__in=open_batches, position__lt=_PREVIEWED).order_by("position")
    items = list(asked.only("batch", "kind", "tool", "message", "argument_sources", "decision"))
    for item in items:
        item.batch = batches[item.batch_id]
    first_or_their_retries = Q(number__lte=_PREVIEWED) | Q(retry_of__lte=_PREVIEWED)
    called = without_retried(ToolCall.objects.filter(first_or_their_retries, thread__in=others))
    calls = list(called.order_by("number").only("thread", "name", "argument_sources", "edited_arguments"))
    presenter = Presenter()
    presenter.load([*(batch.thread_id for batch in open_batches), *(thread.pk for thread in others)])

    previews = defaultdict(list)
    titles: dict[UUID, str] = {}
    for item in presenter.all_shown(items):
        thread_id = item.batch.thread_id
        written = written_title(presenter.masks(thread_id), item)
        if (item.kind == Kind.QUESTION and item.message) or not item.arguments_text:
            line = values.in_a_line(item.message)
            title = line or str(item)
        else:
            line = values.in_a_line(item.arguments_text)
            title = f"{item} ({line})"
        is_the_rows_title = item.batch.run_id and thread_id not in titles
        previews[thread_id].append(line if is_the_rows_title else written or line)
        titles.setdefault(thread_id, written or title)
    for call in presenter.all_shown(calls):
        written = presenter.masks(call.thread_id).description(call.name).title_for(call.arguments)
        previews[call.thread_id].append(written or values.in_a_line(call.arguments_as_text))
    return previews, titles
