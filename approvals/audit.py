"""The audit trail. An entry is written in the same transaction as the action that it records."""

from typing import Any

from approvals.access import Actor
from approvals.core import audiences
from approvals.core.values import Json
from approvals.models import AuditEntry, Thread
from approvals.presenting import presenter, secrets


def entry(actor: Actor, action: str, thread: Thread | None = None, /, **data: Any) -> AuditEntry:
    """Make an entry that is not stored yet. The caller holds the lock of its thread, whose secrets it never stores."""
    if thread:
        data = presenter.masked_record(secrets.masks_of(thread), data)
    return AuditEntry(
        actor=actor.name,
        actor_kind=actor.kind,
        token=actor.token.prefix if actor.token else "",
        action=action,
        agent=thread.agent.slug if thread else data.get("agent", ""),
        rule=data.get("rule") or "",
        thread=thread,
        data=data | {name: value for name in ("on_behalf_of", "via") if (value := getattr(actor, name))},
    )


def record(actor: Actor, action: str, thread: Thread | None = None, /, **data: Any) -> None:
    entry(actor, action, thread, **data).save()


def data_for(reader: Actor, entry: AuditEntry) -> Json:
    """Give a masked entry's data as this reader is shown it."""
    return audiences.audit_data(entry.action, entry.data, a_reviewer=reader.reads_as_reviewer(entry.thread_id))


def differences(before: Json, after: Json) -> Json:
    """Give the new value of whatever changed."""
    return {name: value for name, value in after.items() if name not in before or before[name] != value}
