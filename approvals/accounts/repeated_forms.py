"""Remembering each user's last form, so that the second post of a double click gets the answer of the first."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.core.values import Json
from approvals.models import StoredAnswer, User

from .idempotency import keyed_digest

_KEY = "last form"
_REMEMBERED_FOR = timedelta(seconds=30)
_POLL_SECONDS = 0.1


class Unanswered(Exception):
    """The first post of the form is still under way, or its process has died."""


def begin(user: User, form: Json) -> Json | None:
    """Return the answer that this very form has just had, waiting for it if need be.

    With None, the caller carries the form out, and then calls `finish`.
    """
    while earlier := _note_unless_repeated(user, keyed_digest(form)):
        if earlier.answer is not None:
            return dict(earlier.answer)
        if timezone.now() - earlier.created_at > _REMEMBERED_FOR:
            raise Unanswered
        time.sleep(_POLL_SECONDS)
    return None


def finish(user: User, form: Json, answer: Json | None) -> None:
    """Store the form's answer. Without one, a repeat is carried out like any other post."""
    noted = _last_form(user).filter(body_digest=keyed_digest(form))
    if answer is None:
        noted.delete()
    else:
        noted.update(answer=answer)


def forget_answers() -> None:
    """Their messages may quote what is being erased."""
    StoredAnswer.objects.filter(key=_KEY, answer__isnull=False).delete()


def _last_form(user: User) -> QuerySet[StoredAnswer]:
    return StoredAnswer.objects.filter(user=user, key=_KEY)


@transaction.atomic
def _note_unless_repeated(user: User, digest: str) -> StoredAnswer | None:
    rows = StoredAnswer.objects.select_for_update()
    last, is_first = rows.get_or_create(user=user, key=_KEY, defaults={"body_digest": digest})
    if is_first:
        return None
    is_recent = timezone.now() - last.created_at < _REMEMBERED_FOR
    if last.body_digest == digest and (is_recent or last.answer is None):
        return last
    _last_form(user).update(body_digest=digest, answer=None, created_at=timezone.now())
    return None
