"""What this process has delivered, for its log and its metrics."""

import logging
from datetime import datetime

from prometheus_client import Counter, Histogram

from approvals.models import Run

logger = logging.getLogger(__name__)

_DELIVERY = Histogram(
    "approval_console_delivery_seconds",
    "From a submit or a recovery until its resume leaves for the agent.",
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 300),
)
_RUNS = Counter("approval_console_runs_ended", "Runs that this process ended.", ["status"])


def sent(run: Run, at: datetime) -> None:
    if run.batch_id:
        _DELIVERY.observe(max((at - run.created_at).total_seconds(), 0))


def ended(run: Run) -> None:
    _RUNS.labels(run.status).inc()
    # Not its error, which may quote the agent.
    logger.info("Run %s (%s) of thread %s ended: %s", run.pk, run.kind, run.thread_id, run.status)
