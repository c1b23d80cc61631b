"""What a batch's message says, from when it opens until it tells what ran."""

from dataclasses import asdict

from django.template.defaultfilters import pluralize
from django.utils.text import Truncator, get_text_list

from approvals.core.calls import CallStatus
from approvals.core.masks import Masks
from approvals.core.values import Json, dumps
from approvals.core.votes import Action, voter_in_words
from approvals.models import Batch, BatchStatus, Item, SlackMessage, Submitter, ToolCall
from approvals.notifications.for_people import plain
from approvals.presenting.presenter import Presenter, masked, masked_record, written_title
from approvals.web.display import labels, values
from approvals.web.display.needs import still_needed

from . import blocks
from .blocks import Act
from .buttons import Choice, Submission
from .standing import MOST_ITEMS, Standing, warnings_of

_ROOM = 11_500  # Slack takes about 13,000 characters in all, and the last lines need some.
_LONGEST_LINE = 300


def drawn(message: SlackMessage, link: str) -> Json:
    """Give the `text` and `blocks` of the message as it should be now."""
    batch = Batch.objects.select_related("thread__agent", "thread__requester", "assignee").get(pk=message.batch_id)
    if batch.thread.erased_at:
        return {"text": "This was erased.", "blocks": [blocks.section("This was erased.")]}
    items = list(batch.items.select_related("tool_call")[:MOST_ITEMS])
    if batch.status == BatchStatus.OPEN:
        return _while_open(message, batch, items, link)
    return _afterwards(batch, items, link)


def _while_open(message: SlackMessage, batch: Batch, items: list[Item], link: str) -> Json:
    total = batch.items.count()
    submission = Submission.of(message, batch)
    headline = f"{plain(str(batch.thread.agent))} is waiting for a decision"
    warnings = [f"⚠ {each}" for each in warnings_of(batch)]
    body = [blocks.section(f"{headline}.", _facts(batch), *warnings)]

    shown = 0
    standings = Standing.of(batch, items)
    for standing in standings:
        versions = (_open_item(message, standing, total, has_room=has_room) for has_room in (True, False))
        fitting = next((each for each in versions if len(dumps(body + each)) <= _ROOM), None)
        if fitting is None:
            break
        body += fitting
        shown += 1
    body += _about_the_rest(total - shown)

    buttons = [blocks.link("Open in the console", link), blocks.linking_button()]
    is_decided = all(standing.count.decision for standing in standings)
    # Nobody submits here what they could not read here.
    if message.receiver.enabled and shown == total and (total > 1 or is_decided):
        buttons.insert(0, blocks.button("Submit", Act.SUBMIT, str(submission), "primary" if is_decided else ""))
        body.append(blocks.section("Nothing runs until every item is decided and someone presses Submit."))
    return {"text": headline, "blocks": [*body, blocks.actions(*buttons)]}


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
    why_not_here = standing.why_not_here or ("" if has_room else "its arguments cannot be shown whole here")
    lines = [_title(standing.masks, item, total), *standing.about_earlier_calls]
    lines.append(standing.masks.description(item.tool).caution)
    if item.message:
        lines.append(f"The agent says: “{_one_line(item.message)}”")
    if decision:
        lines.append(_decision(masked_record(standing.masks, asdict(decision), item.tool)))
    else:
        if voters := [vote.voter for vote in standing.count.counted if vote.user]:
            lines.append(f"So far: {get_text_list(voters, 'and')}.")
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
        buttons.append(blocks.button("Say no with a reason…", Act.ASK_FOR_REASON, choice))
    return [*body, blocks.actions(*buttons)] if buttons else body


def _afterwards(batch: Batch, items: list[Item], link: str) -> Json:
    total = batch.items.count()
    masks = Presenter().masks(batch.thread_id)
    headline = f"{plain(str(batch.thread.agent))}: {_how_it_ended(batch)}"
    warning = "⚠ This thread needs attention in the console." if batch.thread.needs_attention else ""
    body = [blocks.section(f"{headline}.", _facts(batch), warning)]
    shown = 0
    for item in items:
        piece = [blocks.section(*_ended_item(masks, item, total))]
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
    return f"submitted by {plain(batch.submitter_name)}"


def _ended_item(masks: Masks, item: Item, total: int) -> list[str]:
    shown = masked(masks, item)
    lines = [_title(masks, shown, total)]
    if call := _last_attempt(item):
        lines.append(values.in_a_line(masked(masks, call).arguments_as_text))
    if shown.decision:
        lines.append(_decision(shown.decision))
    if call:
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


def _decision(decision: Json) -> str:
    words = labels.BADGES[decision["action"]][0].capitalize()
    if decision["edited_arguments"] is not None:
        words += " with an edit"
    if decision["by"]:
        words += f" by {get_text_list([voter_in_words(name) for name in decision['by']], 'and')}"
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
