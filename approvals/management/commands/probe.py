import math
import signal
import sys
import threading
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from approvals.access import THE_COMMAND_LINE, Actor
from approvals.accounts import users
from approvals.agents import registry
from approvals.management import agent_options
from approvals.management.base import ServiceCommand
from approvals.models import RecoveryMode, Role
from approvals.probe.report import Probe
from approvals.server import serve


class Command(ServiceCommand):
    help = (
        "Try an agent before it goes live, and say what to change. It uses no database of yours, "
        "and exits with 0 only if each trial went through at once."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("url")
        parser.add_argument("--message", required=True, help="one that makes the agent ask about two or more calls")
        parser.add_argument("--approve", action="store_true", help="also try approvals, which really runs the tools")
        agent_options.add_to(parser)
        parser.add_argument("--answer-templates", type=agent_options.json_value, metavar="JSON")
        parser.add_argument("--timeout", type=float, default=120, help="seconds for each of the agent's replies")
        parser.add_argument("--port", type=int, default=0, help="where a guarded agent can ask for its permits")

    def handle(self, **options: Any) -> str:
        if not getattr(settings, "PROBE", False):
            raise CommandError("The probe needs settings of its own. Run it as `approval-console probe`.")
        if not (options["url"].strip() and options["message"].strip()):
            raise CommandError("Give the agent's URL, and a message.")
        if not 0 < options["timeout"] < math.inf:
            raise CommandError("Give --timeout a number of seconds above 0.")
        return super().handle(**options)

    def act(self, *, url: str, message: str, approve: bool, timeout: float, port: int, **options: Any) -> str:
        agent = registry.save_agent(
            actor=THE_COMMAND_LINE,
            slug="probed",
            url=url.strip(),
            headers=agent_options.headers_from(options["header"]),
            dialect=options["dialect"] or "",
            recovery=RecoveryMode.MANUAL,  # A recovery would hide what the probe is there to find.
            **{name: options[name] for name in ("protocol", "request_fields", "answer_templates")},
        )
        reviewer = Actor(users.ensure_user(actor=THE_COMMAND_LINE, name="probe", role=Role.REVIEWER))
        probe = Probe(reviewer, agent, message, timeout, self._write)
        has_passed = threading.Event()

        def try_and_stop() -> None:
            try:
                if probe.run(approves=approve):
                    has_passed.set()
            finally:
                signal.raise_signal(signal.SIGTERM)  # The server stops as it always does.

        serve("127.0.0.1", port, on_ready=lambda _: threading.Thread(target=try_and_stop, daemon=True).start())
        sys.exit(0 if has_passed.is_set() else 1)

    def _write(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
