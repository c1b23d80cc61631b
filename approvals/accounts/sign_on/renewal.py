"""Renewing the provider's word on a person. `confirm` owns the rule, and every entry point calls it.

| The provider | Then |
|---|---|
| Answered within the recheck time | It is not asked. |
| Renews | The account follows its claims, as at a sign-in. |
| Refuses | The account is disabled until they sign in again, which also stops their votes from counting. |
| Is down, cannot list the groups, or gave no refresh token | Its last answer stands for `SIGN_ON_HOURS`. |

Refresh tokens rotate, so whoever sets `asking_since` is the only one to ask, in any process. The asking has a thread of
its own. So a caller can stop waiting, and the new refresh token is still stored when it comes.
"""

import logging
import threading
import time
from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals.core.values import as_text
from approvals.models import UNSETTLED, SignOn, User, Vote, encryption

from . import provider, refusals, single_sign_on
from .claims import Person

logger = logging.getLogger(__name__)

_PATIENCE = timedelta(seconds=5)
_PATIENCE_WHILE_SLOW = timedelta(seconds=1)
_LONGEST_PAUSE = timedelta(seconds=30)  # The pause follows a renewal that got no answer.
_ABANDONED_AFTER = timedelta(seconds=90)  # By then a renewal has timed out, or its process has died.
_POLL_SECONDS = 0.05

_provider_is_slow = threading.Event()


def confirm(user: User) -> User | None:
    """Return an active user as they are now, or None if the provider's word no longer covers them.

    It may wait a few seconds for the provider, so call it outside any transaction, and off the event loop.
    """
    return confirm_all([user]).get(user.pk)


def confirm_all(users: Collection[User]) -> dict[int, User]:
    """Do what `confirm` does for several users at once, and return those who pass by their ids."""
    confirmed = {user.pk: user for user in users if not user.subject}
    from_provider = [user.pk for user in users if user.subject]
    if not from_provider:
        return confirmed
    if connection.in_atomic_block:
        raise RuntimeError("A transaction must not wait for the provider.")
    rows = _of_active_users().filter(user__in=from_provider)
    sign_ons = list(rows.all())
    if _begin_those_due(sign_ons):
        sign_ons = list(rows.all())
    for sign_on in _wait_for_answers(sign_ons, rows):
        if _stands(sign_on):
            confirmed[sign_on.user_id] = sign_on.user
    return confirmed


def begin_for_voters() -> None:
    """Begin the renewals that are due for people whose votes may yet be sent. It waits for none of them."""
    voters = Vote.objects.filter(item__batch__status__in=UNSETTLED).values("user")
    _begin_those_due(list(_of_active_users().filter(user__in=voters)))


def standing_in_words(user: User) -> str:
    """Tell an admin where the user stands with the provider, without asking it."""
    sign_on = SignOn.objects.filter(user=user).first() or SignOn(user=user)
    problem = ""
    if sign_on.problem:
        problem = f" At the last attempt, {sign_on.problem}."
    if sign_on.answered_at is None:
        return f"Their login and tokens are stopped until they sign in again.{problem}"
    until = f"{sign_on.answered_at + _longest_standing():%Y-%m-%d %H:%M} UTC"
    if sign_on.awaits_first_sign_in:
        return f"They have not signed in there yet. Without that, their tokens work until {until}."
    answered = f"The provider last let them in at {sign_on.answered_at:%Y-%m-%d %H:%M} UTC."
    if not _can_be_renewed(sign_on):
        return f"{answered} There is no refresh token, so without a new sign-in their tokens work until {until}."
    return f"{answered} It is asked again as they use the console.{problem}"


def head_start() -> timedelta:
    """A renewal may begin this long before it is needed, so that someone who is active never waits for one."""
    return min(_recheck_time() / 10, timedelta(seconds=30))


def _longest_standing() -> timedelta:
    return timedelta(hours=settings.SIGN_ON_HOURS)


def _recheck_time() -> timedelta:
    return min(timedelta(seconds=settings.OIDC_RECHECK_SECONDS), _longest_standing())


def _of_active_users() -> QuerySet[SignOn]:
    return SignOn.objects.filter(user__is_active=True).select_related("user")


def _is_within(moment: datetime | None, span: timedelta) -> bool:
    return moment is not None and timezone.now() - moment < span


def _stands(sign_on: SignOn) -> bool:
    return _is_within(sign_on.answered_at, _longest_standing())


def _can_be_renewed(sign_on: SignOn) -> bool:
    """A refresh token goes only to the issuer that gave it."""
    return bool(sign_on.sealed_refresh_token) and sign_on.user.issuer == settings.OIDC_ISSUER


def _is_due(sign_on: SignOn) -> bool:
    if _is_within(sign_on.answered_at, _recheck_time() - head_start()):
        return False
    if _is_within(sign_on.asking_since, _ABANDONED_AFTER):
        return False
    if sign_on.retry_at and sign_on.retry_at > timezone.now():
        return False
    return _can_be_renewed(sign_on)


def _begin_those_due(sign_ons: list[SignOn]) -> bool:
    """Begin each renewal that is due, unless someone else just has. Returns whether any was due."""
    due = [sign_on for sign_on in sign_ons if _is_due(sign_on)]
    for sign_on in due:
        unchanged = _as_claimed(sign_on).filter(
            answered_at=sign_on.answered_at, sealed_refresh_token=sign_on.sealed_refresh_token
        )
        sign_on.asking_since = timezone.now()
        if unchanged.update(asking_since=sign_on.asking_since):
            threading.Thread(target=_renew_on_own_thread, args=[sign_on], name="renewal", daemon=False).start()
    return bool(due)


def _as_claimed(sign_on: SignOn) -> QuerySet[SignOn]:
    """Find the row, unless a sign-in or another renewal has overtaken this one."""
    return SignOn.objects.filter(pk=sign_on.pk, asking_since=sign_on.asking_since)


def _wait_for_answers(sign_ons: list[SignOn], rows: QuerySet[SignOn]) -> list[SignOn]:
    """Read the rows again until none whose answer is too old is being renewed, or patience runs out."""
    patience = _PATIENCE
    if _provider_is_slow.is_set():
        patience = _PATIENCE_WHILE_SLOW
    give_up_at = time.monotonic() + patience.total_seconds()
    while time.monotonic() < give_up_at:
        too_old = [each for each in sign_ons if not _is_within(each.answered_at, _recheck_time())]
        if not any(_is_within(each.asking_since, patience) for each in too_old):
            break
        _hand_back_connection()
        time.sleep(_POLL_SECONDS)
        sign_ons = list(rows.all())
        if any(each.asking_since and not _is_within(each.asking_since, _PATIENCE) for each in sign_ons):
            _provider_is_slow.set()
    return sign_ons


def _hand_back_connection() -> None:
    """Otherwise those who wait could take every pooled connection, and leave none for storing the answer."""
    if connection.vendor != "sqlite":
        connection.close()


def _renew_on_own_thread(sign_on: SignOn) -> None:
    try:
        _renew(sign_on)
    except Exception:
        logger.exception("The sign-in of %s could not be renewed", sign_on.user.username)
    finally:
        connection.close()
    if _is_within(sign_on.asking_since, _PATIENCE):
        _provider_is_slow.clear()


def _renew(sign_on: SignOn) -> None:
    try:
        person = _ask(sign_on)
    except provider.NoAnswer as error:
        logger.warning("The provider gave no answer about %s: %s", sign_on.user.username, str(error))
        _try_again_later(sign_on, f"the provider gave no answer ({error})")
    except provider.Refused as error:
        _note_refusal(sign_on, str(error))
    else:
        _note_answer(sign_on, person)


def _ask(sign_on: SignOn) -> Person:
    try:
        refresh_token = encryption.decrypt(sign_on.sealed_refresh_token, "")
    except encryption.Unreadable:
        raise provider.NoAnswer("the refresh token cannot be decrypted with this CONSOLE_SECRET_KEY") from None
    tokens = provider.refresh(refresh_token)
    # The old token may be dead now, so the new one is stored before anything else can fail.
    sealed = encryption.encrypt(as_text(tokens.get("refresh_token")) or refresh_token)
    same_token = SignOn.objects.filter(pk=sign_on.pk, sealed_refresh_token=sign_on.sealed_refresh_token)
    same_token.update(sealed_refresh_token=sealed)
    _hand_back_connection()
    return provider.describe(sign_on.user.subject, tokens)


def _try_again_later(sign_on: SignOn, problem: str) -> None:
    retry_at = timezone.now() + min(_recheck_time(), _LONGEST_PAUSE)
    _as_claimed(sign_on).update(asking_since=None, retry_at=retry_at, problem=problem)


def _lock_if_still_claimed(sign_on: SignOn) -> SignOn | None:
    locked = single_sign_on.lock(sign_on.user)
    if locked.asking_since != sign_on.asking_since:
        return None
    return locked


@transaction.atomic
def _note_refusal(sign_on: SignOn, error: str) -> None:
    if locked := _lock_if_still_claimed(sign_on):
        refusals.record("not_renewed", {"name": locked.user.username, "error": error})
        single_sign_on.shut_out(locked, "not_renewed")


@transaction.atomic
def _note_answer(sign_on: SignOn, person: Person) -> None:
    locked = _lock_if_still_claimed(sign_on)
    if locked is None:
        return
    if refusal := person.refusal():
        refusals.record(refusal.code, person.summary() | {"name": locked.user.username})
    if person.is_undecidable:
        _try_again_later(sign_on, refusals.CAUSES["too_many_groups"])
    else:
        single_sign_on.follow(locked, person)
