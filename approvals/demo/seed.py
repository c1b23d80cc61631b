"""The users, agents, history and waiting work that the demo starts with."""

import os

from django.urls import reverse

from approvals.access import THE_CONSOLE, Actor
from approvals.accounts import tokens, users
from approvals.agents import registry
from approvals.agui.runs import turns
from approvals.models import Role, Thread, ThreadStatus, User

from . import history, job
from .agent import HEADERS
from .scripts import AGENTS, CHAT_RULES, CLEANUP_TOOLS, SUPPORT_TOOLS, WITH_HISTORY

ADMIN = "demo-admin"
REVIEWER = "demo-reviewer"
REQUESTER = "helpdesk-app"
SCHEDULER = "scheduler"


def seed(address: str) -> None:
    os.environ["APPROVAL_CONSOLE_URL"] = address  # The guard reads it.
    users.ensure_user(actor=THE_CONSOLE, name=ADMIN, role=Role.ADMIN)
    reviewer = Actor(users.ensure_user(actor=THE_CONSOLE, name=REVIEWER, role=Role.REVIEWER))
    requester = Actor(users.ensure_user(actor=THE_CONSOLE, name=REQUESTER, role=Role.REQUESTER))
    saved = {
        slug: registry.save_agent(
            actor=THE_CONSOLE,
            slug=slug,
            url=address + reverse("demo:agent", args=[slug]),
            name=sample.name,
            description=sample.description,
            headers=HEADERS,
            rules=list(sample.rules),
            tools=sample.tools,
        )
        for slug, sample in AGENTS.items()
    }
    history.make_up(saved[WITH_HISTORY], requester, reviewer)
    for slug, sample in AGENTS.items():
        for message in sample.openers:
            turns.start_thread(actor=requester, agent=saved[slug], message=message)


def register_the_job() -> str:
    """Register a program that asks for itself, and give its token."""
    registry.save_agent(
        actor=THE_CONSOLE, slug=job.SLUG, name=job.NAME, description=job.DESCRIPTION, tools=CLEANUP_TOOLS
    )
    user = users.ensure_user(actor=THE_CONSOLE, name=SCHEDULER, role=Role.REQUESTER)
    _, secret = tokens.issue_token(actor=THE_CONSOLE, user=user, name=job.SLUG)
    return secret


def connect_a_chat(address: str) -> dict[str, str]:
    """Register the support agent once more, set up for a chat. Returns the environment for `examples/copilotkit`."""
    agent = registry.save_agent(
        actor=THE_CONSOLE,
        slug="shop-chat",
        url=address + reverse("demo:agent", args=[WITH_HISTORY]),
        name="Support agent in the shop's chat",
        headers=HEADERS,
        rules=list(CHAT_RULES),
        tools=SUPPORT_TOOLS,
    )
    _, secret = tokens.issue_token(actor=THE_CONSOLE, user=User.objects.get(username=REQUESTER), name="chat")
    return {"APPROVAL_GATEWAY": f"{address}/agui/{agent.slug}/", "APPROVAL_TOKEN": secret}


def is_settling() -> bool:
    has_job_asked = Thread.objects.filter(agent__slug=job.SLUG).exists()
    return not has_job_asked or Thread.objects.filter(status=ThreadStatus.RUNNING).exists()
