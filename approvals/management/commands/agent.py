from typing import Any

from django.core.management.base import CommandParser

from approvals.access import THE_COMMAND_LINE
from approvals.agents import cautions, registry
from approvals.management import agent_options
from approvals.management.base import ServiceCommand
from approvals.models import Agent, ClientStop, RecoveryMode


class Command(ServiceCommand):
    help = "Register an agent, or change the one with this slug."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("url", nargs="?", help="leave it out for a program that asks for itself")
        parser.add_argument("--name")
        agent_options.add_to(parser)
        parser.add_argument("--group", action="append", help="a group of reviewers; may be repeated")
        parser.add_argument(
            "--requester-group",
            action="append",
            dest="requester_groups",
            help="a group that may use it; may be repeated",
        )
        parser.add_argument("--recovery", choices=RecoveryMode.values)
        parser.add_argument("--on-client-stop", choices=ClientStop.values)
        parser.add_argument("--required-approvals", type=int)

    def act(self, *, header: list[str] | None, group: list[str] | None, **options: Any) -> str:
        settings = {name: options[name] for name in registry.SETTINGS if options.get(name) is not None}
        settings["request_fields"] = options["request_fields"]
        settings["requester_groups"] = options["requester_groups"]
        known = Agent.objects.filter(slug=options["slug"]).first()
        agent = registry.save_agent(
            actor=THE_COMMAND_LINE,
            agent=known,
            headers=agent_options.headers_from(header),
            reviewer_groups=group,
            **settings,
        )
        for caution in cautions.about_agent(agent):
            self.stderr.write(caution)
        if known:
            return f"Changed {agent.slug}."
        if agent.asks_for_itself:
            return f"Registered {agent.slug}, as a program that asks for itself."
        self.stderr.write("To try it before it goes live, run: approval-console probe URL --message TEXT", str)
        return f"Registered {agent.slug}."
