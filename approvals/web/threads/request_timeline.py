"""What has happened to a request: its message, its one batch, and its calls."""

from approvals.core.calls import CallStatus, Sign
from approvals.models import BatchStatus, Finding, Resolution, Submitter, Thread

from ..display import labels
from .chips import Occurrence, ShownCall, summed_up
from .timeline import ShownMessage
from .trouble import without_repeats

_MOST_FINDINGS = 30
_TAKEN_BACK = "took back the approvals that had not been used"
_TOO_LATE = "said no, but every approved call had already begun"


class RequestTimeline:
    """It stands in for `Timeline` on a request's page."""

    def __init__(self, thread: Thread, *, for_a_reviewer: bool) -> None:
        self.batch = thread.batches.get()
        self.last_batch = self.batch.pk
        self.was_submitted = bool(self.batch.submitted_by)
        self.submitted_by = self.batch.submitter_name
        self.by_rules = self.batch.submitted_as == Submitter.RULES
        self.messages = [ShownMessage(each) for each in thread.messages.all() if each.body["content"] != thread.title]

        self.chips = []
        if self.batch.status != BatchStatus.OPEN:
            for item in self.batch.items.select_related("tool_call"):
                if item.tool_call:
                    attempt = Occurrence(item.tool_call, [item])
                    self.chips.append(ShownCall([attempt], thread, for_a_reviewer=for_a_reviewer))
        was_in_time = any(chip.call.has(Sign.WITHDRAWN) for chip in self.chips)
        words = {"thread.abandoned": "gave up the request", "turn.refused": _TAKEN_BACK if was_in_time else _TOO_LATE}
        entries = thread.audit_entries.filter(action__in=words).order_by("pk")
        self.acts = [(entry, words[entry.action]) for entry in entries]
        self._thread = thread

    @property
    def outcome(self) -> str:
        return summed_up(self.chips)

    @property
    def badges(self) -> list[str]:
        return labels.badges_of_a_request(chip.call.status for chip in self.chips)

    @property
    def has_calls_to_begin(self) -> bool:
        return any(chip.call.status == CallStatus.WAITING for chip in self.chips)

    @property
    def seen_warnings(self) -> list[tuple[Finding, list[str]]]:
        """Give the warnings that someone has marked as seen. Those that were put right need no line."""
        seen = self._thread.findings.filter(resolution__in=[Resolution.ACKNOWLEDGED, Resolution.ABANDONED])
        return without_repeats(list(seen.order_by("pk")[:_MOST_FINDINGS]))
