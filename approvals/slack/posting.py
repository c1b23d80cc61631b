"""Posting a batch's message, and keeping it true. The outbox gives each receiver one attempt at a time."""

import time
from uuid import UUID

from django.db import transaction
from django.db.models import F

from approvals.common.signals import CALLS_TO_DECIDE, Milestone
from approvals.core.values import Json, digest
from approvals.models import Notification, SlackMessage
from approvals.notifications import for_people, outbox
from approvals.notifications.errors import Skipped, Undelivered
from approvals.threads.locking import locked_threads

from . import blocks, client, messages

_SECONDS_FOR_UPDATES = 10  # With one more call after this, an attempt is still within its lease.
_FROZEN = ("cant_update_message", "edit_window_closed")
_MOST_UNANSWERED = 2
_EMPTY = {"text": "Something is waiting.", "blocks": [blocks.section("Something is waiting in the console.")]}


def send(notification: Notification, link: str) -> None:
    own = SlackMessage.objects.filter(receiver=notification.receiver, thread=notification.thread_id).order_by("-pk")
    channel = notification.receiver.channel
    if notification.event == outbox.FOLLOW:
        _update(list(own.exclude(ts="")), link)
        return
    if notification.event == outbox.TEST:
        _post_notice("Approval Console can reach this channel", blocks.linking_button(), channel=channel)
        return

    batch = for_people.require_news(notification)
    message = own.filter(batch=batch).first()
    if message and not message.ts and notification.event in CALLS_TO_DECIDE:
        _post(message, channel, link)
    elif message and notification.event in (Milestone.BATCH_OPENED, Milestone.BATCH_SETTLED):
        raise Skipped  # The batch's own message says so.
    else:
        place: Json = {"channel": channel}
        if message and message.ts:
            place = {"channel": message.channel, "thread_ts": message.ts, "reply_broadcast": True}
        _post_notice(for_people.headline(notification), blocks.link("Open in the console", link), **place)


def _post(message: SlackMessage, channel: str, link: str) -> None:
    """A post that got no answer cannot be changed later. After two, the next is empty until Slack has named it."""
    row = SlackMessage.objects.filter(pk=message.pk)
    is_empty = message.unanswered_posts >= _MOST_UNANSWERED
    content = _EMPTY if is_empty else messages.drawn(message, link)
    try:
        posted = client.call("chat.postMessage", channel=channel, **content, **blocks.INERT)
    except client.Unanswered:
        row.update(unanswered_posts=F("unanswered_posts") + 1)
        raise
    row.update(channel=posted["channel"], ts=posted["ts"], digest=digest(content))
    if is_empty:
        with transaction.atomic():
            outbox.follow(locked_threads().get(pk=message.thread_id))


def _post_notice(headline: str, button: Json, **place: object) -> None:
    """A notice is never changed, so it holds nothing that an erasure would have to blank."""
    body = [blocks.section(f"{headline}."), blocks.actions(button)]
    client.call("chat.postMessage", text=headline, blocks=body, **place, **blocks.INERT)


def _update(posted: list[SlackMessage], link: str) -> None:
    stop_at = time.monotonic() + _SECONDS_FOR_UPDATES
    contents = [(message, messages.drawn(message, link)) for message in posted]
    outdated = [(message, content) for message, content in contents if digest(content) != message.digest]
    if not outdated:
        raise Skipped
    refusal: Undelivered | None = None
    for position, (message, content) in enumerate(outdated):
        if position and time.monotonic() > stop_at:
            raise refusal or Undelivered("More messages are still to be updated.", retry_after=1, is_passing=True)
        try:
            _replace(message, content)
        except client.Refused as error:  # The others may be in another channel.
            refusal = error
    if refusal:
        raise refusal


def _replace(message: SlackMessage, content: Json) -> None:
    row = SlackMessage.objects.filter(pk=message.pk)
    place = {"channel": message.channel, "ts": message.ts}
    row.update(digest="")  # An update that gets no answer may still have been made.
    try:
        client.call("chat.update", **place, **content, **blocks.INERT)
    except client.Refused as refusal:
        if refusal.code in _FROZEN and content == messages.ERASED:
            client.call("chat.delete", **place)
        elif refusal.code != "message_not_found":
            raise
    row.update(digest=digest(content))


@transaction.atomic
def note_click(message_id: UUID, channel: str, ts: str) -> None:
    """Bring a message that someone has clicked up to date.

    If a post's answer was lost, it was posted again, and this is how the console learns of the first one.
    """
    message = SlackMessage.objects.filter(pk=message_id).first()
    if message is None or not (channel and ts):
        return
    thread = locked_threads().get(pk=message.thread_id)
    if not thread.slack_messages.filter(channel=channel, ts=ts).exists():
        thread.slack_messages.create(receiver_id=message.receiver_id, batch_id=message.batch_id, channel=channel, ts=ts)
    outbox.follow(thread)
