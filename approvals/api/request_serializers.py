"""The bodies that requests may have."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from rest_framework import serializers

from approvals import access
from approvals.core.calls import CallStatus, receipt_of
from approvals.core.limits import LONGEST_LIST
from approvals.core.values import Json, as_json_text, storable
from approvals.core.votes import Action, Decision
from approvals.direct.asking import Proposal
from approvals.models import Agent


class Strict(serializers.Serializer[Any]):
    """Refuses unknown fields: a misspelt `edited_arguments` must not approve the original ones."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [name for name in data if name not in self.fields]):
            known = ", ".join(name for name, field in self.fields.items() if not field.read_only)
            detail = [f"Unknown field. The fields are: {known}."]
            raise serializers.ValidationError({storable(name)[:100]: detail for name in unknown[:20]}, "unknown_field")
        if isinstance(data, Mapping):
            self._refuse_long_lists(data)
        return super().to_internal_value(data)

    def _refuse_long_lists(self, data: Mapping[str, Any]) -> None:
        """This comes first, because the fields would check every entry before they count them."""
        for name, value in data.items():
            field = self.fields[name]
            if isinstance(field, serializers.ListField | serializers.ListSerializer) and isinstance(value, list):
                most = field.max_length or LONGEST_LIST  # type: ignore[union-attr]
            elif isinstance(field, serializers.DictField) and isinstance(value, dict):
                most = LONGEST_LIST
            else:
                continue
            if len(value) > most:
                raise serializers.ValidationError({name: [f"Give at most {most:,} of these."]}, "max_length")


class MessageBody(Strict):
    message = serializers.CharField(trim_whitespace=False)


class ForAnAgent(Strict):
    agent = serializers.SlugField()
    on_behalf_of = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="The application's end user."
    )

    def validate_agent(self, slug: str) -> Agent:
        if agent := access.visible_agents(self.context["actor"]).filter(slug=slug).first():
            return agent
        raise serializers.ValidationError(f"No agent has the slug {slug!r}.", "does_not_exist")


class ThreadBody(ForAnAgent, MessageBody):
    pass


class ObjectField(serializers.JSONField):
    """A tool may have any number of arguments, so they are one value and no list with a limit."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Give an object.", "not_a_dict")
        return data


class ProposalBody(Strict):
    tool = serializers.CharField(max_length=200)
    arguments = ObjectField()
    editable = serializers.BooleanField(default=True)
    before = ObjectField(required=False, allow_null=True, help_text="The current values that it would replace.")


class RequestBody(ForAnAgent):
    calls = serializers.ListSerializer[Json](
        child=ProposalBody(), allow_empty=False, max_length=settings.LIMITS.batch_items
    )
    message = serializers.CharField(required=False, allow_blank=True, allow_null=True, max_length=10_000)
    job = serializers.CharField(required=False, allow_blank=True, allow_null=True, max_length=200)
    deadline_seconds = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=365 * 24 * 3600)

    def validate(self, body: Json) -> Json:
        given = {name: value for name, value in body.items() if value is not None}
        return given | {"calls": [Proposal(**call) for call in body["calls"]]}


class AttemptBody(Strict):
    attempt = serializers.CharField(max_length=200, help_text="Random. A repeat of it gets the same permit.")


class ReceiptBody(Strict):
    status = serializers.ChoiceField([CallStatus.EXECUTED.value, CallStatus.FAILED.value])
    result = serializers.JSONField(required=False, allow_null=True)
    cut = serializers.BooleanField(
        required=False, help_text="Whether `result` is only the start. By default, if it has 100,000 characters."
    )


def receipt_from(data: Json) -> Json:
    return receipt_of(data["status"], as_json_text(data.get("result")), cut=data.get("cut"))


class VoteBody(Strict):
    action = serializers.ChoiceField([action.value for action in Action if action != Action.EXPIRE])
    reason = serializers.CharField(required=False, allow_blank=True, allow_null=True)
    edited_arguments = serializers.JSONField(required=False, allow_null=True, help_text="A full replacement.")
    payload = serializers.JSONField(required=False, allow_null=True, help_text="The answer to a question.")


def vote_from(data: Json) -> Decision:
    return Decision(data["action"], data.get("reason") or "", data.get("edited_arguments"), data.get("payload"))


class ItemVoteBody(VoteBody):
    item = serializers.CharField()


class VersionBody(Strict):
    version = serializers.IntegerField(required=False, allow_null=True, help_text="The batch's, as you last read it.")


class SubmitBody(VersionBody):
    decisions = serializers.ListSerializer[Json](
        child=ItemVoteBody(), required=False, max_length=settings.LIMITS.batch_items
    )

    def validate_decisions(self, decisions: list[Json]) -> list[tuple[str, Decision]]:
        return [(each["item"], vote_from(each)) for each in decisions]


class RulesBody(Strict):
    rules = serializers.JSONField()


class AbandonBody(Strict):
    note = serializers.CharField(required=False, allow_blank=True)


class ConfirmBody(Strict):
    ran = serializers.BooleanField()
    note = serializers.CharField(help_text="What you checked.")


class AssigneeBody(Strict):
    user = serializers.CharField(help_text="The name of one of the agent's reviewers.")


class NoteBody(Strict):
    text = serializers.CharField()
