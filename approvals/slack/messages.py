"""What a batch's message says, from when it opens until it tells what ran."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict

from django.template.defaultfilters import pluralize
from django.utils.text import Truncator, capfirst, get_text_list

from approvals.core.calls import CallStatus
from approvals.core.masks import Masks
from approvals.core.values import Json, dumps
from approvals.core.votes import Action, voter_in_words
from approvals.models import Batch, BatchStatus, Item, SlackMessage, Submitter, ToolCall
from approvals.notifications.for_people import plain
from approvals.presenting.presenter import Presenter, masked, masked_record, written_title
from approvals.review.submit import may_submit_by_voting
from approvals.web.display import labels, values
from approvals.web.display.needs import still_needed

from . import blocks
from .blocks import Act
from .buttons import Choice, Submission, last_entry_of
from .standing import MOST_ITEMS, TOO_LONG, Standing, warnings_of

ERASED = {"text": "This was erased.", "blocks": [blocks.section("This was erased.")]}
_ROOM = 11_500  # Slack takes about 13,000 characters in all, and the last lines need some.
_LONGEST_LINE = 300
_REFUSED = (CallStatus.REJECTED, CallStatus.CANCELLED, CallStatus.EXPIRED)


def drawn(message: SlackMessage, link: str) -> Json:
    """Give the `text` and `blocks` of the message as it should be now."""
    batch = Batch.objects.select_related("thread__agent", "thread__requester", "assignee").get(pk=message.batch_id)
    if batch.thread.erased_at:
        return ERASED
    items = list(batch.items.select_related("tool_call")[:MOST_ITEMS])
    if batch.status == BatchStatus.OPEN:
        return _while_open(message, batch, items, link)
    return _afterwards(batch, items, link)


def _while_open(message: SlackMessage, batch: Batch, items: list[Item], link: str) -> Json:
    total = batch.items.count()
    last_entry_id = last_entry_of(batch)
    headline = f"{plain(str(batch.thread.agent))} is waiting for a decision"
    warnings = [f"⚠ {each}" for each in warnings_of(batch)]
    body = [blocks.section(f"{headline}.", _facts(batch), *warnings)]

    shown = 0
    has_an_unread_yes = False
    standings = Standing.of(batch, items)
    for standing in standings:
        piece = _open_item(message, standing, total, has_room=True)
        has_room = len(dumps(body + piece)) <= _ROOM
        if not has_room:
            piece = _open_item(message, standing, total, has_room=False)
        if len(dumps(body + piece)) > _ROOM:
            break
        body += piece
        shown += 1
        has_an_unread_yes |= standing.says_yes and bool(standing.why_unreadable or not has_room)
    body += _about_the_rest(total - shown)

    buttons = [blocks.link("Open in the console", link), blocks.linking_button()]
    undecided = [standing for standing in standings if not standing.count.decision]
    if shown < total or has_an_unread_yes or not message.receiver.enabled:
        body.append(blocks.section("Not all of this can be decided here, so it is submitted in the console."))
    elif total == 1 and undecided:
        body.append(blocks.section(_what_one_click_does(batch)))
    else:
        submission = Submission.of(message, batch, last_entry_id, standings)
        buttons.insert(0, blocks.button("Submit", Act.SUBMIT, str(submission), "" if undecided else "primary"))
        body.append(blocks.section(_progress(total, len(undecided))))
    about = plain(_title(standings[0].masks, standings[0].shown, total)) if total == 1 else f"{total} items"
    return {"text": f"{headline}: {about}", "blocks": [*body, blocks.actions(*buttons)]}


def _what_one_click_does(batch: Batch) -> str:
    if may_submit_by_voting(batch, item_count=1, refuses=False):
        return "The click that decides this also sends it to the agent, and cannot be taken back."
    return "Nothing runs until this is approved and someone presses Submit."


def _progress(total: int, undecided: int) -> str:
    if undecided:
        return f"{total - undecided} of {total} decided. Nothing runs until all are, and someone presses Submit."
    return "Everything is decided, and nothing has been sent. Press Submit to send it to the agent."


def _facts(batch: Batch) -> str:
    facts = [f"Asked by {batch.thread.requester_name}."]
    if batch.next_expiry:
        facts.append(f"The deadline is {batch.next_expiry:%Y-%m-%d %H:%M} UTC.")
    if batch.status == BatchStatus.OPEN and batch.assignee:
        facts.append(f"{batch.assignee.username} is on this.")
    if batch.status == BatchStatus.OPEN and batch.notes.exists():
        facts.append("There is a note for reviewers in the console.")
    return " ".join(facts)


def _open_item(message: SlackMessage, standing: Standing, total: int, *, has_room: bool) -> list[Json]:
    item = standing.shown
    decision = standing.count.decision
    why_not_here = standing.why_not_here or ("" if has_room else TOO_LONG)
    lines = [_title(standing.masks, item, total), *standing.about_earlier_calls]
    lines.append(standing.masks.description(item.tool).caution)
    if item.message:
        lines.append(f"The agent says: “{_one_line(item.message)}”")
    if item.rule and not decision:
        lines.append(f"It comes under the rule “{_one_line(item.rule)}”.")
    if decision:
        lines.append(_decision(masked_record(standing.masks, asdict(decision), item.tool)))
    else:
        if voters := [vote.voter for vote in standing.count.counted if vote.user]:
            lines.append(f"Approved so far by {get_text_list(voters, 'and')}.")
        lines.append(still_needed(item, standing.count))
    if why_not_here and not decision:
        lines.append(f"This needs the console, because {why_not_here}.")
    body = [blocks.section(*lines)]
    if has_room and standing.literal:
        body.append(blocks.preformatted(standing.literal))

    if not message.receiver.enabled or (decision and decision.action == Action.EXPIRE):
        return body
    choice = str(Choice(message.pk, item.pk, standing.version))
    buttons = []
    if standing.is_for_reviewers_to_approve and not why_not_here:
        buttons.append(blocks.button("Approve", Act.APPROVE, choice, "primary"))
    if standing.refusal:
        buttons.append(blocks.button(standing.refusal.capitalize(), Act.REJECT, choice, "danger"))
        buttons.append(blocks.button(f"Give a reason and {standing.refusal}…", Act.ASK_FOR_REASON, choice))
    return [*body, blocks.actions(*buttons)] if buttons else body


def _afterwards(batch: Batch, items: list[Item], link: str) -> Json:
    total = batch.items.count()
    masks = Presenter().masks(batch.thread_id)
    headline = f"{plain(str(batch.thread.agent))}: {_how_it_ended(batch)}"
    warning = "⚠ This thread needs attention in the console." if batch.thread.needs_attention else ""
    calls = {item: _last_attempt(item) for item in items}
    if total == len(items) and (outcome := _outcome(calls.values())):
        headline += f". {outcome}"
    body = [blocks.section(f"{headline}.", _facts(batch), warning)]
    shown = 0
    for item, call in calls.items():
        piece = [blocks.section(*_ended_item(masks, item, call, total))]
        if len(dumps(body + piece)) > _ROOM:
            break
        body += piece
        shown += 1
    body += [*_about_the_rest(total - shown), blocks.actions(blocks.link("Open in the console", link))]
    return {"text": headline, "blocks": body}


def _how_it_ended(batch: Batch) -> str:
    if batch.is_withdrawn:
        return f"withdrawn by {plain(batch.submitter_name)}"
    if batch.submitted_as == Submitter.EXPIRY:
        return "nobody decided in time"
    if not batch.submitted_by:
        return "closed with no decision sent"
    return f"sent by {plain(batch.submitter_name)}"


def _outcome(calls: Iterable[ToolCall | None]) -> str:
    counts = Counter(labels.BADGES[call.status][0] for call in calls if call)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def _ended_item(masks: Masks, item: Item, call: ToolCall | None, total: int) -> list[str]:
    shown = masked(masks, item)
    lines = [_title(masks, shown, total)]
    if call:
        lines.append(values.in_a_line(masked(masks, call).arguments_as_text))
    if shown.decision:
        lines.append(_decision(shown.decision))
    # A status such as "rejected" would only repeat the decision.
    if call and (call.confirmed_by or not shown.decision or call.status not in _REFUSED):
        on_whose_word = f", {labels.witness(call)}" if call.confirmed_by else ""
        lines.append(f"Status: {labels.BADGES[call.status][0]}{on_whose_word}.")
    return lines


def _last_attempt(item: Item) -> ToolCall | None:
    """A recovery may have asked for the call again, and then the new one says whether it ran."""
    call = item.tool_call
    while call and call.status == CallStatus.NOT_RUN:
        retry = ToolCall.objects.filter(thread=call.thread_id, retry_of=call.number).first()
        if retry is None:
            break
        call = retry
    return call


def _title(masks: Masks, shown: Item, total: int) -> str:
    title = _one_line(str(shown))
    if written := written_title(masks, shown):
        title = f"{_one_line(written)} ({title})"
    return f"{shown.position + 1}. {title}" if total > 1 else title


def who_decided(decision: Json) -> str:
    words = labels.BADGES[decision["action"]][0]
    if decision["edited_arguments"] is not None:
        words += " with an edit"
    if decision["by"]:
        words += f" by {get_text_list([voter_in_words(name) for name in decision['by']], 'and')}"
    return words


def _decision(decision: Json) -> str:
    words = capfirst(who_decided(decision))
    if decision["reason"]:
        return f"{words}: “{_one_line(decision['reason'])}”"
    return f"{words}."


def _one_line(text: str) -> str:
    """An agent's words must not pass for a line of the console's own."""
    return Truncator(" ".join(text[: 2 * _LONGEST_LINE].split())).chars(_LONGEST_LINE)


def _about_the_rest(count: int) -> list[Json]:
    if not count:
        return []
    return [blocks.section(f"{count} more item{pluralize(count, ' is,s are')} only in the console.")]
