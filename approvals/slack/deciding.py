"""Turning a click into its person's vote or submit, through the same services as the pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from uuid import UUID

from django.db import transaction

from approvals import access
from approvals.access import Actor
from approvals.accounts.slack_accounts import VIA
from approvals.common.errors import Conflict, Forbidden, NotFound
from approvals.core.votes import EXPIRED, Action, Decision
from approvals.models import Batch, BatchStatus, SlackMessage
from approvals.review import batches, rule_votes, submit, votes
from approvals.threads.locking import locked_threads

from .buttons import Choice, Submission
from .messages import who_decided
from .standing import Standing

_CHANGED = "This has changed since the message that you saw. Read the message again, and then click again."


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
        rule_votes.lock_agent(thread.agent)  # The same call may be clicked in another thread at this moment.
        yield message, thread.batches.get(pk=message.batch_id)


def vote(*, actor: Actor, choice: Choice, approves: bool, reason: str = "") -> str:
    """Cast the vote. If it decides a batch of one item, that is submitted too.

    Returns what the actor must be told, if the message will not show that their vote was heard.
    """
    with _reviewed(actor, choice.message_id) as (_, batch):
        item = batch.items.filter(pk=choice.item_id).first()
        if item is None:
            raise Conflict("stale_batch", _CHANGED)
        if batch.status != BatchStatus.OPEN and item.decision and not batch.is_withdrawn:
            raise Conflict("already_submitted", f"This has already been settled: {who_decided(item.decision)}.")
        [standing] = Standing.of(batches.require_open(batch), [item])
        if standing.count.decision == EXPIRED:
            raise Conflict("expired", "This has expired.")
        wanted = Decision(Action.APPROVE if approves else standing.refusal or Action.REJECT, reason.strip())
        if approves and standing.why_not_here:
            raise Forbidden("not_in_slack", f"This needs the console, because {standing.why_not_here}.")
        has_said_it = _has_said(actor, standing, wanted)
        if not has_said_it:
            if standing.version != choice.version:
                raise Conflict("stale_batch", _CHANGED)
            votes.cast_vote(actor=actor, item=item, vote=wanted)
            submit.submit_as_voted(actor=actor, item=item)
        item.refresh_from_db(fields=["decision"])
        if approves and item.decided and item.decided.refuses:
            return f"Your approval is saved, but this will not run while it stays {who_decided(asdict(item.decided))}."
        return "You have already said this, and it counts once." if has_said_it else ""


def _has_said(actor: Actor, standing: Standing, wanted: Decision) -> bool:
    """A second click, on this message or on its twin, adds nothing."""
    own = (each.answer for each in standing.count.counted if each.user_id == actor.person.pk and not each.as_requester)
    return any(each.substance == wanted.substance and wanted.reason in ("", each.reason) for each in own)


def submit_as_seen(*, actor: Actor, seen: Submission) -> None:
    """Submit the batch, if nothing has changed since the message was drawn but the actor's own votes in Slack."""
    with _reviewed(actor, seen.message_id) as (message, batch):
        batches.require_open(batch)
        since = batch.thread.audit_entries.filter(pk__gt=seen.last_entry_id, action="item.voted", actor=actor.name)
        own_votes = sum(data.get("via") == VIA for data in since.values_list("data", flat=True))
        now = Submission.of(message, batch, seen.last_entry_id, Standing.of(batch, list(batch.items.all())))
        if (now.version, now.around_it) != (seen.version + own_votes, seen.around_it):
            raise Conflict("stale_batch", _CHANGED)
        submit.submit(actor=actor, batch=batch, version=batch.version)
