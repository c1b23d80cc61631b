"""Managing who is notified."""

import base64
import contextlib
import logging
import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import timedelta

import httpx2
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from approvals import access, audit
from approvals.access import Actor
from approvals.common.errors import ApplicationError, Conflict, as_application_error
from approvals.common.signals import Milestone
from approvals.core.limits import LONGEST_LIST
from approvals.core.values import Json
from approvals.models import Agent, Notification, NotificationStatus, Receiver, ReceiverKind, encryption
from approvals.models.agents import validate_url
from approvals.review.rules.rule import LONGEST_NAME

from . import outbox

_BOTH_SECRETS_SIGN = timedelta(hours=24)
_CHANNEL = re.compile(r"https://[^\s/]+/archives/(?P<in_a_link>[A-Z0-9]+)/?|#?[\w-]{1,80}")


@transaction.atomic
def save_receiver(
    *,
    actor: Actor,
    receiver: Receiver | None = None,
    name: str | None = None,
    kind: str | None = None,
    url: str | None = None,
    channel: str | None = None,
    events: Sequence[str] | None = None,
    agents: Iterable[Agent] | None = None,
    rules: Sequence[str] | None = None,
    enabled: bool | None = None,
) -> tuple[Receiver, str | None]:
    """Add a receiver, or change the given one. A new webhook comes with its secret, which cannot be read again."""
    access.require_admin(actor)
    if receiver:
        receiver = _locked(receiver)
    else:
        receiver = Receiver(kind=kind or ReceiverKind.WEBHOOK)
    if receiver._state.adding:
        before = {}
    else:
        before = _described(receiver)
    if kind not in (None, receiver.kind):
        raise ApplicationError("read_only", "A receiver's kind cannot change. Add another receiver.", "kind")
    if receiver.kind == ReceiverKind.SLACK:
        _set_channel(receiver, url, channel)
    else:
        _set_url(receiver, url, channel)
    if rules is not None:
        receiver.rules = _checked_rule_names(rules)
    if events is not None:
        receiver.events = [event.value for event in Milestone if event in events]
    if name is not None:
        receiver.name = name
    if enabled is not None:
        receiver.enabled = enabled
    if receiver.kind == ReceiverKind.WEBHOOK and not before:
        secret = _assign_secret(receiver)
    else:
        secret = None
    with as_application_error():
        receiver.full_clean(exclude=["failing_since", "resting_until", "last_delivered_at"])
    try:
        receiver.save()
    except IntegrityError:
        raise ApplicationError("unique", "A receiver with this name already exists.", "name") from None
    if agents is not None:
        receiver.agents.set(agents)
    changes = audit.differences(before, _described(receiver)) | ({"destination": receiver.destination} if url else {})
    if changes:
        audit.record(actor, "receiver.changed" if before else "receiver.added", receiver=receiver.name, changes=changes)
    return receiver, secret


def _set_url(receiver: Receiver, url: str | None, channel: str | None) -> None:
    if channel:
        raise ApplicationError("invalid", "Only a receiver of the kind slack has a channel.", "channel")
    if not (url or receiver.sealed_url):
        raise ApplicationError("required", "Give the receiver's URL.", "url")
    if url:
        receiver.destination = _destination(receiver.kind, url)[:300]
        receiver.sealed_url = encryption.encrypt(url)


def _set_channel(receiver: Receiver, url: str | None, channel: str | None) -> None:
    if url:
        raise ApplicationError("invalid", "A Slack receiver has a channel, and no URL.", "url")
    if receiver._state.adding and not settings.SLACK_BOT_TOKEN:
        detail = "Set CONSOLE_SLACK_BOT_TOKEN and CONSOLE_SLACK_APP_TOKEN first, and restart the console."
        raise ApplicationError("slack_not_set_up", detail, "kind")
    given = receiver.channel if channel is None else channel.strip()
    if not (found := _CHANNEL.fullmatch(given)):
        raise ApplicationError("invalid", "Give the channel's id, such as C0123ABC, its link or its #name.", "channel")
    receiver.channel = receiver.destination = found["in_a_link"] or given


def _checked_rule_names(names: Sequence[str]) -> list[str]:
    """A name that no rule has is taken, because its rule may be written later."""
    checked = list(dict.fromkeys(name.strip() for name in names if name.strip()))
    if len(checked) > LONGEST_LIST or any(len(name) > LONGEST_NAME for name in checked):
        detail = f"Give at most {LONGEST_LIST} names of rules, of at most {LONGEST_NAME} characters each."
        raise ApplicationError("max_length", detail, "rules")
    return checked


def unknown_rules(receiver: Receiver) -> list[str]:
    """List those of its rules that none of its agents has, or has had."""
    agents = receiver.agents.all() or Agent.objects.all()
    known = {name for agent in agents for rule in agent.rules for name in outbox.names_of_rule(agent, rule["name"])}
    return [name for name in receiver.rules if name.casefold() not in known]


def _locked(receiver: Receiver) -> Receiver:
    return Receiver.objects.select_for_update(no_key=True).get(pk=receiver.pk)


def _described(receiver: Receiver) -> Json:
    own = {name: getattr(receiver, name) for name in ("name", "kind", "channel", "events", "rules", "enabled")}
    return {**own, "agents": sorted(receiver.agents.values_list("slug", flat=True))}


def _destination(kind: str, url: str) -> str:
    """Give what may be shown of a URL. Its path and query often hold a key, so no error quotes it either."""
    if kind == ReceiverKind.APPRISE:
        return _apprise_service(url)
    try:
        validate_url(url)
    except ValidationError:
        raise ApplicationError(
            "invalid", "Give a whole http or https address, with no user name or password before the host.", "url"
        ) from None
    parts = httpx2.URL(url)
    return f"{parts.scheme}://{parts.netloc.decode()}"


def load_apprise_for(url: object) -> None:
    """Loading Apprise takes a second or two, so call this before the transaction that saves a receiver."""
    if isinstance(url, str) and url and not url.startswith(("http://", "https://")):
        with contextlib.suppress(ApplicationError):
            _apprise_service(url)


def _apprise_service(url: str) -> str:
    import apprise  # It is large, and needed nowhere else in this process.

    logging.getLogger("apprise").disabled = True  # It quotes the URLs that it refuses.
    if service := apprise.Apprise.instantiate(url):
        return str(service.service_name)
    raise ApplicationError(
        "invalid", "Apprise cannot read this URL. Its documentation gives the form for each service.", "url"
    )


def _assign_secret(receiver: Receiver) -> str:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    receiver.sealed_secret = encryption.encrypt(secret)
    return secret


@transaction.atomic
def replace_secret(*, actor: Actor, receiver: Receiver) -> str:
    access.require_admin(actor)
    if receiver.kind != ReceiverKind.WEBHOOK:
        raise Conflict("not_a_webhook", "Only a webhook has a signing secret.")
    receiver.sealed_old_secret = _locked(receiver).sealed_secret
    receiver.old_secret_until = timezone.now() + _BOTH_SECRETS_SIGN
    secret = _assign_secret(receiver)
    receiver.save(update_fields=["sealed_secret", "sealed_old_secret", "old_secret_until"])
    audit.record(actor, "receiver.secret_replaced", receiver=receiver.name)
    return secret


@transaction.atomic
def delete_receiver(*, actor: Actor, receiver: Receiver) -> None:
    access.require_admin(actor)
    Receiver.objects.select_for_update().filter(pk=receiver.pk).first()  # The outbox locks it before its rows too.
    audit.record(actor, "receiver.deleted", receiver=receiver.name)
    receiver.delete()


@transaction.atomic
def send_test(*, actor: Actor, receiver: Receiver) -> Notification:
    access.require_admin(actor)
    if not receiver.enabled:
        raise Conflict("receiver_disabled", "Enable this receiver first.")
    return outbox.queue([receiver.pk], outbox.TEST, None, {})[0]


@transaction.atomic
def retry(*, actor: Actor, receiver: Receiver) -> int:
    """Try at once whatever has not reached the receiver, even if it was given up. Returns how many there are."""
    access.require_admin(actor)
    undelivered = receiver.notifications.filter(
        claim=None, status__in=[NotificationStatus.PENDING, NotificationStatus.FAILED]
    )
    Receiver.objects.filter(pk=receiver.pk).update(resting_until=None)
    outbox.wake_notifier()
    return undelivered.exclude(event=outbox.TEST).update(
        status=NotificationStatus.PENDING, due_at=timezone.now(), finished_at=None
    )
