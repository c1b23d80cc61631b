import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

from django.contrib.auth.models import Group
from django.core.management.base import CommandError, CommandParser
from django.db import transaction
from drf_standardized_errors.formatter import flatten_errors

from approvals.access import THE_COMMAND_LINE
from approvals.agents import registry
from approvals.agents.credentials import checked_auth, checked_certificate
from approvals.api.serializers import AgentSerializer
from approvals.common.errors import ApplicationError, raise_all
from approvals.core.values import Json, dumps
from approvals.management.base import ServiceCommand
from approvals.models import Agent
from approvals.review.rules import rule

_FORMAT = (
    "Give each agent a table such as [agents.support], and each of its rules one such as [[agents.support.rules]]."
)


class Command(ServiceCommand):
    help = "Set agents, their rules and their tools from a TOML file: all of them, or none."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--check", action="store_true", help="print what would change, and change nothing")

    def act(self, *, file: Path, check: bool, **_: Any) -> str:
        tables = _read(file)
        changes = []
        errors = []
        with transaction.atomic():
            groups = list(Group.objects.values_list("pk", flat=True))
            for slug, table in sorted(tables.items()):
                try:
                    changes += _apply(slug, table)
                except ApplicationError as error:
                    for each in error.errors:
                        errors.append(ApplicationError(each.code, each.detail, _place(slug, each.attr)))
            raise_all(errors)
            changes += [f"new group, with no members: {each.name}" for each in Group.objects.exclude(pk__in=groups)]
            transaction.set_rollback(check)
        if not changes:
            return "The agents are already as the file says."
        return "\n".join([*changes, "Nothing was changed, because of --check." if check else "Applied."])


def _read(file: Path) -> dict[str, Json]:
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CommandError(f"{file} is not in UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise CommandError(f"{file} is not valid TOML: {error}.") from None
    tables = document.pop("agents", None)
    if document:
        raise CommandError(f"{min(document)!r} belongs to no agent. {_FORMAT}")
    if not tables or not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise CommandError(_FORMAT)
    return tables


def _apply(slug: str, table: Json) -> list[str]:
    """This returns a line for each change."""
    if table.get("slug", slug) != slug:
        raise ApplicationError("invalid", "The table's name is the slug. Leave this out.", "slug")
    if isinstance(table.get("rules"), dict):
        raise ApplicationError("invalid", f"Start each rule with [[agents.{slug}.rules]], in double brackets.", "rules")
    if "${" in str(table.get("url")):
        raise ApplicationError(
            "invalid", "Only secrets take variables. The address is shown, so it holds no secret.", "url"
        )
    agent = Agent.objects.select_for_update(no_key=True).filter(slug=slug).first()
    body = AgentSerializer(agent, data={**table, "slug": slug})
    if not body.is_valid():
        raise_all([ApplicationError(each.code, each.detail, each.attr) for each in flatten_errors(body.errors)])
    defaults: Json = {name: getattr(Agent(), name) for name in registry.SETTINGS}
    defaults |= {"reviewer_groups": [], "requester_groups": [], "rules": [], "tools": {}}
    if agent:  # A file that never named these must not change how a running agent acts, nor take its masks off.
        defaults |= {"recovery": agent.recovery, "on_client_stop": agent.on_client_stop, "tools": agent.tools}
    wanted = defaults | {"protocol": None} | body.validated_data
    secrets = _secrets(*(wanted.pop(name, None) for name in registry.SECRETS))
    secrets = {
        name: value for name, value in secrets.items() if not (agent and registry.has_secret(agent, name, value))
    }
    if agent:
        before = registry.described(agent)
    else:
        before = defaults
    with transaction.atomic():
        saved = registry.save_agent(actor=THE_COMMAND_LINE, agent=agent, **secrets, **wanted)
        lines = list(_differences(before, registry.described(saved)))
        for name, value in secrets.items():
            if isinstance(value, dict):
                names = ", ".join(value)
            else:
                names = value and "set"
            lines.append(f"{name}: {names or 'none'} (values are not shown)")
        transaction.set_rollback(not lines)  # The audit trail must hold only real changes.
    if lines:
        return [f"{slug}: {'changed' if agent else 'new'}", *(f"  {line}" for line in lines)]
    return []


def _secrets(headers: Json | None, auth: Json | None, certificate: str | None, request_fields: Any) -> Json:
    """Give those that the file gives, with their variables filled in, as they would be stored."""
    secrets: Json = {}
    if headers is not None:
        secrets["headers"] = {name: _with_secrets(value, f"headers.{name}") for name, value in headers.items()}
    if auth is not None:
        secrets["auth"] = checked_auth({name: _with_secrets(value, f"auth.{name}") for name, value in auth.items()})
    if certificate is not None:
        secrets["client_certificate"] = checked_certificate(_with_secrets(certificate, "client_certificate"))
    if request_fields is not None:
        secrets["request_fields"] = _filled_in(request_fields, "request_fields")
    return secrets


def _filled_in(value: Any, attr: str) -> Any:
    if isinstance(value, dict):
        return {name: _filled_in(each, f"{attr}.{name}") for name, each in value.items()}
    if isinstance(value, list):
        return [_filled_in(each, attr) for each in value]
    if isinstance(value, str):
        return _with_secrets(value, attr)
    if not isinstance(value, int | float):
        raise ApplicationError("invalid", "JSON has no dates or times, so put it in quotes.", attr)
    return value


def _with_secrets(value: str, attr: str) -> str:
    template = Template(value)
    if not template.is_valid():
        raise ApplicationError("invalid", "Write ${NAME} for a variable, and $$ for a dollar sign.", attr)
    for name in template.get_identifiers():
        if not os.environ.get(name, "").strip():
            # Without braces it may be part of a secret that was pasted in.
            if f"${{{name}}}" in value:
                which = f"The environment variable {name}"
            else:
                which = "The variable after a $"
            raise ApplicationError("invalid", f"{which} is not set, or is empty. Write $$ for a dollar sign.", attr)
    return template.substitute(os.environ).strip()


def _differences(before: Json, after: Json) -> Iterator[str]:
    for name, value in after.items():
        if name not in ("slug", "rules", "tools") and value != before[name]:
            yield f"{name}: {dumps(before[name])} -> {dumps(value)}"
    for tool in before["tools"] | after["tools"]:
        described = [each["tools"].get(tool, {}) for each in (before, after)]
        if described[0] != described[1]:
            yield f"tool {dumps(tool)}: {' -> '.join(map(dumps, described))}"
    for _, was, now in rule.changes(before["rules"], after["rules"]):
        if was and now:
            what = "changed"
        elif now:
            what = "added"
        else:
            what = "removed"
        yield f"rule {what}: {' -> '.join(dumps(each) for each in (was, now) if each)}"
    old, new = (dict.fromkeys(text["name"] for text in each["rules"]) for each in (before, after))
    if list(new) != [name for name in old | new if name in new]:
        yield f"order of the rules: {', '.join(new)}"


def _place(slug: str, attr: str | None) -> str:
    """Say where in the file an error is. The API counts rules from 0, and a person counts them from 1."""
    match (attr or "").split(".", 2):
        case ["rules", position, *field] if position.isdecimal():
            return ", ".join([f"agents.{slug}", f"rule {int(position) + 1}", *field])
    if attr:
        return f"agents.{slug}.{attr}"
    return f"agents.{slug}"
