"""What has happened to a request: its message, its one batch, and its calls."""

from approvals.core.calls import CallStatus, Sign
from approvals.models import BatchStatus, Finding, Resolution, Submitter, Thread
from approvals.presenting.presenter import Presenter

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
        decided = []
        if self.batch.status != BatchStatus.OPEN:
            decided = list(self.batch.items.select_related("tool_call"))
        masks = Presenter().masks(thread.pk)

        messages = [ShownMessage.of(each, masks) for each in thread.messages.all()]
        self.messages = [each for each in messages if each.message.text != thread.title]
        attempts = [Occurrence(item.tool_call, [item]) for item in decided if item.tool_call]
        self.chips = [ShownCall([each], thread, masks, for_a_reviewer=for_a_reviewer) for each in attempts]
        was_in_time = any(chip.call.has(Sign.WITHDRAWN) for chip in self.chips)
        words = {"thread.abandoned": "gave up the request", "turn.refused": _TAKEN_BACK if was_in_time else _TOO_LATE}
        entries = thread.audit_entries.filter(action__in=words).order_by("pk")
        self.acts = [(entry, words[entry.action]) for entry in Presenter().all_shown(entries)]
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
        return without_repeats(Presenter().all_shown(seen.order_by("pk")[:_MOST_FINDINGS]))
