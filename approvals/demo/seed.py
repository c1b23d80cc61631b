"""The users, agents and waiting work that the demo starts with."""

import os

from django.urls import reverse

from approvals.models import Role, Thread, ThreadStatus
from approvals.services.access import THE_CONSOLE, Actor
from approvals.services.setup import accounts, agents
from approvals.services.threads import turns

from .agent import HEADERS
from .scripts import AGENTS

ADMIN, REVIEWER, REQUESTER = "demo-admin", "demo-reviewer", "helpdesk-app"


def seed(address: str) -> None:
    os.environ["APPROVAL_CONSOLE_URL"] = address  # for the guard
    accounts.ensure_user(actor=THE_CONSOLE, name=ADMIN, role=Role.ADMIN)
    accounts.ensure_user(actor=THE_CONSOLE, name=REVIEWER, role=Role.REVIEWER)
    requester = Actor(accounts.ensure_user(actor=THE_CONSOLE, name=REQUESTER, role=Role.REQUESTER))
    for slug, sample in AGENTS.items():
        url = address + reverse("demo:agent", args=[slug])
        agent = agents.save_agent(
            actor=THE_CONSOLE, slug=slug, url=url, name=sample.name, description=sample.description, headers=HEADERS
        )
        for message in sample.openers:
            turns.start_thread(actor=requester, agent=agent, message=message)


def is_settling() -> bool:
    return Thread.objects.filter(status=ThreadStatus.RUNNING).exists()
