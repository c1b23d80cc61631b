import re
from collections.abc import Sized
from functools import cached_property
from typing import Any

import httpx2
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from approvals.core import answer_templates, values
from approvals.core.limits import LONGEST_LIST
from approvals.core.runs import Protocol

from .fields import ExactJSONField, Record, StorableTextField, choices

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\x20-\x7e\t]*")
_OWN_HEADERS = frozenset({"content-length", "content-type", "transfer-encoding", "connection", "accept", "upgrade"})
_LONGEST_TOOL_NAME = 200
_YEAR = 365 * 24 * 3600


def validate_length(entries: Sized, most: int = LONGEST_LIST) -> None:
    if len(entries) > most:
        raise ValidationError(f"Give at most {most:,} of these.", "max_length")


def validate_url(url: str) -> None:
    try:
        parts = httpx2.URL(url)
        usable = parts.scheme in ("http", "https") and parts.host and 0 < (parts.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable or re.search(r"\s", url):
        raise ValidationError("Give the agent's whole address, such as http://127.0.0.1:9000/.", "invalid")
    if parts.userinfo:
        raise ValidationError("The URL is shown to admins. Put credentials in a header, which is encrypted.", "invalid")


def validate_header_names(names: Any) -> None:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValidationError("Give a list of header names.", "invalid")
    validate_length(names)
    for position, name in enumerate(names, 1):
        if not _HEADER_NAME.fullmatch(name):  # It is not quoted, in case a secret was pasted in its place.
            raise ValidationError(
                f"The name of header {position} has a character that no header name may hold.", "invalid"
            )
        if name.lower() in _OWN_HEADERS:
            raise ValidationError(f"The console sets {name} itself.", "invalid")


def validate_headers(headers: Any) -> None:
    if not isinstance(headers, dict):
        raise ValidationError("Give an object of header names and values.", "invalid")
    validate_header_names(list(headers))
    for name, value in headers.items():
        if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value):
            raise ValidationError(f"The value of {name} must be one line of ASCII text.", "invalid")


def validate_pattern(pattern: str) -> None:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValidationError(f"Not a regular expression: {error}.", "invalid") from None
    if compiled.search(""):
        raise ValidationError("This matches any output, which would hide a call that ran after a rejection.", "invalid")


def validate_templates(value: Any) -> None:
    if problem := answer_templates.problem(value):
        raise ValidationError(problem, "invalid")


def validate_tool_names(names: Any) -> None:
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise ValidationError("Give a list of tool names.", "invalid")
    validate_length(names)


def dialect_choices() -> list[tuple[str, str]]:
    """The first migration names this function. `agents/registry.py` checks an agent's dialect."""
    return []


class RecoveryMode(models.TextChoices):
    MANUAL = "manual"
    AUTOMATIC = "automatic"


class ClientStop(models.TextChoices):
    NOTE = "note", "Tell the reviewers in a note"
    WITHDRAW = "withdraw", "Withdraw the request"


class Agent(Record):
    """An endpoint that an admin registered or, with no URL, a program that asks for itself."""

    slug = models.SlugField(unique=True, help_text="Its name in URLs and in the API.")
    name = models.CharField(max_length=100, blank=True, help_text="Shown in place of the slug.")
    description = models.TextField(blank=True, max_length=2000)
    url = models.CharField(
        "URL",
        max_length=2000,
        blank=True,
        validators=[validate_url],
        help_text="A program that asks for itself has none.",
    )
    protocol = models.CharField(max_length=16, choices=choices(Protocol), default=Protocol.AG_UI.value)
    sealed_headers = models.TextField(blank=True, editable=False)
    sealed_request_fields = models.TextField(blank=True, editable=False)
    sealed_auth = models.TextField(blank=True, editable=False)
    sealed_client_certificate = models.TextField(blank=True, editable=False)
    dialect = models.CharField(max_length=40, blank=True, help_text="Leave empty to recognise it from each run.")
    recovery = models.CharField(
        max_length=16,
        choices=RecoveryMode,
        default=RecoveryMode.AUTOMATIC,
        help_text="With automatic, the console takes resend_remaining and reask by itself.",
    )
    required_approvals = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
        help_text="How many people must approve the same arguments.",
    )
    allow_self_approval = models.BooleanField(default=True, help_text="Whether whoever asked may also approve.")
    reviewer_groups: "models.ManyToManyField[Group, ReviewerGroup]" = models.ManyToManyField(
        Group, through="ReviewerGroup", blank=True, help_text="Leave empty to allow every reviewer."
    )
    requester_groups: "models.ManyToManyField[Group, RequesterGroup]" = models.ManyToManyField(
        Group,
        through="RequesterGroup",
        related_name="+",
        blank=True,
        help_text="Who may start its threads, besides its reviewers and admins. Leave empty to allow every requester.",
    )
    hold_seconds = models.PositiveIntegerField(
        default=600, validators=[MaxValueValidator(_YEAR)], help_text="How long the gateway holds a client at a pause."
    )
    on_client_stop = models.CharField(
        "when the person in the chat says no",
        max_length=16,
        choices=ClientStop,
        default=ClientStop.WITHDRAW,
        help_text="They say no by cancelling, or by writing again before the agent has finished.",
    )
    deadline_seconds = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(_YEAR)],
        help_text="Items that wait longer than this expire, which cancels them.",
    )
    remind_seconds = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(_YEAR)],
        help_text="Receivers of batch.overdue are told once of a batch that waits longer than this.",
    )
    permit_seconds = models.PositiveIntegerField(
        default=3600,
        validators=[MinValueValidator(1), MaxValueValidator(_YEAR)],
        help_text="How long a program has to start an approved call, and then to say how it ended.",
    )
    refusal_pattern = models.CharField(
        max_length=500,
        blank=True,
        validators=[validate_pattern],
        help_text="A regular expression that finds the agent's own wording for a refused call.",
    )
    answer_templates = ExactJSONField(
        null=True, blank=True, validators=[validate_templates], help_text="The JSON to send for approve and for reject."
    )
    forward_headers = ExactJSONField(
        default=list,
        blank=True,
        validators=[validate_header_names],
        help_text="Client headers that the gateway passes on.",
    )
    client_tools = ExactJSONField(
        null=True,
        blank=True,
        validators=[validate_tool_names],
        help_text="The only tools that a gateway client may declare. With null, any that is not the agent's own.",
    )
    rules = ExactJSONField(default=list, blank=True, help_text="In order. The first that matches an item settles it.")
    tools = ExactJSONField(default=dict, blank=True, help_text="By a tool's name: how its cards read.")
    outdated_below = models.UUIDField(
        null=True, editable=False, help_text="Its threads with lower ids have yet to meet a change of its tools."
    )
    former_slugs = ExactJSONField(
        default=list, blank=True, editable=False, help_text="Each with the time until which it held."
    )
    former_rule_names = ExactJSONField(
        default=dict, blank=True, editable=False, help_text="By a rule's name: its former names, and until when."
    )
    last_dialect = models.CharField(max_length=40, blank=True, editable=False)
    guarded_tools = ExactJSONField(default=list, editable=False, help_text="Those that its latest reply named.")
    last_error = StorableTextField(blank=True, editable=False)
    last_error_at = models.DateTimeField(null=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name or self.slug

    @property
    def asks_for_itself(self) -> bool:
        """Say whether its threads are requests. This never changes."""
        return not self.url

    @cached_property
    def group_ids(self) -> frozenset[int]:
        """Give its reviewer groups, read once for each instance. With none, every reviewer reviews it."""
        return frozenset(link.group_id for link in self.scope.all())

    @cached_property
    def rules_text(self) -> str:
        """Like `rules_digest`, this is worked out once for each instance."""
        return values.dumps(self.rules)

    @cached_property
    def rules_digest(self) -> str:
        if self.rules:
            return values.digest(self.rules)
        return ""

    @property
    def dialect_name(self) -> str:
        """Give its protocol's own dialect, or the one that an admin set, or the one recognised at its latest pause."""
        if self.protocol == Protocol.RESPONSES:
            return Protocol.RESPONSES
        return self.dialect or self.last_dialect


class ReviewerGroup(Record):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="scope")
    # Deleting an agent's last group would open it to every reviewer.
    group = models.ForeignKey(Group, models.PROTECT, related_name="+")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent", "group"], name="group_once_per_agent"),)

    def __str__(self) -> str:
        return f"{self.group} reviews {self.agent}"


class RequesterGroup(Record):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="requester_scope")
    # Deleting an agent's last group would open it to every requester.
    group = models.ForeignKey(Group, models.PROTECT, related_name="+")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent", "group"], name="requester_group_once_per_agent"),)

    def __str__(self) -> str:
        return f"{self.group} uses {self.agent}"


class RuleLock(models.Model):
    """Locked while a decision rests on other threads. The agent's row will not do: its editor may wait for one."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="+")

    def __str__(self) -> str:
        return f"Lock of {self.pk}"


class GatedTool(Record):
    """A tool that the agent has asked about, in any thread. It can never be a client's."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="gated_tools", db_index=False)
    name = models.CharField(max_length=_LONGEST_TOOL_NAME)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent", "name"], name="gated_tool_once_per_agent"),)

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def stored_name(name: str) -> str:
        """Cut the name to what an index can hold. Longer names that begin alike are all taken for gated."""
        return values.storable(name)[:_LONGEST_TOOL_NAME]


class CalledTool(Record):
    """A tool that the agent has called, in any thread. It lets History list them all without reading every call."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="called_tools", db_index=False)
    name = models.CharField(max_length=_LONGEST_TOOL_NAME)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["agent", "name"], name="called_tool_once_per_agent"),)

    def __str__(self) -> str:
        return self.name
