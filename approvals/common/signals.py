"""How services tell the rest of the console that something has happened."""

from enum import StrEnum

from django.dispatch import Signal

# These are sent after the commit. They only prompt a look at the database, so losing one loses nothing.
thread_changed = Signal()  # It has `thread_id`, `version`, `sequence`, and `streaming` for a run's mere progress.
run_queued = Signal()
run_stopped = Signal()
notification_queued = Signal()

# It is sent inside the transaction, with `event`, `thread` and `batch_id`, so that notifications commit with it.
milestone = Signal()
# It is sent inside the transaction, with `thread`, when that has stopped running or has another batch to wait for.
came_to_rest = Signal()
# It is sent inside the transaction, with `thread`, for any change but a run's mere progress.
thread_saved = Signal()


class Milestone(StrEnum):
    """The events that a receiver can be notified of."""

    BATCH_OPENED = "batch.opened"
    BATCH_SETTLED = "batch.settled"
    ATTENTION_NEEDED = "attention.needed"
    BATCH_OVERDUE = "batch.overdue"
    BATCH_NEEDS_APPROVER = "batch.needs_approver"
    BATCH_ASSIGNED = "batch.assigned"


# These call on people to decide a batch, so they are stale once it is no longer open.
CALLS_TO_DECIDE = (Milestone.BATCH_OPENED, Milestone.BATCH_OVERDUE, Milestone.BATCH_NEEDS_APPROVER)
# What a receiver that names no events gets. A program that was written for these must never get others.
USUAL_MILESTONES = (Milestone.BATCH_OPENED, Milestone.BATCH_SETTLED, Milestone.ATTENTION_NEEDED)
