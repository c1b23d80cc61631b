"""Settings that are allowed, and probably not what an admin meant."""

from collections.abc import Iterable

from approvals.core.runs import Protocol
from approvals.models import Agent, RequesterGroup, Role, User
from approvals.review.deciders import able_to_approve

from .registry import protocol_of


def about_agent(agent: Agent) -> list[str]:
    return [*_about_protocol(agent), *_about_reviewers(agent)]


def _about_protocol(agent: Agent) -> list[str]:
    if agent.protocol != protocol_of(agent.url) == Protocol.RESPONSES:
        return ["The URL ends in /responses, but the agent's protocol is ag-ui. You may want to set it to responses."]
    return []


def _about_reviewers(agent: Agent) -> list[str]:
    able = len(able_to_approve(agent, []))
    needed = agent.required_approvals
    if able == 1:
        people = "1 person"
    else:
        people = f"{able} people"
    too_few = (
        f"A call needs {needed} approvals, but only {people} can review this agent, admins included. "
        "Nothing can be approved until there are more."
    )
    members = User.objects.filter(groups__in=agent.group_ids).distinct()
    if needed > max(able, 1):
        return [too_few, *about_members(members)]
    return about_members(members)


def about_members(members: Iterable[User]) -> list[str]:
    """Caution about users who are in a group.

    The provider's groups serve other purposes too, so its users are left out.
    """
    others = [user for user in members if user.role in (Role.REQUESTER, Role.AUDITOR) and not user.subject]
    # A group is of use to a requester if an agent names it among its requester groups.
    in_use = User.objects.filter(role=Role.REQUESTER, groups__in=RequesterGroup.objects.values("group"))
    names = sorted(user.username for user in set(others) - set(in_use.filter(pk__in=[user.pk for user in others])))
    if not names:
        return []
    listed = ", ".join(names[:5])
    if len(names) > 5:
        listed += f" and {len(names) - 5} more"
    return [f"Being in a group does not let {listed} review anything. For that, their role must be reviewer."]
