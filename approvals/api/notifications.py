"""Receivers, and what was sent to them."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.common.signals import Milestone
from approvals.core.values import as_dict
from approvals.models import Agent, Notification, NotificationStatus, Receiver, ReceiverKind, SlackConnection
from approvals.notifications import receivers

from .administration import AdminView
from .base import IDEMPOTENCY_KEY
from .request_serializers import Strict
from .serializers import Resource


class AgentSlugs(serializers.ListField):
    child = serializers.SlugField()

    def to_internal_value(self, data: Any) -> list[Agent]:
        slugs = super().to_internal_value(data)
        found = Agent.objects.in_bulk(slugs, field_name="slug")
        if unknown := set(slugs) - found.keys():
            raise serializers.ValidationError(f"No agent has the slug {min(unknown)!r}.", "does_not_exist")
        return list(found.values())

    def to_representation(self, data: Any) -> list[str]:
        return sorted(agent.slug for agent in data.all())


class ReceiverSerializer(Strict, Resource):
    url = serializers.CharField(
        write_only=True, required=False, max_length=2000, help_text="Encrypted, and never shown again. Slack has none."
    )
    rules = serializers.ListField(child=serializers.CharField(), required=False, help_text="Empty for every batch.")
    connected = serializers.SerializerMethodField(help_text="For Slack: whether its clicks reach the console.")
    events = serializers.ListField(
        child=serializers.ChoiceField([event.value for event in Milestone]),
        required=False,
        help_text="Empty for batch.opened, batch.settled and attention.needed.",
    )
    agents = AgentSlugs(required=False, help_text="Empty for every agent.")

    class Meta:
        model = Receiver
        fields: tuple[str, ...] = (
            *("id", "name", "kind", "url", "channel", "destination", "events", "agents", "rules", "enabled"),
            *("failing_since", "last_error", "last_delivered_at", "connected", "created_at"),
        )

    def get_connected(self, receiver: Receiver) -> bool | None:
        if receiver.kind == ReceiverKind.SLACK:
            return SlackConnection.current().is_up
        return None


class ReceiverWithSecretSerializer(ReceiverSerializer):
    secret = serializers.CharField(read_only=True, allow_null=True, help_text="A webhook's. Shown only in this answer.")

    class Meta(ReceiverSerializer.Meta):
        fields = (*ReceiverSerializer.Meta.fields, "secret")


class NotificationSerializer(Resource):
    class Meta:
        model = Notification
        fields = (
            "id",
            "receiver",
            "event",
            "thread",
            "data",
            "status",
            "attempts",
            "error",
            "created_at",
            "finished_at",
        )


def _with_secret(receiver: Receiver, secret: str | None) -> Any:
    return {**ReceiverSerializer(receiver).data, "secret": secret}


class ReceiverView(AdminView):
    queryset = Receiver.objects.prefetch_related("agents")
    serializer_class = ReceiverSerializer

    @extend_schema(responses={201: ReceiverWithSecretSerializer}, parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Add a webhook, an Apprise URL that reaches people, or a Slack channel."""
        receivers.load_apprise_for(as_dict(request.data).get("url"))
        return self.once_with_secret(
            201, lambda: _with_secret(*receivers.save_receiver(actor=self.actor, **self.body(ReceiverSerializer)))
        )

    def partial_update(self, request: Request, pk: str) -> Response:
        receiver = self.get_object()
        receivers.load_apprise_for(as_dict(request.data).get("url"))
        receivers.save_receiver(actor=self.actor, receiver=receiver, **self.body(ReceiverSerializer, receiver))
        return self.retrieve(request)

    def destroy(self, request: Request, pk: str) -> Response:
        receivers.delete_receiver(actor=self.actor, receiver=self.get_object())
        return Response(status=204)

    @extend_schema(request=None, responses=ReceiverWithSecretSerializer, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"], url_path="replace-secret")
    def replace_secret(self, request: Request, pk: str) -> Response:
        """Sign with a new secret from now on."""
        receiver = self.get_object()
        return self.once_with_secret(
            200, lambda: _with_secret(receiver, receivers.replace_secret(actor=self.actor, receiver=receiver))
        )

    @extend_schema(request=None, responses={202: NotificationSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Send a test notification, with one attempt."""
        receiver = self.get_object()
        return self.once(
            202, lambda: NotificationSerializer(receivers.send_test(actor=self.actor, receiver=receiver)).data
        )

    @extend_schema(
        request=None,
        responses={202: inline_serializer("Retried", {"notifications": serializers.IntegerField()})},
        parameters=[IDEMPOTENCY_KEY],
    )
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """Try at once whatever has not reached this receiver, even if it was given up."""
        receiver = self.get_object()
        return self.once(202, lambda: {"notifications": receivers.retry(actor=self.actor, receiver=receiver)})


class NotificationFilter(filters.FilterSet):
    receiver = filters.UUIDFilter("receiver")
    thread = filters.UUIDFilter("thread")
    status = filters.ChoiceFilter(choices=NotificationStatus.choices)


class NotificationView(AdminView):
    """The last 30 days' notifications, and how their delivery went."""

    queryset = Notification.objects.all()
    serializer_class = NotificationSerializer
    filterset_class = NotificationFilter
