"""Turning a click into its person's vote or submit, through the same services as the pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction

from approvals import access
from approvals.access import Actor
from approvals.accounts.slack_accounts import VIA
from approvals.common.errors import Conflict, Forbidden, NotFound
from approvals.core.votes import Action, Decision
from approvals.models import Batch, SlackMessage
from approvals.review import batches, submit, votes
from approvals.threads.locking import locked_threads

from .buttons import Choice, Submission
from .standing import Standing

_CHANGED = "This has changed since the message that you saw. Look at it again."


@contextmanager
def _reviewed(actor: Actor, message_id: UUID) -> Iterator[tuple[SlackMessage, Batch]]:
    """Lock the message's thread, so that nothing changes between the check of a click and its vote."""
    with transaction.atomic():
        message = SlackMessage.objects.filter(pk=message_id).select_related("receiver").first()
        if message is None or not message.receiver.enabled:
            raise Conflict("receiver_disabled", "This message no longer takes decisions. Use the console.")
        thread = locked_threads().get(pk=message.thread_id)
        try:
            access.require_reviewer(actor, thread)
        except NotFound:
            raise Forbidden("permission_denied", "Only a reviewer of this agent can do this.") from None
        yield message, batches.require_open(thread.batches.get(pk=message.batch_id))


def vote(*, actor: Actor, choice: Choice, approves: bool, reason: str = "") -> None:
    """Cast the vote. If it decides a batch of one item, that is submitted too."""
    with _reviewed(actor, choice.message_id) as (_, batch):
        item = batch.items.filter(pk=choice.item_id).first()
        if item is None:
            raise Conflict("stale_batch", _CHANGED)
        [standing] = Standing.of(batch, [item])
        wanted = Decision(Action.APPROVE if approves else standing.refusal or Action.REJECT, reason.strip())
        if approves and standing.why_not_here:
            raise Forbidden("not_in_slack", f"This needs the console, because {standing.why_not_here}.")
        if _has_said(actor, standing, wanted):
            return
        if standing.version != choice.version:
            raise Conflict("stale_batch", _CHANGED)
        votes.cast_vote(actor=actor, item=item, vote=wanted)
        submit.submit_as_voted(actor=actor, item=item)


def _has_said(actor: Actor, standing: Standing, wanted: Decision) -> bool:
    """A second click, on this message or on its twin, adds nothing."""
    own = (each.answer for each in standing.count.counted if each.user_id == actor.person.pk and not each.as_requester)
    return any(each.substance == wanted.substance and wanted.reason in ("", each.reason) for each in own)


def submit_as_seen(*, actor: Actor, seen: Submission) -> None:
    """Submit the batch, if nothing has changed since the message was drawn but the actor's own votes in Slack."""
    with _reviewed(actor, seen.message_id) as (message, batch):
        since = batch.thread.audit_entries.filter(pk__gt=seen.last_entry_id, action="item.voted", actor=actor.name)
        own_votes = sum(data.get("via") == VIA for data in since.values_list("data", flat=True))
        now = Submission.of(message, batch)
        if (now.version, now.warnings) != (seen.version + own_votes, seen.warnings):
            raise Conflict("stale_batch", _CHANGED)
        submit.submit(actor=actor, batch=batch, version=batch.version)
