import sys
from typing import Any

from django.core.management.base import CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.maintenance import erasing, pruning
from approvals.management.base import ServiceCommand
from approvals.management.erasing import threads, with_progress
from approvals.models import ThreadStatus


class Command(ServiceCommand):
    help = "Delete old raw events, run requests and idempotency answers. Decisions, results and the audit trail stay."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--days", type=int, default=90, help="keep what is younger than this (default: 90)")
        parser.add_argument("--erase-days", type=int, metavar="DAYS", help="also erase threads unchanged for so long")
        parser.add_argument("--dry-run", action="store_true", help="count, and delete nothing")

    def act(self, *, days: int, erase_days: int | None, dry_run: bool, **_: Any) -> str:
        pruning.require_days(days, "days")
        if erase_days is None:
            erased = []
        else:
            erased = [_erase(erase_days, dry_run)]
        counts = pruning.prune(days=days, dry_run=dry_run)
        listed = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        return "\n".join([f"{'Would delete' if dry_run else 'Deleted'} {listed}.", *erased])


def _erase(days: int, dry_run: bool) -> str:
    old = erasing.unchanged_for(days)
    total = old.count()
    due = old.filter(status=ThreadStatus.IDLE, needs_attention=False)
    done = list(due.values_list("pk", flat=True))
    if not dry_run:
        erased = erasing.erase(actor=THE_COMMAND_LINE, thread_ids=done, still_due=due)
        done = with_progress(erased, len(done), sys.stderr)
    kept = ""
    if total > len(done):
        kept = f" Kept because they are not idle, or need attention: {total - len(done):,}."
    return f"{'Would erase' if dry_run else 'Erased'} {threads(len(done))}.{kept}"
