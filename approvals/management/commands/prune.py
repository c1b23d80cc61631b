from typing import Any

from django.core.management.base import CommandParser

from approvals.management.base import ServiceCommand
from approvals.services.maintenance import pruning


class Command(ServiceCommand):
    help = "Delete old raw events, run requests and idempotency answers. Decisions, results and the audit trail stay."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--days", type=int, default=90, help="keep what is younger than this (default: 90)")
        parser.add_argument("--dry-run", action="store_true", help="count, and delete nothing")

    def act(self, *, days: int, dry_run: bool, **_: Any) -> str:
        counts = pruning.prune(days=days, dry_run=dry_run)
        listed = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        return f"{'Would delete' if dry_run else 'Deleted'} {listed}."
