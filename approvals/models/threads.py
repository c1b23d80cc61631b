"""A thread and its conversation. `Message` and `ToolCall` share their field names with the core's classes."""

from django.db import models
from django.utils import timezone

from approvals.core import calls, end_users, runs, values

from .accounts import User
from .agents import Agent
from .fields import ExactJSONField, Record, StorableTextField, choices


class ThreadStatus(models.TextChoices):
    RUNNING = "running"
    WAITING = "waiting"
    BLOCKED = "blocked"
    IDLE = "idle"


class SaidNo(models.TextChoices):
    """What a no in the current turn has come to. `review/saying_no.py` explains it."""

    NOTED = "noted", "reviewers are told"
    PENDING = "pending", "it withdraws the next batch"
    WITHDRAWN = "withdrawn", "it has withdrawn a batch"


class Thread(Record):
    """One conversation with one agent. Its row is the lock for everything in it."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="threads")
    external_id = models.CharField(max_length=255, help_text="The AG-UI thread id.")
    requester = models.ForeignKey(User, models.PROTECT, related_name="threads")
    on_behalf_of = models.CharField(
        max_length=end_users.LONGEST_NAME, blank=True, help_text="The requester's end user."
    )
    title = StorableTextField(help_text="The start of its first message, masked.")
    dialect = models.CharField(max_length=40, blank=True)
    turn = models.PositiveIntegerField(default=0, help_text="How many times a requester has spoken.")
    said_no = models.CharField(
        max_length=16, blank=True, choices=SaidNo, help_text="Whether someone has said no since the last message."
    )
    pending_notes = ExactJSONField(default=list, help_text="Who said no, and their words, until a batch can show them.")
    run_count = models.PositiveIntegerField(default=0)
    batch_count = models.PositiveIntegerField(default=0)
    has_permits = models.BooleanField(default=False, help_text="So that a thread with no guard never looks for any.")
    has_secrets = models.BooleanField(default=False, help_text="So that most threads never look for any.")
    is_in_slack = models.BooleanField(default=False, help_text="So that other threads never look for its messages.")
    has_stalled = models.BooleanField(default=False, help_text="So that most threads never look for a recovery.")
    version = models.PositiveBigIntegerField(default=0, help_text="Rises with every committed change.")
    sequence = models.PositiveBigIntegerField(default=0, help_text="The number of its last recorded event.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now, db_index=True)
    erased_at = models.DateTimeField(null=True, blank=True)

    # Derived on every change, so that lists need no joins.
    status = models.CharField(max_length=16, choices=ThreadStatus, default=ThreadStatus.IDLE)
    needs_attention = models.BooleanField(default=False)
    current_batch = models.ForeignKey("Batch", models.SET_NULL, null=True, related_name="+")
    undecided = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["external_id", "agent"], name="one_thread_per_external_id"),)
        indexes = (
            models.Index(fields=["status", "id"]),
            models.Index(fields=["status", "current_batch"]),  # The inbox is in this order.
            models.Index(fields=["agent", "id"]),
            models.Index(fields=["requester", "id"]),
            models.Index(fields=["on_behalf_of", "id"]),
            models.Index(fields=["id"], condition=models.Q(needs_attention=True), name="threads_needing_attention"),
        )

    def __str__(self) -> str:
        return self.title

    @property
    def requester_name(self) -> str:
        return end_users.shown_name(self.on_behalf_of, self.requester.username)

    @property
    def has_withdrawn(self) -> bool:
        """Say whether whoever asked has withdrawn their request since the last message."""
        return self.said_no in (SaidNo.PENDING, SaidNo.WITHDRAWN)

    @staticmethod
    def erased_id(external_id: str) -> str:
        """Give what stands for a client's id once it is erased, so that the gateway still knows the thread by it."""
        return f"erased:{values.digest(external_id)}"

    def current_turn(self) -> "Turn":
        return self.turns.get(number=self.turn)


class Turn(Record):
    """One message, and what goes with every run that follows from it: its resumes and its recoveries too."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="turns", db_index=False)
    number = models.PositiveIntegerField()
    sender = models.ForeignKey(User, models.PROTECT, related_name="+")
    options = ExactJSONField(default=dict, help_text="A gateway client's tools, context and forwardedProps.")
    sealed_headers = models.TextField(blank=True, help_text="A gateway client's headers, until the turn is over.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["thread", "number"], name="turn_number_in_thread"),)

    def __str__(self) -> str:
        return f"Turn {self.number}"

    @property
    def is_from_gateway(self) -> bool:
        return bool(self.options)


class ThreadInput(models.Model):
    """The agent's state, and a gateway client's message ids. They can be large, so they are kept off the thread."""

    thread = models.OneToOneField(Thread, models.CASCADE, primary_key=True, related_name="input")
    state = ExactJSONField(default=dict, null=True)
    client_message_ids = ExactJSONField(default=dict, help_text="How a gateway client knows its own messages.")
    session_id = StorableTextField(blank=True, help_text="The sandbox that a Responses host has given the thread.")

    def __str__(self) -> str:
        return f"Input of {self.pk}"


class Secret(Record):
    """A masked value that has come up in a thread. It stays known even if the vote or result that held it goes."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="secrets")
    tool = StorableTextField(blank=True)
    path = ExactJSONField(help_text="The keys that it stood under.")
    value = ExactJSONField()

    def __str__(self) -> str:
        return f"Secret {self.pk}"


class Message(Record):
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="messages", db_index=False)
    number = models.PositiveIntegerField()
    position = models.PositiveIntegerField()
    run_number = models.PositiveIntegerField()
    message_id = ExactJSONField()
    role = models.CharField(max_length=16)
    origin = models.CharField(max_length=16, choices=choices(runs.Origin))
    author = models.CharField(max_length=150, blank=True)
    body = ExactJSONField(default=dict)
    calls = ExactJSONField(default=list, help_text="The numbers of the tool calls that it holds.")
    search_text = StorableTextField(blank=True, help_text="Its text if a requester sent it, masked and case-folded.")
    version = models.PositiveBigIntegerField(help_text="The thread's version when it last changed.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["thread", "number"], name="message_number_in_thread"),)

    def __str__(self) -> str:
        return f"{self.role} message {self.number}"

    @property
    def text(self) -> str:
        return values.content_text(self.body.get("content"))


class ToolCall(calls.HasArguments, calls.HasEvidence, Record):
    """One occurrence of a call, shown as a chip."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="calls", db_index=False)
    number = models.PositiveIntegerField()
    run_number = models.PositiveIntegerField()
    call_id = ExactJSONField()
    aliases = ExactJSONField(default=list)
    name = StorableTextField(blank=True)
    status = models.CharField(max_length=16, choices=choices(calls.CallStatus))
    argument_sources = ExactJSONField(default=dict)
    announced = models.BooleanField(default=True)
    decision = models.CharField(max_length=16, blank=True)
    reason = ExactJSONField(default=str)
    edited_arguments = ExactJSONField(null=True)
    sent_payloads = ExactJSONField(default=list)
    result = ExactJSONField(null=True)
    receipt = ExactJSONField(null=True, help_text="The status and result that the tool itself gave, through the guard.")
    call_fields = ExactJSONField(default=dict)
    result_fields = ExactJSONField(default=dict)
    earlier = models.PositiveIntegerField(null=True)
    retry_of = models.PositiveIntegerField(null=True, help_text="The call that did not run, for which it was asked.")
    evidence = ExactJSONField(default=list)
    ended_as = models.CharField(max_length=16, blank=True, help_text="Its status, as the audit trail last gave it.")
    counted_as = models.CharField(max_length=16, blank=True, help_text="Its status, as Insights last counted it.")
    ended_entry = models.OneToOneField("AuditEntry", models.PROTECT, null=True, related_name="latest_of_call")
    search_text = StorableTextField(blank=True, help_text="Its name and arguments, masked and case-folded.")
    subject = models.UUIDField(null=True, help_text="A digest of its agent, its tool and what it acts on.")
    proposed_subject = models.UUIDField(null=True, help_text="The same before an edit, if that changed it.")
    version = models.PositiveBigIntegerField(help_text="The thread's version when it last changed.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["thread", "number"], name="call_number_in_thread"),)
        indexes = (
            models.Index(fields=["subject", "id"]),
            models.Index(
                fields=["proposed_subject", "id"],
                condition=models.Q(proposed_subject__isnull=False),
                name="calls_by_proposed_subject",
            ),
        )

    def __str__(self) -> str:
        return f"{self.name} (call {self.number})"


def without_retried(rows: models.QuerySet[ToolCall]) -> models.QuerySet[ToolCall]:
    """Leave out each call that did not run and has a retry among the rows, since the retry stands for both."""
    retries = rows.filter(thread=models.OuterRef("thread"), retry_of=models.OuterRef("number"))
    return rows.exclude(models.Exists(retries), status=calls.CallStatus.NOT_RUN)
