"""Registering and changing agents."""

import re
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.accounts import users
from approvals.agui.protocol import dialects
from approvals.common.errors import ApplicationError, Conflict, as_application_error, raise_all
from approvals.core.audiences import without_query
from approvals.core.runs import Protocol
from approvals.core.values import Json
from approvals.models import Agent, Receiver, ThreadInput, encryption
from approvals.models.agents import validate_headers
from approvals.presenting import catching_up
from approvals.review.rules import rule

from .credentials import checked_auth, checked_certificate, checked_request_fields
from .descriptions import checked_tools

AG_UI_DIALECTS = {name: each for name, each in dialects.DIALECTS.items() if name != Protocol.RESPONSES}
SECRETS = ("headers", "auth", "client_certificate", "request_fields")
SETTINGS = (
    "slug",
    "name",
    "description",
    "url",
    "protocol",
    "dialect",
    "recovery",
    "required_approvals",
    "allow_self_approval",
    "hold_seconds",
    "on_client_stop",
    "deadline_seconds",
    "remind_seconds",
    "permit_seconds",
    "refusal_pattern",
    "answer_templates",
    "forward_headers",
    "client_tools",
)


@transaction.atomic
def save_agent(
    *,
    actor: Actor,
    agent: Agent | None = None,
    headers: dict[str, str] | None = None,
    auth: Any = None,
    client_certificate: str | None = None,
    request_fields: Any = None,
    reviewer_groups: Sequence[str] | None = None,
    requester_groups: Sequence[str] | None = None,
    rules: Any = None,
    tools: Any = None,
    **settings: Any,
) -> Agent:
    """Register an agent, or change the given one. What is left out stays as it is; unknown groups are created."""
    access.require_admin(actor)
    if unknown := settings.keys() - set(SETTINGS):
        raise ApplicationError("unknown_field", f"An agent has no setting {min(unknown)!r}.", min(unknown))
    if agent:
        agent = Agent.objects.select_for_update(no_key=True).get(pk=agent.pk)
    else:
        agent = Agent()
    if agent._state.adding:
        before = {}
    else:
        before = described(agent)
    if not settings.get("protocol"):
        settings["protocol"] = before.get("protocol") or protocol_of(settings.get("url") or "")
    for name, value in settings.items():
        setattr(agent, name, value)
    agent.answer_templates = agent.answer_templates or None
    if before and agent.asks_for_itself != (not before["url"]):
        detail = "An agent can neither lose its URL nor gain one. For the other kind, register another agent."
        raise ApplicationError("invalid", detail, "url")
    is_another_endpoint = (agent.url, agent.protocol) != (before.get("url"), before.get("protocol"))
    if is_another_endpoint:  # What answers at the new address may be another framework.
        agent.last_dialect = ""
        agent.guarded_tools = []
    if before and agent.slug != before["slug"]:
        agent.former_slugs = [*agent.former_slugs, [before["slug"], timezone.now().isoformat()]]
    if is_another_endpoint or any(each is not None for each in (headers, auth, client_certificate, request_fields)):
        agent.last_error, agent.last_error_at = "", None  # It was about a connection that no longer exists.
    if auth is not None:
        agent.sealed_auth = encryption.encrypt(auth := checked_auth(auth))
    if client_certificate is not None:
        agent.sealed_client_certificate = encryption.encrypt(checked_certificate(client_certificate))
    if request_fields is not None:
        agent.sealed_request_fields = encryption.encrypt(checked_request_fields(request_fields))
    if headers is not None:
        with as_application_error("headers"):
            validate_headers(headers)
        agent.sealed_headers = encryption.encrypt({name: value.strip() for name, value in headers.items()})
    if rules is not None:
        rules = checked_rules(rules)
        agent.former_rule_names = _former_rule_names(agent, rules)
        agent.rules = rules
        users.groups_named([name for each in agent.rules for name in each.get("groups", ())], "rules", actor)
    if tools is not None:
        agent.tools = checked_tools(tools)
        catching_up.begin_if_needed(agent, before.get("tools", agent.tools))
    _require_settings_of_its_protocol(agent, request_fields)
    with as_application_error():
        agent.full_clean()
    try:
        agent.save()
    except IntegrityError:
        raise ApplicationError("unique", "An agent with this slug already exists.", "slug") from None
    if before and without_query(before["url"]) != without_query(agent.url):  # Another host has other sandboxes.
        ThreadInput.objects.filter(thread__agent=agent).exclude(session_id="").update(session_id="")
    if reviewer_groups is not None:
        agent.reviewer_groups.set(users.groups_named(reviewer_groups, "reviewer_groups", actor))
    if requester_groups is not None:
        agent.requester_groups.set(users.groups_named(requester_groups, "requester_groups", actor))
    changes = audit.differences(before, described(agent))
    if "url" in changes:
        changes["url"] = without_query(agent.url)
    if headers is not None:
        changes["headers"] = sorted(headers)  # Their values are never recorded.
    if request_fields is not None:
        changes["request_fields"] = sorted(request_fields)
    if auth is not None:
        changes["auth"] = auth.get("type")
    if client_certificate is not None:
        changes["client_certificate"] = bool(agent.sealed_client_certificate)
    audit.record(actor, "agent.changed" if before else "agent.registered", agent=agent.slug, changes=changes)
    for name, old, new in rule.changes(before.get("rules", []), agent.rules):
        if old and new:
            action = "rule.changed"
        elif new:
            action = "rule.added"
        else:
            action = "rule.removed"
        audit.record(actor, action, agent=agent.slug, rule=name, before=old, after=new)
    return agent


def protocol_of(url: str) -> str:
    """Give the protocol that an address suggests."""
    if re.split("[?#]", url)[0].rstrip("/").endswith("/responses"):
        return Protocol.RESPONSES.value
    return Protocol.AG_UI.value


def _require_settings_of_its_protocol(agent: Agent, request_fields: Any) -> None:
    if agent.dialect and agent.dialect not in AG_UI_DIALECTS:
        raise ApplicationError("invalid_choice", f"The dialects are: {', '.join(AG_UI_DIALECTS)}.", "dialect")
    if agent.protocol == Protocol.RESPONSES:
        for name in ("dialect", "answer_templates"):
            if getattr(agent, name):
                raise ApplicationError(
                    "invalid", "This is only for AG-UI, and the agent's protocol is responses.", name
                )
    elif request_fields:  # Those that are stored stay, for a batch that was asked over Responses.
        detail = "These are only for Responses. Use a URL that ends in /responses, or set the protocol."
        raise ApplicationError("invalid", detail, "request_fields")


def _former_rule_names(agent: Agent, rules: list[Json]) -> Json:
    """Work out the names that each of the new rules has had, so that limits and receivers survive a rename."""
    now = timezone.now()
    before = agent.former_rule_names
    names = {each["name"]: dict(before.get(each["name"], {})) for each in rules}
    for old, new in rule.renames(agent.rules, rules):
        names[new] |= before.get(old, {}) | {old: now.isoformat()}
    oldest = (now - timedelta(seconds=rule.LONGEST_LIMIT_SECONDS)).isoformat()
    return {name: {old: until for old, until in former.items() if until > oldest} for name, former in names.items()}


def checked_rules(rules: Any) -> list[Json]:
    """Give the rules as they are to be stored. It raises `ApplicationError`, with each field that is wrong."""
    tidied: list[Json] = rule.tidied(rules)
    problems = islice(rule.problems(tidied), 50)
    raise_all([ApplicationError("invalid_rule", message, f"rules.{path}".rstrip(".")) for path, message in problems])
    return tidied


@transaction.atomic
def delete_agent(*, actor: Actor, agent: Agent) -> None:
    access.require_admin(actor)
    if agent.threads.exists():
        raise Conflict("agent_in_use", "This agent has threads, whose record must be kept.")
    if Receiver.objects.filter(agents=agent).exists():
        raise Conflict("agent_in_use", "A receiver is limited to this agent. Take it off the receiver first.")
    audit.record(actor, "agent.deleted", agent=agent.slug)
    agent.delete()


def has_secret(agent: Agent, name: str, value: Any) -> bool:
    """Say whether this is the very value that it has for one of its `SECRETS`."""
    try:
        return bool((value or None) == encryption.decrypt(getattr(agent, f"sealed_{name}"), name))
    except encryption.Unreadable:
        return False


def described(agent: Agent) -> Json:
    return {
        **{name: getattr(agent, name) for name in SETTINGS},
        "reviewer_groups": sorted(agent.reviewer_groups.values_list("name", flat=True)),
        "requester_groups": sorted(agent.requester_groups.values_list("name", flat=True)),
        "rules": agent.rules,
        "tools": agent.tools,
    }
