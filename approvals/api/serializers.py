"""The resources, as REST and the websockets show them. A field that names another resource holds its id."""

from functools import cached_property
from typing import Any, cast

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from approvals import access
from approvals.access import Actor
from approvals.agents import registry
from approvals.agui.protocol import dialects
from approvals.agui.protocol.resume.stalls import Recovery
from approvals.agui.runs import recoveries
from approvals.core.calls import Witness
from approvals.core.runs import Protocol
from approvals.core.values import Json
from approvals.core.votes import Action
from approvals.models import Agent, Batch, Event, Finding, Item, Message, Note, Run, Thread, ToolCall, Vote
from approvals.models.fields import ExactJSONField
from approvals.presenting.presenter import Presenter, thread_id_of, written_title
from approvals.review import earlier_calls, revealing

from .request_serializers import Strict


class Resource(serializers.ModelSerializer[Any]):
    serializer_field_mapping = {  # noqa: RUF012
        **serializers.ModelSerializer.serializer_field_mapping,
        ExactJSONField: serializers.JSONField,
    }

    @property
    def reader(self) -> Actor:
        """Who reads it. A resource that differs by reader needs the `actor` in its context."""
        actor: Actor = self.context["actor"]
        return actor

    @property
    def presenter(self) -> Presenter:
        """The whole answer shares one, which reads the masks of a whole page at once."""
        if "presenter" not in self.context:
            presenter = cast(Json, self.context)["presenter"] = Presenter()
            presenter.load(map(thread_id_of, self.rows_of_the_answer))
        return cast(Presenter, self.context["presenter"])

    @property
    def rows_of_the_answer(self) -> list[Any]:
        if isinstance(self.root, serializers.ListSerializer):
            return list(self.root.instance or ())
        return [self.root.instance]

    def to_representation(self, instance: Any) -> Json:
        return super().to_representation(self.presenter.shown(instance))

    def build_relational_field(self, field_name: str, relation_info: Any) -> Any:
        options = {"source": f"{field_name}_id", "read_only": True, "allow_null": relation_info.model_field.null}
        return serializers.UUIDField, options

    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        field_class, options = super().build_standard_field(field_name, model_field)
        options.pop("model_field", None)
        return field_class, options


class AgentSummarySerializer(Resource):
    """What those who are not admins see of an agent."""

    id = serializers.CharField(source="slug", read_only=True)

    class Meta:
        model = Agent
        fields: tuple[str, ...] = ("id", "slug", "name", "description")


class GroupNames(serializers.ListField):
    child = serializers.CharField(max_length=150)

    def to_representation(self, data: Any) -> list[str]:
        return sorted(group.name for group in data.all())


class AgentSerializer(Strict, AgentSummarySerializer):
    url = serializers.CharField(max_length=2000, required=False, allow_blank=True, allow_null=True)
    headers = serializers.DictField(child=serializers.CharField(allow_blank=True), write_only=True, required=False)
    has_headers = serializers.BooleanField(source="sealed_headers", read_only=True)
    auth = serializers.DictField(
        child=serializers.CharField(allow_blank=True, allow_null=True), write_only=True, required=False, allow_null=True
    )
    has_auth = serializers.BooleanField(source="sealed_auth", read_only=True)
    client_certificate = serializers.CharField(write_only=True, required=False, allow_blank=True, allow_null=True)
    has_client_certificate = serializers.BooleanField(source="sealed_client_certificate", read_only=True)
    protocol = serializers.ChoiceField(
        [each.value for each in Protocol],
        required=False,
        allow_null=True,
        help_text="For a new agent, a path that ends in `/responses` chooses by default.",
    )
    request_fields = serializers.JSONField(write_only=True, required=False, allow_null=True)
    has_request_fields = serializers.BooleanField(source="sealed_request_fields", read_only=True)
    reviewer_groups = GroupNames(required=False)
    requester_groups = GroupNames(required=False)
    dialect = serializers.ChoiceField(list(registry.AG_UI_DIALECTS), required=False, allow_blank=True, allow_null=True)
    forward_headers = serializers.ListField(child=serializers.CharField(), required=False)
    client_tools = serializers.ListField(child=serializers.CharField(), required=False, allow_null=True)
    answer_templates = serializers.JSONField(required=False, allow_null=True)
    rules = serializers.JSONField(required=False, help_text="An ordered list, which replaces the one before.")
    tools = serializers.JSONField(required=False, help_text="A description for each tool. It replaces the one before.")
    guarded_tools = serializers.ListField(child=serializers.CharField(), read_only=True)
    known_limits = serializers.SerializerMethodField()

    class Meta:
        model = Agent
        fields = (
            *("id", *registry.SETTINGS, "headers", "has_headers", "reviewer_groups", "requester_groups", "rules"),
            *("auth", "has_auth", "client_certificate", "has_client_certificate"),
            *("request_fields", "has_request_fields", "tools"),
            *("last_dialect", "known_limits", "guarded_tools", "last_error", "last_error_at", "created_at"),
        )

    def validate_url(self, url: str | None) -> str:
        return url or ""

    def validate_dialect(self, dialect: str | None) -> str:
        return dialect or ""

    def validate_auth(self, auth: Json | None) -> Json:
        return auth or {}

    def validate_request_fields(self, fields: Any) -> Any:
        if fields is None:
            return {}
        return fields

    def validate_client_certificate(self, pem: str | None) -> str:
        return pem or ""

    def get_known_limits(self, agent: Agent) -> list[str]:
        if agent.dialect_name:
            return list(dialects.named(agent.dialect_name).limits)
        return []


class ThreadSerializer(Resource):
    agent = serializers.CharField(source="agent.slug", read_only=True)
    requester = serializers.CharField(source="requester.username", read_only=True)
    on_behalf_of = serializers.SerializerMethodField()

    class Meta:
        model = Thread
        fields = (
            *("id", "agent", "external_id", "requester", "on_behalf_of", "title", "status", "needs_attention"),
            *("current_batch", "undecided", "version", "created_at", "updated_at", "erased_at"),
        )

    def get_on_behalf_of(self, thread: Thread) -> str | None:
        return thread.on_behalf_of or None


class MessageSerializer(Resource):
    content = serializers.JSONField(source="body.content", default=None, allow_null=True)

    class Meta:
        model = Message
        fields = ("id", "position", "role", "origin", "author", "content", "calls", "created_at")


class VoteSerializer(Resource):
    by = serializers.CharField(source="voter")
    reason = serializers.CharField(allow_blank=True)

    class Meta:
        model = Vote
        fields = ("action", "reason", "edited_arguments", "payload", "by", "at", "counts", "carried")


class DecisionSerializer(serializers.Serializer[Any]):
    action = serializers.ChoiceField([action.value for action in Action])
    reason = serializers.CharField(allow_blank=True)
    edited_arguments = serializers.JSONField(allow_null=True)
    payload = serializers.JSONField(allow_null=True)
    by = serializers.ListField(child=serializers.CharField())


class EarlierCallSerializer(Resource):
    tool_call = serializers.UUIDField(source="pk")
    reason = serializers.CharField(allow_blank=True)

    class Meta:
        model = ToolCall
        fields = ("tool_call", "thread", "status", "reason")


class ItemSerializer(Resource):
    title = serializers.SerializerMethodField(help_text="The one that an admin wrote, or else the tool's name.")
    earlier_calls = serializers.SerializerMethodField()
    needs_reveal = serializers.SerializerMethodField(help_text="Whether a mask covers a part of another argument.")
    message = serializers.CharField(allow_blank=True)
    tool = serializers.SerializerMethodField()
    arguments = serializers.JSONField(allow_null=True)
    actions = serializers.ListField(child=serializers.CharField())
    votes = VoteSerializer(many=True)
    decision = DecisionSerializer(allow_null=True)
    rule = serializers.SerializerMethodField()
    required_approvals = serializers.SerializerMethodField()

    class Meta:
        model = Item
        fields = (
            *("id", "batch", "kind", "message", "metadata", "facts", "tool", "tool_call", "arguments"),
            *("argument_sources", "before", "state_change", "actions", "editable", "edit_schema", "response_schema"),
            *("expires_at", "carried_from", "rule", "required_approvals", "votes", "decision"),
            *("title", "earlier_calls", "needs_reveal"),
        )

    def to_representation(self, instance: Any) -> Json:
        self._true_item: Item = instance  # The methods below are given the masked one.
        return super().to_representation(instance)

    def get_title(self, item: Item) -> str:
        return written_title(self.presenter.masks(item.batch.thread_id), item) or str(item)

    @extend_schema_field(EarlierCallSerializer(many=True))
    def get_earlier_calls(self, item: Item) -> list[Json]:
        return [self._earlier_call.to_representation(call) for call in self._earlier_calls.get(item, ())]

    @cached_property
    def _earlier_call(self) -> EarlierCallSerializer:
        return EarlierCallSerializer(context=self.context)

    @cached_property
    def _earlier_calls(self) -> dict[Item, list[ToolCall]]:
        """Find them for every item of the answer at once. Requesters get none."""
        items = self.rows_of_the_answer
        if isinstance(items[0], Batch):
            items = [item for batch in items for item in batch.items.all()]
        found = earlier_calls.of([item for item in items if self.reader.reads_as_reviewer(item.batch.thread_id)])
        self.presenter.load(call.thread_id for calls in found.values() for call in calls)
        return found

    def get_needs_reveal(self, item: Item) -> bool:
        masks = self.presenter.masks(item.batch.thread_id)
        return revealing.hidden_since(masks, self._true_item, self._true_item.votes.all()) is not None

    def get_tool(self, item: Item) -> str | None:
        return item.tool or None

    def get_rule(self, item: Item) -> str | None:
        return item.rule or None

    def get_required_approvals(self, item: Item) -> int:
        return item.required_approvals or item.batch.thread.agent.required_approvals


class OfferSerializer(serializers.Serializer[Any]):
    action = serializers.ChoiceField([action.value for action in Recovery])
    description = serializers.CharField()


class PlanSerializer(OfferSerializer):
    request = serializers.JSONField(
        allow_null=True,
        help_text="The RunAgentInput. It will get a new runId. It is null unless you may read raw events.",
    )
    message = serializers.CharField(allow_null=True, help_text="The follow-up message, if there is one.")


class NoteSerializer(Resource):
    by = serializers.CharField(source="author")
    text = serializers.CharField()

    class Meta:
        model = Note
        fields = ("by", "at", "text", "from_client")


class BatchSerializer(Resource):
    assignee = serializers.CharField(source="assignee.username", allow_null=True, default=None)
    notes = serializers.SerializerMethodField()
    withdrawn = serializers.BooleanField(source="is_withdrawn")
    items = ItemSerializer(many=True)
    recovery = serializers.SerializerMethodField()

    class Meta:
        model = Batch
        fields = (
            *("id", "thread", "run", "status", "version", "dialect", "items", "stall", "recovery"),
            *("created_at", "submitted_by", "submitted_at", "withdrawn", "assignee", "notes"),
        )

    @extend_schema_field(NoteSerializer(many=True))
    def get_notes(self, batch: Batch) -> Any:
        notes = batch.notes.all()
        if notes and self.reader.rights.reads(batch.thread.agent):
            return NoteSerializer(notes, many=True, context=self.context).data
        return []

    @extend_schema_field(OfferSerializer(allow_null=True))
    def get_recovery(self, batch: Batch) -> Json | None:
        if offer := recoveries.offer(batch):
            return dict(OfferSerializer(offer).data)
        return None


class ToolCallSerializer(Resource):
    call_id = serializers.CharField(allow_blank=True)
    arguments = serializers.JSONField(allow_null=True)
    proposed_arguments = serializers.JSONField(allow_null=True)
    result = serializers.SerializerMethodField(help_text="A requester gets only what the agent reported.")
    result_cut = serializers.SerializerMethodField(
        help_text="Whether `result` is only the start of what the tool gave."
    )
    confirmed_by = serializers.ChoiceField([each.value for each in Witness], allow_null=True)

    class Meta:
        model = ToolCall
        fields = (
            *("id", "thread", "number", "call_id", "name", "arguments", "proposed_arguments", "status", "result"),
            *("result_cut", "confirmed_by", "decision", "earlier", "retry_of", "evidence", "created_at"),
        )

    @extend_schema_field(serializers.JSONField(allow_null=True))
    def get_result(self, call: ToolCall) -> Any:
        return call.result_for(a_reviewer=self.reader.reads_as_reviewer(call.thread_id))

    def get_result_cut(self, call: ToolCall) -> bool:
        return call.result_cut and self.reader.reads_as_reviewer(call.thread_id)


class RevealedVoteSerializer(serializers.Serializer[Any]):
    by = serializers.CharField(source="voter")
    edited_arguments = serializers.JSONField(allow_null=True)
    payload = serializers.JSONField(allow_null=True)


class RevealedCallSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    arguments = serializers.JSONField(allow_null=True)


class RevealedSerializer(serializers.Serializer[Any]):
    """Nothing in it is masked."""

    arguments = serializers.JSONField(allow_null=True)
    argument_sources = serializers.JSONField()
    result = serializers.JSONField(allow_null=True)
    before = serializers.JSONField(allow_null=True)
    facts = serializers.JSONField(allow_null=True)
    message = serializers.CharField(allow_blank=True)
    votes = RevealedVoteSerializer(many=True)
    open_calls = RevealedCallSerializer(many=True, help_text="Those that an item stands for, if it names no call.")


class CallPermitSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    arguments = serializers.JSONField(help_text="Run the call with exactly these. A reviewer may have edited them.")


class CallReceiptSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    status = serializers.CharField()


class FindingSerializer(Resource):
    events = serializers.ListField(source="sequences", child=serializers.IntegerField(), help_text="Sequence numbers.")
    message = serializers.SerializerMethodField()

    class Meta:
        model = Finding
        fields = (
            *("id", "thread", "run", "batch", "call_number", "code", "level", "message", "events", "times"),
            *("created_at", "resolved_at", "resolved_by", "resolution"),
        )

    def get_message(self, finding: Finding) -> str:
        return finding.message_for(a_reviewer=self.reader.reads_as_reviewer(finding.thread_id))


class RunSerializer(Resource):
    class Meta:
        model = Run
        fields: tuple[str, ...] = (
            *("id", "thread", "number", "kind", "batch", "status", "error", "attempts", "stopped_by"),
            *("queued_because", "created_at", "sent_at", "finished_at"),
        )


class RunDetailSerializer(RunSerializer):
    request = serializers.SerializerMethodField()

    class Meta(RunSerializer.Meta):
        fields = (*RunSerializer.Meta.fields, "request")

    @extend_schema_field(serializers.JSONField(allow_null=True))
    def get_request(self, run: Run) -> Any:
        request = run.request
        if access.may_read_raw(self.reader, run.thread):
            return request
        return None


class EventSerializer(Resource):
    data = serializers.CharField()  # type: ignore[assignment]

    class Meta:
        model = Event
        fields = ("sequence", "run", "at", "data")


class TriedItemSerializer(serializers.Serializer[Any]):
    item = serializers.UUIDField(source="item.pk")
    thread = serializers.UUIDField(source="item.batch.thread_id")
    tool = serializers.CharField(source="item.tool")
    rule = serializers.CharField()
    then = serializers.CharField()
    detail = serializers.CharField(help_text="What people did instead, or why the condition could not be evaluated.")


class TrialSerializer(serializers.Serializer[Any]):
    items = serializers.IntegerField()
    approve = serializers.IntegerField()
    reject = serializers.IntegerField()
    requester = serializers.IntegerField()
    review = serializers.IntegerField()
    sampled = serializers.BooleanField(help_text="True if the agent has older items that were not tried.")
    errors = TriedItemSerializer(many=True)  # type: ignore[assignment]
    disagreements = TriedItemSerializer(many=True)
