"""Who is told about batches, and the outbox of what they are told."""

import contextlib

from django.db import models
from django.utils import timezone

from . import encryption
from .agents import Agent
from .fields import ExactJSONField, Record, StorableTextField
from .threads import Thread


class ReceiverKind(models.TextChoices):
    WEBHOOK = "webhook", "Webhook, for automation"
    APPRISE = "apprise", "Apprise, for people"
    SLACK = "slack", "Slack, where people can decide"


class Receiver(Record):
    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=16, choices=ReceiverKind, default=ReceiverKind.WEBHOOK)
    destination = models.CharField(max_length=300, editable=False, help_text="As much of its URL as is no secret.")
    sealed_url = models.TextField(blank=True, editable=False)
    channel = models.CharField(max_length=200, blank=True, help_text="For Slack: the channel's id, such as C0123ABC.")
    sealed_secret = models.TextField(blank=True, editable=False)
    sealed_old_secret = models.TextField(blank=True, editable=False)
    old_secret_until = models.DateTimeField(null=True, editable=False)
    events = ExactJSONField(default=list, blank=True)
    agents: "models.ManyToManyField[Agent, ReceiverAgent]" = models.ManyToManyField(
        Agent, through="ReceiverAgent", related_name="receivers", blank=True, help_text="Leave empty for every agent."
    )
    rules = ExactJSONField(default=list, blank=True, help_text="Only batches with an item under one of these rules.")
    enabled = models.BooleanField(default=True)
    resting_until = models.DateTimeField(null=True, editable=False, help_text="Nothing is tried before this time.")
    failing_since = models.DateTimeField(null=True, editable=False)
    last_error = StorableTextField(blank=True, editable=False)
    last_delivered_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def url(self) -> str:
        return str(encryption.decrypt(self.sealed_url, "Its URL and secret"))

    @property
    def signing_secrets(self) -> list[str]:
        """For a while after a replacement the old one signs too, so that the receiver can change over without a gap."""
        secrets = [encryption.decrypt(self.sealed_secret, "Its URL and secret")]
        if self.old_secret_until and timezone.now() < self.old_secret_until:
            with contextlib.suppress(encryption.Unreadable):  # That may be why it was replaced.
                secrets.append(encryption.decrypt(self.sealed_old_secret, "Its old secret"))
        return secrets


class ReceiverAgent(Record):
    receiver = models.ForeignKey(Receiver, models.CASCADE, related_name="+")
    # Deleting a receiver's last agent would tell it about every agent.
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["receiver", "agent"], name="agent_once_per_receiver"),)

    def __str__(self) -> str:
        return f"{self.receiver} is told about {self.agent}"


class NotificationStatus(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    SKIPPED = "skipped"


class Notification(Record):
    """One event for one receiver. The pending ones are the outbox. Its id is the webhook's id."""

    # No constraint, so that a receiver deleted at the wrong moment cannot fail the act that it would be told about.
    receiver = models.ForeignKey(Receiver, models.CASCADE, related_name="notifications", db_constraint=False)
    event = models.CharField(max_length=40)
    thread = models.ForeignKey(Thread, models.CASCADE, null=True, related_name="+")
    data = ExactJSONField(default=dict)
    status = models.CharField(max_length=16, choices=NotificationStatus, default=NotificationStatus.PENDING)
    error = StorableTextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    finished_at = models.DateTimeField(null=True)

    attempts = models.PositiveIntegerField(default=0)
    claim = models.UUIDField(null=True)
    due_at = models.DateTimeField(default=timezone.now, help_text="When its lease lapses, or its next attempt is due.")

    class Meta:
        indexes = (models.Index(fields=["status", "receiver", "due_at"]),)

    def __str__(self) -> str:
        return self.event
