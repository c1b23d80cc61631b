"""The pieces of Slack's Block Kit in use. None of them reads markup, so text stays text."""

from enum import StrEnum

from approvals.core.values import Json, storable
from approvals.web.display.text import plain

LONGEST_TEXT = 2900  # Slack takes 3,000 in a section.

# With these, nothing in a message is read as markup, linked or unfurled.
INERT = {"mrkdwn": False, "parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}


class Act(StrEnum):
    """These name what a button or a form does."""

    APPROVE = "approve"
    REJECT = "reject"
    ASK_FOR_REASON = "ask_for_reason"
    SUBMIT = "submit"
    ASK_FOR_CODE = "ask_for_code"
    LINK = "link"
    OPEN = "open"


def text(words: str) -> Json:
    words = storable(plain(words))
    if len(words) > LONGEST_TEXT:
        words = f"{words[:LONGEST_TEXT]}…"
    return {"type": "plain_text", "text": words, "emoji": False}


def section(*lines: str) -> Json:
    return {"type": "section", "text": text("\n".join(filter(None, lines)))}


def preformatted(literal: str) -> Json:
    piece = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": literal}]}
    return {"type": "rich_text", "elements": [piece]}


def actions(*buttons: Json) -> Json:
    return {"type": "actions", "elements": list(buttons)}


def button(label: str, act: Act, value: str = "", style: str = "") -> Json:
    optional = {name: given for name, given in (("value", value), ("style", style)) if given}
    return {"type": "button", "text": text(label), "action_id": act.value, **optional}


def link(label: str, address: str) -> Json:
    return {**button(label, Act.OPEN), "url": address}


def linking_button() -> Json:
    return button("Link my account", Act.ASK_FOR_CODE)


def form(act: Act, *, title: str, intro: list[Json], label: str, longest: int, send: str, remembers: str) -> Json:
    """Make a modal with one box. Slack hands back what it `remembers` when it is sent."""
    box = {"type": "plain_text_input", "action_id": "typed", "max_length": longest}
    return {
        "type": "modal",
        "callback_id": act.value,
        "private_metadata": remembers,
        "title": text(title),
        "submit": text(send),
        "blocks": [*intro, {"type": "input", "block_id": "typed", "label": text(label), "element": box}],
    }
