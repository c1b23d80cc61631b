"""Answering a click on a button, or a form that is sent. A refusal is told to its person alone."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from django.urls import reverse

from approvals.accounts import idempotency, slack_accounts
from approvals.common.errors import ApplicationError
from approvals.core.values import Json, as_dict, as_dicts, as_text

from . import blocks, deciding, posting
from .blocks import Act
from .buttons import Choice, Submission

_LONGEST_REASON = 3000  # Slack takes no more in a box.
_NOT_LINKED = "Nothing was decided, because your Slack account is not linked to the console. Link it, and click again."


class Reply(NamedTuple):
    """This is a call to Slack's Web API."""

    method: str
    arguments: Json


@dataclass(frozen=True)
class Interaction:
    envelope_id: str
    team_id: str
    member_id: str
    act: str
    value: str
    channel: str
    ts: str = ""
    trigger_id: str = ""
    typed: str = ""

    @classmethod
    def read(cls, envelope_id: str, payload: Json) -> "Interaction":
        user = as_dict(payload, "user")
        # In a shared channel, a guest's own team is not the one that the app is installed in.
        team_id = as_text(user.get("team_id") or as_dict(payload, "team").get("id"))
        by = partial(cls, envelope_id, team_id, as_text(user.get("id")))
        if payload.get("type") == "view_submission":
            view = as_dict(payload, "view")
            channel, _, value = as_text(view.get("private_metadata")).partition(" ")
            typed = as_text(as_dict(view, "state", "values", "typed", "typed").get("value"))
            return by(as_text(view.get("callback_id")), value, channel, typed=typed)
        action = next(iter(as_dicts(payload.get("actions"))), {})
        channel = as_text(as_dict(payload, "channel").get("id"))
        ts = as_text(as_dict(payload, "container").get("message_ts"))
        trigger_id = as_text(payload.get("trigger_id"))
        return by(as_text(action.get("action_id")), as_text(action.get("value")), channel, ts, trigger_id)

    def whisper(self, words: str, *more: Json) -> Reply:
        content = {"text": html.escape(words.partition("\n")[0], quote=False), "blocks": [blocks.section(words), *more]}
        return Reply("chat.postEphemeral", {"channel": self.channel, "user": self.member_id, **content, **blocks.INERT})

    def open_form(self, form: Json) -> Reply:
        return Reply("views.open", {"trigger_id": self.trigger_id, "view": form})


def answer(click: Interaction, console_url: str) -> Reply | None:
    """Do what was asked, outside any transaction, and say what its person is to be shown."""
    try:
        if click.act == Act.ASK_FOR_CODE:
            return click.open_form(_form_for_a_code(click, console_url))
        if click.act == Act.LINK:
            user = slack_accounts.redeem_code(click.typed, click.team_id, click.member_id)
            return click.whisper(f"You now decide here as {user.username}. Repeat any click from before.")
        if click.act in (Act.APPROVE, Act.REJECT, Act.ASK_FOR_REASON, Act.SUBMIT):
            return _decide(click)
    except ApplicationError as error:
        if click.act == Act.REJECT and click.typed:
            return click.whisper(f"That changed nothing. {error.detail}\nYou wrote: {click.typed}")
        return click.whisper(f"That changed nothing. {error.detail}")
    return None


def _decide(click: Interaction) -> Reply | None:
    try:
        about = Submission.read(click.value) if click.act == Act.SUBMIT else Choice.read(click.value)
    except ValueError:
        raise ApplicationError("invalid", "The console does not know this button.") from None
    posting.note_click(about.message_id, click.channel, click.ts)
    actor = slack_accounts.actor_for(click.team_id, click.member_id)
    if actor is None:
        return click.whisper(_NOT_LINKED, blocks.actions(blocks.linking_button()))
    if click.act == Act.ASK_FOR_REASON:
        return click.open_form(_form_for_a_reason(click))

    act: Callable[[], str | None]
    if isinstance(about, Submission):
        act = partial(deciding.submit_as_seen, actor=actor, seen=about)
    else:
        act = partial(deciding.vote, actor=actor, choice=about, approves=click.act == Act.APPROVE, reason=click.typed)
    # Slack may deliver an envelope again, to any process.
    remark = idempotency.once(actor=actor, route=slack_accounts.VIA, key=click.envelope_id, body=None, act=act)
    return click.whisper(remark) if remark else None


def _form_for_a_code(click: Interaction, console_url: str) -> Json:
    intro = [
        blocks.section("Sign in to the console and get a code there. Never enter one that someone else gave you."),
        blocks.actions(blocks.link("Get a code", console_url + reverse("web:slack"))),
    ]
    return blocks.form(
        Act.LINK, title="Link your account", intro=intro, label="Code", longest=40, send="Link", remembers=click.channel
    )


def _form_for_a_reason(click: Interaction) -> Json:
    return blocks.form(
        Act.REJECT,
        title="Give your reason",
        intro=[blocks.section("The agent, whoever asked and everyone in the channel can read your reason.")],
        label="Reason",
        longest=_LONGEST_REASON,
        send="Reject",
        remembers=f"{click.channel} {click.value}",
    )
