"""A Slack channel for the walks. It keeps every drawing of a message, because someone may click an old one."""

import uuid
from dataclasses import dataclass

from approvals.models import Batch, Item, Receiver, SlackAccount, SlackMessage
from approvals.slack import interactions, messages
from approvals.slack.buttons import Choice
from tests.support.slack import TEAM, buttons_of, click_on


@dataclass
class Click:
    label: str
    batch: Batch
    item: Item | None


class Channel:
    def __init__(self, agent, people):
        Receiver.objects.all().delete()
        Receiver.objects.create(name="desk", kind="slack", channel="C1").agents.add(agent)
        for name, person in people.items():
            SlackAccount.objects.get_or_create(user=person, team_id=TEAM, member_id=name)
        self._drawings = []

    def click(self, batch, name, chance):
        """Give the click if it counted."""
        message = SlackMessage.objects.filter(batch=batch).first()
        self._drawings.append((message, messages.drawn(message, "https://console.test/")))
        message, drawing = chance.choice(self._drawings[-3:] + self._drawings[-1:] * 3)
        labels = ("Approve",) * 6 + ("Submit",) * 3 + ("Reject",)
        buttons = [(label, button) for label in labels for button in buttons_of(drawing, label)]
        if not buttons:
            return None
        label, button = chance.choice(buttons)
        payload = click_on(button, message.pk.hex, name)
        if interactions.answer(interactions.Interaction.read(uuid.uuid4().hex, payload), "") is not None:
            return None
        item = None if label == "Submit" else Item.objects.get(pk=Choice.read(button["value"]).item_id)
        return Click(label, Batch.objects.get(pk=message.batch_id), item)
