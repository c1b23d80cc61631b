from typing import Any

from django.core.management.base import CommandError, CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.agents import cautions, registry
from approvals.agui.protocol.dialects import DIALECTS
from approvals.management.base import ServiceCommand
from approvals.models import Agent, ClientStop, RecoveryMode


class Command(ServiceCommand):
    help = "Register an agent, or change the one with this slug."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("url", nargs="?", help="leave it out for a program that asks for itself")
        parser.add_argument("--name")
        parser.add_argument("--header", action="append", metavar="'NAME: VALUE'", help="may be repeated")
        parser.add_argument("--group", action="append", help="a group of reviewers; may be repeated")
        parser.add_argument(
            "--requester-group",
            action="append",
            dest="requester_groups",
            help="a group that may use it; may be repeated",
        )
        parser.add_argument("--dialect", choices=DIALECTS)
        parser.add_argument("--recovery", choices=RecoveryMode.values)
        parser.add_argument("--on-client-stop", choices=ClientStop.values)
        parser.add_argument("--required-approvals", type=int)

    def act(self, *, header: list[str] | None, group: list[str] | None, **options: Any) -> str:
        if any(":" not in line for line in header or ()):
            raise CommandError("Write a header as 'Name: value'.")
        headers = header and {name.strip(): value for name, _, value in (line.partition(":") for line in header)}
        settings = {name: options[name] for name in registry.SETTINGS if options.get(name) is not None}
        settings["requester_groups"] = options["requester_groups"]
        known = Agent.objects.filter(slug=options["slug"]).first()
        agent = registry.save_agent(
            actor=THE_COMMAND_LINE, agent=known, headers=headers or None, reviewer_groups=group, **settings
        )
        for caution in cautions.about_agent(agent):
            self.stderr.write(caution)
        if known:
            return f"Changed {agent.slug}."
        if agent.asks_for_itself:
            return f"Registered {agent.slug}, as a program that asks for itself."
        return f"Registered {agent.slug}."
