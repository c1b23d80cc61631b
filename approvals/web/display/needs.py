"""What an undecided item still needs, in words."""

from django.template.defaultfilters import pluralize

from approvals.core.items import Kind
from approvals.models import Item
from approvals.review.tally import Tally

from . import labels


def still_needed(item: Item, count: Tally) -> str:
    """Say what stands between the item and a decision, if that is more than one vote."""
    if count.decision:
        return ""
    if count.deciders.ruling.is_for_requester:
        return "It is waiting to be confirmed."
    counted = [vote for vote in count.counted if vote.user]  # An edit may have set a rule's vote aside.
    if item.kind == Kind.QUESTION:
        noun = "answer"
    else:
        noun = "approval"
    if len({vote.answer.substance for vote in counted}) > 1:
        if item.kind == Kind.QUESTION:
            same = "give the same answer"
        else:
            same = "approve the same arguments"
        return f"The votes differ. Everyone who votes must {same}."
    required = count.deciders.required
    from_whom = labels.from_whom(count.deciders.ruling.needs)
    if required == 1 and not from_whom:
        return ""
    missing = required - len(counted)
    if not counted:
        return f"Needs {missing} {noun}{pluralize(missing)}{from_whom or ', from different people'}."
    if any(vote.edited_arguments is not None for vote in count.counted):
        return f"Needs {missing} more {noun}{pluralize(missing)} of the same edit{from_whom}."
    return f"Needs {missing} more {noun}{pluralize(missing)}{from_whom}."
