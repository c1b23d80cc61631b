"""Who is who in Slack, what has been posted there, and whether the console can hear its clicks."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from .accounts import User
from .batches import Batch
from .fields import Record, StorableTextField
from .notifications import Receiver
from .threads import Thread

_SILENCE = timedelta(seconds=20)


class SlackAccount(Record):
    user = models.ForeignKey(User, models.CASCADE, related_name="slack_accounts")
    team_id = models.CharField(max_length=40)
    member_id = models.CharField(max_length=40, help_text="Slack's id for the user.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["team_id", "member_id"], name="one_user_per_slack_account"),)

    def __str__(self) -> str:
        return f"{self.member_id} in {self.team_id}"


class SlackCode(models.Model):
    """A one-time code with which a user links a Slack account. Only its hash is stored."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Code of {self.pk}"


class SlackMessage(Record):
    """A batch's message in a receiver's channel. It has two rows if it was posted twice."""

    # No constraint, so that a receiver deleted at the wrong moment cannot fail the batch that it would be told about.
    receiver = models.ForeignKey(Receiver, models.CASCADE, related_name="messages", db_constraint=False)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="slack_messages")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+")
    channel = models.CharField(max_length=200, blank=True)
    ts = models.CharField(max_length=40, blank=True, help_text="Slack's id for it. It is empty until it is posted.")
    unanswered_posts = models.PositiveIntegerField(default=0, help_text="Each of them may be in the channel too.")
    digest = models.CharField(max_length=71, blank=True, help_text="Of what it shows, if that is known for sure.")

    def __str__(self) -> str:
        return f"Message {self.ts}"


class SlackConnection(models.Model):
    """This one row says what the processes last knew of their sockets. One socket is enough to hear every click."""

    up_at = models.DateTimeField(null=True)
    error = StorableTextField(blank=True)

    def __str__(self) -> str:
        if self.is_up:
            return "Up"
        return f"Down. {self.error or 'No process has connected.'}"

    @classmethod
    def current(cls) -> "SlackConnection":
        return cls.objects.first() or cls()

    @property
    def is_up(self) -> bool:
        return self.up_at is not None and timezone.now() - self.up_at < _SILENCE
