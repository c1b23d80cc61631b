"""What a run paused for, and the votes on it. `Item` shares its field names with the core's class."""

from datetime import datetime

from django.db import models
from django.utils import timezone

from approvals.core import calls, end_users, items
from approvals.core.runs import Stall
from approvals.core.votes import Action, Decision, voter_name

from .accounts import CONSOLE, User
from .fields import ExactJSONField, Record, StorableTextField, choices
from .runs import Run
from .threads import Thread, ToolCall


class BatchStatus(models.TextChoices):
    OPEN = "open"
    SUBMITTED = "submitted"
    SETTLED = "settled"
    STALLED = "stalled"
    CLOSED = "closed"


class Submitter(models.TextChoices):
    """How a batch came to be submitted. For all but the first, no reviewer has looked at it as a whole."""

    REVIEWER = "reviewer"
    RULES = "rules"
    CARRY_OVER = "carry_over"
    EXPIRY = "expiry"
    REQUESTER = "requester"
    WITHDRAWAL = "withdrawal"


UNSETTLED = (BatchStatus.OPEN, BatchStatus.SUBMITTED, BatchStatus.STALLED)


class Batch(Record):
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="batches", db_index=False)
    number = models.PositiveIntegerField()
    run = models.ForeignKey(
        Run, models.CASCADE, null=True, related_name="paused_for", help_text="The run that paused, if any."
    )
    turn = models.PositiveIntegerField()
    dialect = models.CharField(max_length=40)
    status = models.CharField(max_length=16, choices=BatchStatus, default=BatchStatus.OPEN)
    version = models.PositiveIntegerField(default=1)
    stall = models.CharField(max_length=16, blank=True, choices=choices(Stall), help_text="Why it last stalled.")
    held = ExactJSONField(default=list, help_text="The ids of the items that the agent may still be waiting for.")
    next_expiry = models.DateTimeField(null=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    submitted_by = models.CharField(max_length=150, blank=True)
    submitted_at = models.DateTimeField(null=True)
    submitted_as = models.CharField(max_length=16, blank=True, choices=Submitter)
    assignee = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    remind_at = models.DateTimeField(null=True, db_index=True, help_text="When it is to be announced as overdue.")
    approvals_announced = models.PositiveSmallIntegerField(
        default=0, help_text="How many approvals an item had when another approver was last called for."
    )

    class Meta:
        verbose_name_plural = "batches"
        constraints = (
            models.UniqueConstraint(fields=["thread", "number"], name="batch_number_in_thread"),
            models.UniqueConstraint(
                fields=["thread"], condition=models.Q(status__in=UNSETTLED), name="one_unsettled_batch"
            ),
        )
        indexes = (models.Index(fields=["status", "id"]),)

    def __str__(self) -> str:
        return f"Batch {self.number}"

    @property
    def submitter_name(self) -> str:
        is_by_whoever_asked = self.submitted_as in (Submitter.REQUESTER, Submitter.WITHDRAWAL)
        if is_by_whoever_asked and self.submitted_by in (self.thread.requester.username, CONSOLE):
            return self.thread.requester_name
        return self.submitted_by

    @property
    def is_submitted_without_reviewer(self) -> bool:
        return self.submitted_as not in ("", Submitter.REVIEWER)

    @property
    def is_withdrawn(self) -> bool:
        return self.submitted_as == Submitter.WITHDRAWAL

    @property
    def approvals_need_a_reviewer(self) -> bool:
        """Say whether something has happened since the pause that a reviewer must see before any approval goes out."""
        return bool(self.thread.said_no) or self.has_agent_url_changed(self.thread.agent.url)

    def has_agent_url_changed(self, agent_url: str) -> bool:
        """Say whether the run that paused is known to have gone to another URL."""
        return self.run is not None and self.run.agent_url not in ("", agent_url)

    def save_new_version(self) -> None:
        """Every change to a batch or its votes ends with this, so that a submit of an older version is refused."""
        self.version += 1
        self.save()


class Item(calls.HasArguments, Record):
    """One thing to decide. What is asked never changes. The rest does only while the batch is open."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="items", db_index=False)
    position = models.PositiveIntegerField()
    tool_call = models.ForeignKey(ToolCall, models.CASCADE, null=True, related_name="items")
    call_number = models.PositiveIntegerField(null=True)
    interrupt_id = ExactJSONField()
    kind = models.CharField(max_length=16, choices=choices(items.Kind))
    message = ExactJSONField(default=str)
    metadata = ExactJSONField(default=dict)
    facts = ExactJSONField(null=True)
    response_schema = ExactJSONField(null=True)
    expires_at = models.DateTimeField(null=True)
    call_id = ExactJSONField(default=str, help_text="The agent's id for the call.")
    tool = StorableTextField(blank=True)
    argument_sources = ExactJSONField(default=dict)
    withheld_actions = ExactJSONField(default=list)
    editable = models.BooleanField(default=False)
    edit_schema = ExactJSONField(null=True)
    answer_format = ExactJSONField(default=dict)
    state_change = ExactJSONField(null=True)
    before = ExactJSONField(null=True, help_text="The current values that the call would replace.")
    search_text = StorableTextField(blank=True, help_text="Its message and facts, masked and case-folded.")
    # One-to-one, so that no approval can carry over twice.
    carried_from = models.OneToOneField("self", models.CASCADE, null=True, related_name="carried_to")
    decision = ExactJSONField(null=True, help_text="What the votes add up to. Frozen by the submit.")

    # What the agent's rules make of it. These stay empty for an agent that has none.
    rule = models.CharField(max_length=60, blank=True)
    ruling = ExactJSONField(null=True)
    rules_digest = models.CharField(max_length=71, blank=True, help_text="Of the rules that it last met.")
    is_restricted = models.BooleanField(default=False, help_text="Whether a rule lets only some people approve it.")
    required_approvals = models.PositiveSmallIntegerField(null=True)

    class Meta:
        ordering = ("position",)
        constraints = (models.UniqueConstraint(fields=["batch", "position"], name="item_position_in_batch"),)

    def __str__(self) -> str:
        return self.tool or "Question"

    @property
    def actions(self) -> list[str]:
        return items.allowed_actions(self.kind, self.withheld_actions)

    @property
    def decided(self) -> Decision | None:
        if self.decision is None:
            return None
        return Decision(**self.decision)

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class Vote(Record):
    item = models.ForeignKey(Item, models.CASCADE, related_name="votes", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="votes", help_text="None for a rule's.")
    in_person = models.BooleanField(default=False, help_text="Known to have been given in a signed-in browser.")
    as_requester = models.BooleanField(default=False, help_text="Given in the chat, under a `requester` rule.")
    on_behalf_of = models.CharField(max_length=end_users.LONGEST_NAME, blank=True)
    rule = models.CharField(max_length=60, blank=True)
    rule_digest = models.CharField(max_length=71, blank=True)
    action = models.CharField(max_length=16, choices=choices(Action))
    reason = ExactJSONField(default=str)
    edited_arguments = ExactJSONField(null=True)
    payload = ExactJSONField(null=True)
    carried = models.BooleanField(default=False, help_text="Given on an earlier item, and carried over by a reask.")
    counts = models.BooleanField(default=True, help_text="False once its voter has lost the right.")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("id",)
        constraints = (models.UniqueConstraint(fields=["item", "user"], name="one_vote_per_reviewer"),)
        indexes = (models.Index(fields=["rule", "at"], condition=models.Q(user=None), name="votes_by_rules"),)

    def __str__(self) -> str:
        return f"{self.voter}: {self.action}"

    @property
    def voter(self) -> str:
        if self.user:
            return end_users.shown_name(self.on_behalf_of, self.user.username)
        return voter_name(self.rule)

    @property
    def answer(self) -> Decision:
        return Decision(self.action, self.reason, self.edited_arguments, self.payload, [self.voter])


class Note(Record):
    """What a reviewer, or the person in the chat, tells the reviewers about a batch."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="notes")
    by = models.CharField(max_length=150)
    from_client = models.BooleanField(default=False)
    text = ExactJSONField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"Note by {self.by}"

    @property
    def author(self) -> str:
        if self.from_client:
            return end_users.shown_name(self.batch.thread.on_behalf_of, self.by)
        return self.by
