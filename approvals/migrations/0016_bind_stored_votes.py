"""Bring the votes, rulings and noes that earlier releases stored under today's rules."""

from typing import Any

from django.db import migrations
from django.db.models import F

from approvals.core.values import same
from approvals.core.verdicts import edits_in

_UNSETTLED = ("open", "submitted", "stalled")


def name_each_no(apps: Any, schema_editor: object) -> None:
    threads = apps.get_model("approvals", "Thread").objects
    withdrawn = apps.get_model("approvals", "Batch").objects.filter(withdrawn=True, turn=F("thread__turn"))
    threads.filter(said_no="applied", pk__in=withdrawn.values("thread")).update(said_no="withdrawn")
    threads.filter(said_no="applied").update(said_no="noted")
    threads.filter(said_no="pending", agent__on_client_stop="note").update(said_no="noted")


def _edit_inside(payload: Any) -> Any:
    return next((each.arguments for each in edits_in(payload) if isinstance(each.arguments, dict)), None)


def find_edits_inside_answers(apps: Any, schema_editor: object) -> None:
    """An answer that is still to be sent must meet the rules with its edit."""
    votes = apps.get_model("approvals", "Vote").objects
    answers = votes.filter(action="respond", item__kind="question", item__batch__status__in=_UNSETTLED)
    for vote in answers.select_related("item__tool_call"):
        item, edit = vote.item, _edit_inside(vote.payload)
        if edit is None:
            continue
        vote.edited_arguments = edit
        vote.save(update_fields=["edited_arguments"])
        if item.decision and same(item.decision["payload"], vote.payload):
            item.decision = {**item.decision, "edited_arguments": edit}
            item.save(update_fields=["decision"])
            if item.tool_call and item.tool_call.decision == "respond":
                item.tool_call.edited_arguments = edit
                item.tool_call.save(update_fields=["edited_arguments"])


def reopen_answered_approvals(apps: Any, schema_editor: object) -> None:
    """An approval's payload is no longer sent, so a waiting vote that says more than yes or no is cast again."""
    votes = apps.get_model("approvals", "Vote").objects
    waiting = votes.filter(item__kind="approval", item__batch__status="open", payload__isnull=False)
    for vote in waiting.select_related("item__batch"):
        keys = vote.payload.keys() if isinstance(vote.payload, dict) else set()
        if vote.action == "reject" or (vote.action == "approve" and keys <= {"approved", "accepted", "editedArgs"}):
            continue
        items = apps.get_model("approvals", "Item").objects.filter(pk=vote.item_id, decision__isnull=False)
        if vote.item.decision and vote.item.decision["action"] == vote.action and items.update(decision=None):
            threads = apps.get_model("approvals", "Thread").objects
            threads.filter(pk=vote.item.batch.thread_id).update(undecided=F("undecided") + 1)
        vote.delete()


def rule_again(apps: Any, schema_editor: object) -> None:
    """An item that has not met the rules in force meets them when it is next counted."""
    items = apps.get_model("approvals", "Item").objects
    items.filter(batch__status__in=_UNSETTLED).exclude(rules_digest="").update(rules_digest="earlier")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0015_nothing_by_accident")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (name_each_no, find_edits_inside_answers, reopen_answered_approvals, rule_again)
    ]
