"""What an entry of the audit trail says, in a few words that follow its actor's name."""

from collections import Counter, defaultdict

from approvals.core.values import Json, as_dict, as_text, readable
from approvals.core.votes import voter_in_words
from approvals.models import AuditEntry

from . import labels

# A name in braces is a field of the entry's data, or one that `gist` adds.
_WORDS = {
    "thread.started": "started the thread",
    "request.made": "made a request",
    "thread.abandoned": "gave up the thread",
    "thread.erased": "erased the thread's content",
    "message.sent": "sent a message",
    "message.retried": "sent a message again",
    "turn.refused": "said no to whatever had not begun",
    "run.stopped": "stopped a run",
    "item.voted": "{action} {call}",
    "item.vote_withdrawn": "took back their vote on {call}",
    "item.vote_cleared": "cleared the vote of {voter} on {call}",
    "item.expired": "found the time up for {call}",
    "item.approval_carried": "carried over the approval of {call}",
    "batch.submitted": "submitted a batch: {decisions}",
    "batch.withdrawn": "withdrew a batch",
    "batch.assigned": "assigned a batch to {user}",
    "batch.unassigned": "took a batch off its reviewer",
    "batch.noted": "left a note",
    "batch.recovered": "recovered a stuck batch ({recovery})",
    "batch.closed": "closed a stuck batch",
    "batch.stalled_by_restore": "held back a batch after a restore",
    "resume.sent": "sent the decisions to the agent",
    "resume.ended": "recorded the agent's run as {result}",
    "permit.issued": "recorded a permit for {call}",
    "permit.refused": "recorded that there is no permit for {call}",
    "permit.voided": "recorded that a permit went unused, so nothing started {call}",
    "receipt.recorded": "recorded the receipt of {tool}: {status}",
    "call.ended": "recorded the outcome of {tool} as {status}{decided}: {arguments}",
    "call.confirmed": "checked, and recorded as {status}: {call}",
    "call.revealed": "revealed the masked values of {call}",
    "finding.acknowledged": "marked a warning as seen ({code})",
    "agent.registered": "added the agent",
    "agent.changed": "changed the agent's settings{changes}",
    "agent.deleted": "deleted the agent",
    "rule.added": "added the rule {rule}",
    "rule.changed": "changed the rule {rule}",
    "rule.removed": "removed the rule {rule}",
    "user.created": "added the user {user}, as {role}",
    "user.changed": "changed the user {user}{changes}",
    "user.deleted": "deleted the user {user}",
    "user.password_set": "set the password of {user}",
    "user.password_changed": "changed their own password",
    "user.unlocked": "unlocked {user}",
    "user.linked": "linked {user} to single sign-on",
    "user.unlinked": "unlinked {user} from single sign-on",
    "user.slack_linked": "linked {user} to the Slack account {member}",
    "user.slack_unlinked": "unlinked {user} from the Slack account {member}",
    "user.sign_in_link_issued": "issued a sign-in link for {user}",
    "user.signed_in_by_link": "signed in by a link",
    "sign_on.refused": "refused {name}: {cause}",
    "group.created": "added the group {group}",
    "group.changed": "changed the group {group}",
    "group.deleted": "deleted the group {group}",
    "token.issued": "issued the token “{name}” for {user}",
    "token.revoked": "revoked the token “{name}” of {user}",
    "receiver.added": "added the receiver {receiver}",
    "receiver.changed": "changed the receiver {receiver}{changes}",
    "receiver.secret_replaced": "replaced the secret of the receiver {receiver}",
    "receiver.deleted": "deleted the receiver {receiver}",
    "backup.restored": "restored a backup",
    "data.pruned": "pruned what was older than {days} days",
}


def gist(entry: AuditEntry) -> str:
    data = entry.data
    decisions = Counter(_label(each["action"]) for each in data.get("decisions", ()))
    changed = ", ".join(_changed(data))
    voters = ", ".join(map(voter_in_words, data.get("by") or ()))
    fields = {name: as_text(value) for name, value in data.items()} | {
        **{name: _label(data.get(name, "")) for name in ("action", "status", "recovery", "code")},
        "call": _call(data),
        "arguments": _arguments(data),
        "decided": f" ({_label(data.get('action', 'decided'))} by {voters})" if voters else "",
        "decisions": ", ".join(f"{count} {action}" for action, count in decisions.items()),
        "changes": f": {changed}" if changed else "",
    }
    return _WORDS.get(entry.action, entry.action).format_map(defaultdict(str, fields)).rstrip(": ")


def _changed(data: Json) -> list[str]:
    """Name what has changed. The word "active" would read as the opposite of disabling someone."""
    names = as_dict(data, "changes") or as_dict(data, "before")
    words = {"active": "enabled" if data.get("active") else "disabled"}
    return [words.get(name, name.replace("_", " ")) for name in names]


def _label(code: str) -> str:
    if code in labels.BADGES:
        return labels.BADGES[code][0]
    return code.replace("_", " ")


def _call(data: Json) -> str:
    return f"{data.get('tool') or 'a question'} {_arguments(data)}".strip()


def _arguments(data: Json) -> str:
    if data.get("arguments") in (None, ""):
        arguments = ""
    else:
        arguments = readable(data["arguments"])
    if data.get("edited"):
        return f"{arguments} (edited)"
    return arguments
