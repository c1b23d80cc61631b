"""The audit trail. An entry is written in the same transaction as the act."""

from typing import Any

from approvals.models import AuditEntry, Thread

from .access import Actor


def entry(actor: Actor, action: str, thread: Thread | None = None, /, **data: Any) -> AuditEntry:
    token = actor.token.prefix if actor.token else ""
    return AuditEntry(actor=actor.name, actor_kind=actor.kind, token=token, action=action, thread=thread, data=data)


def record(actor: Actor, action: str, thread: Thread | None = None, /, **data: Any) -> None:
    entry(actor, action, thread, **data).save(force_insert=True)
