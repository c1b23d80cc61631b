"""Answering a repeated request as it was answered the first time."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.utils.crypto import salted_hmac

from approvals.access import Actor
from approvals.common.errors import KeyReused
from approvals.core.values import canonical, digest
from approvals.models import StoredAnswer


@transaction.atomic
def once(*, actor: Actor, route: str, key: str, body: Any, act: Callable[[], Any]) -> Any:
    """Call `act` and store its answer in one transaction. The same request, sent meanwhile, waits and gets that answer.

    `act` runs under the database's write lock, so do slow work before this.
    """
    body_digest = keyed_digest(body)
    stored, first = StoredAnswer.objects.get_or_create(
        user=actor.person, key=digest([route, key]), defaults={"body_digest": body_digest}
    )
    if stored.body_digest != body_digest:
        raise KeyReused("idempotency_key_reused", "This Idempotency-Key was already used with another body.")
    if first:
        stored.answer = act()
        stored.save(update_fields=["answer"])
    return stored.answer


def keyed_digest(body: Any) -> str:
    """The digest is keyed, because a body may hold a password or an agent's secret headers."""
    return salted_hmac("approvals.idempotency", canonical(body), algorithm="sha256").hexdigest()


def keep(*, actor: Actor, route: str, key: str, answer: Any) -> None:
    """Store an answer directly, for a form. The caller holds a lock that makes a second post of the form wait."""
    StoredAnswer.objects.update_or_create(user=actor.person, key=digest([route, key]), defaults={"answer": answer})


def recall(*, actor: Actor, route: str, key: str) -> Any:
    """Give what was last kept under this key, or None."""
    stored = StoredAnswer.objects.filter(user=actor.person, key=digest([route, key])).first()
    if stored:
        return stored.answer
    return None
