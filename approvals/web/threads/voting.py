"""Voting on a thread's page."""

from typing import cast
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse

from approvals import access
from approvals.access import Actor
from approvals.common.errors import ApplicationError, Conflict
from approvals.core.votes import Action, Decision
from approvals.models import Item, User, Vote
from approvals.presenting.presenter import Presenter
from approvals.review import submit, vote_validation, votes

from ..base import view
from ..editors.editor import Editor
from ..editors.shapes import MISSING
from .answering import (
    ErrorsAtFields,
    answer,
    drawn,
    has_just_submitted,
    require_repeats_seen,
    visible_batch,
    visible_item,
)


@view("POST")
def vote(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    item = visible_item(actor, pk)
    choice = request.POST.get("choice", "")
    reason = request.POST.get("reason", "")

    def act() -> None:
        access.require_reviewer(actor, item.batch.thread)
        submits = request.GET.get("then") == "submit"
        if submits and has_just_submitted(actor, item.batch) and _is_my_vote(actor, item, choice):
            return
        to_see = [] if choice in ("withdraw", Action.REJECT, Action.CANCEL) else [item]
        require_repeats_seen(request, actor, item.batch, to_see)
        if choice == "withdraw":
            votes.withdraw_vote(actor=actor, item=item)
        elif choice in ("edit", Action.RESPOND):
            _vote_with_editor(actor, item, Editor.posted(Presenter().shown(item), request.POST), reason)
        elif choice.startswith("agree:"):
            # A changed vote gets a new id, so this is the very edit or answer that was shown.
            theirs = _vote_named(item, choice.removeprefix("agree:"))
            same = Decision(theirs.action, reason, theirs.edited_arguments, theirs.payload)
            votes.cast_vote(actor=actor, item=item, vote=same)
        else:
            votes.cast_vote(actor=actor, item=item, vote=Decision(choice, reason))
        if submits:
            # Of two reviewers who approve in two threads at once, at least one sees the other's vote by now.
            require_repeats_seen(request, actor, item.batch, to_see)
            submit.submit_as_voted(actor=actor, item=item)

    return answer(request, actor, item.batch.thread_id, act)


def _is_my_vote(actor: Actor, item: Item, choice: str) -> bool:
    actions = [choice]
    if choice == "edit" or choice.startswith("agree:"):
        actions = [Action.APPROVE, Action.RESPOND]
    return item.votes.filter(user=actor.person, action__in=actions).exists()


def _vote_named(item: Item, vote_id: str) -> Vote:
    for each in item.votes.exclude(user=None).select_related("user"):
        if str(each.pk) == vote_id:
            return each
    raise Conflict("stale_batch", "That vote has just been changed or withdrawn. Look at the item again.")


def _vote_with_editor(actor: Actor, item: Item, editor: Editor, reason: str) -> None:
    value = editor.value()
    if value is MISSING or value is None:
        raise ErrorsAtFields(editor)
    if editor.is_edit:
        given = Decision(Action.APPROVE, reason, value)
    else:
        given = Decision(Action.RESPOND, reason, None, value)
    try:
        if editor.has_errors:  # The fields that could be read may be wrong too.
            vote_validation.validate({item: given})
        else:
            votes.cast_vote(actor=actor, item=item, vote=given)
    except ApplicationError as error:
        if not editor.add_form_errors(error):
            raise
    if editor.has_errors:
        raise ErrorsAtFields(editor)


@view("POST")
def clear_vote(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    item = visible_item(actor, pk)

    def act() -> None:
        access.require_admin(actor)
        voter = cast(User, _vote_named(item, request.POST.get("vote", "")).user)
        votes.clear_vote(actor=actor, item=item, voter=voter)

    return answer(request, actor, item.batch.thread_id, act)


@view("POST")
def draft(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    """Draw an editor again with what has been typed. Nothing is stored."""
    item = visible_item(actor, pk)
    change = request.POST.get("change", "")
    access.require_reviewer(actor, item.batch.thread)
    presenter = Presenter()
    shown = presenter.shown(item)
    if change == "discard":
        editor = Editor(shown)
    elif change == "restore":
        mine = item.votes.filter(user=actor.person).first()
        editor = Editor.of_vote(shown, mine and presenter.shown(mine))
    else:
        editor = Editor.posted(shown, request.POST)
    field = editor.rearrange(change)
    return JsonResponse({**drawn(editor), "focus": field and field.name})


@view("POST")
def vote_remaining(request: HttpRequest, actor: Actor, pk: UUID) -> HttpResponse:
    """Vote only on the items that the page listed, and never in place of a vote that the actor has cast."""
    batch = visible_batch(actor, pk)
    listed = set(request.POST.get("items", "").split())

    def act() -> None:
        remaining = [item for item in batch.items.exclude(votes__user=actor.person) if str(item.pk) in listed]
        chosen = Decision(request.POST.get("choice", ""))
        require_repeats_seen(request, actor, batch, [] if chosen.refuses else remaining)
        votes.cast_votes(actor=actor, batch=batch, votes=dict.fromkeys(remaining, chosen))

    return answer(request, actor, batch.thread_id, act)
