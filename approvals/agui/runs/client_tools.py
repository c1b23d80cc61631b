"""Which tools may be a client's. A client never answers for a tool that the agent asks approval for."""

from collections.abc import Iterable
from dataclasses import replace

from approvals.common.errors import Forbidden
from approvals.models import Agent, GatedTool
from approvals.review.rulings import rules_of

from ..protocol.relay.request import ClientRequest


def note_gated(agent: Agent, names: Iterable[str]) -> None:
    """Remember that the agent has asked about calls of these tools, which makes them its own."""
    # In one order, so that two transactions that add the same names cannot wait for each other.
    stored = sorted({GatedTool.stored_name(name) for name in names if name})
    GatedTool.objects.bulk_create([GatedTool(agent=agent, name=name) for name in stored], ignore_conflicts=True)


def permitted(agent: Agent, declared: Iterable[str]) -> frozenset[str]:
    """Give those of the names that a client may answer for."""
    if not (listed := {name for name in declared if _is_listed(agent, name)}):
        return frozenset()
    gated = set(agent.gated_tools.values_list("name", flat=True))
    return frozenset(
        name
        for name in listed
        if GatedTool.stored_name(name) not in gated and not any(rule.names(name) for rule in rules_of(agent))
    )


def screened(agent: Agent, request: ClientRequest) -> ClientRequest:
    """Give the request without the agent's own tools. A tool that `client_tools` does not list gets it refused."""
    tools = request.options["tools"]
    for position, tool in enumerate(tools):
        if not _is_listed(agent, tool["name"]):
            detail = f"The agent's client_tools setting does not list {tool['name'][:100]!r}."
            raise Forbidden("client_tool_not_allowed", detail, f"tools.{position}.name")
    names = permitted(agent, (tool["name"] for tool in tools))
    return replace(request, options={**request.options, "tools": [tool for tool in tools if tool["name"] in names]})


def _is_listed(agent: Agent, name: str) -> bool:
    return agent.client_tools is None or name in agent.client_tools
