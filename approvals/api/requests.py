"""Requests, which a program makes for itself."""

from typing import Any, cast

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.db.models import QuerySet
from django.urls import reverse
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import access
from approvals.access import Actor
from approvals.core.calls import CallStatus
from approvals.core.values import Json
from approvals.core.votes import Action
from approvals.direct import asking
from approvals.models import Batch, Thread, ThreadStatus, ToolCall
from approvals.presenting.presenter import Presenter

from .base import IDEMPOTENCY_KEY, View
from .request_serializers import RequestBody, Strict
from .waiting import Wait

_LONGEST_WAIT_SECONDS = 60
_WAITING = "waiting"
_DECIDED = "decided"


class RequestedCallSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    tool = serializers.CharField()
    status = serializers.ChoiceField([each.value for each in CallStatus])
    decision = serializers.ChoiceField([each.value for each in Action if each != Action.RESPOND], allow_null=True)
    reason = serializers.CharField(allow_blank=True)


class RequestSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(help_text="It is its thread's id too.")
    agent = serializers.CharField()
    job = serializers.CharField(allow_null=True)
    status = serializers.ChoiceField([_WAITING, _DECIDED])
    url = serializers.CharField(help_text="Its page, for reviewers.")
    batch = serializers.UUIDField()
    calls = RequestedCallSerializer(many=True)

    def to_representation(self, thread: Thread) -> Json:
        """The calls are read after the thread, so a request that says `decided` always has its decisions."""
        rows = ToolCall.objects.filter(thread=thread).order_by("number")
        calls = [
            {"id": pk, "tool": tool, "status": status, "decision": decision or None, "reason": reason}
            for pk, tool, status, decision, reason in rows.values_list("pk", "name", "status", "decision", "reason")
        ]
        if any(call["reason"] for call in calls):
            masks = Presenter().masks(thread.pk)
            calls = [{**call, "reason": masks.said(call["reason"])} for call in calls]
        return {
            "id": thread.pk,
            "agent": thread.agent.slug,
            "job": thread.request.job or None,
            "status": _WAITING if thread.status == ThreadStatus.WAITING else _DECIDED,
            "url": self.context["console_url"] + reverse("web:thread", kwargs={"pk": thread.pk}),
            "batch": thread.current_batch_id or Batch.objects.values_list("pk", flat=True).get(thread=thread),
            "calls": calls,
        }


class WaitQuery(Strict):
    wait = serializers.FloatField(min_value=0, default=0)


class RequestFilter(filters.FilterSet):
    agent = filters.CharFilter("agent__slug")
    job = filters.CharFilter("request__job")
    key = filters.CharFilter(method="by_key", help_text="The `Idempotency-Key` under which you made it.")

    def by_key(self, threads: QuerySet[Thread], name: str, key: str) -> QuerySet[Thread]:
        return threads.filter(asking.with_key(Actor(self.request.user), key))


class RequestView(mixins.ListModelMixin, View):
    queryset = Thread.objects.filter(request__isnull=False).select_related("agent", "request")
    serializer_class = RequestSerializer
    filterset_class = RequestFilter
    thread_path = ""

    def get_serializer_context(self) -> dict[str, Any]:
        console_url = settings.PUBLIC_URL or self.request.build_absolute_uri("/").rstrip("/")
        return {**super().get_serializer_context(), "console_url": console_url}

    @extend_schema(request=RequestBody, responses={201: RequestSerializer}, parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Ask for a decision on some calls. A repeat of the key gets that same request, as it is now."""
        access.require_asker(self.actor)
        body = self.body(RequestBody)
        key = request.headers.get("Idempotency-Key", "")
        thread = asking.ask(actor=self.actor, agent=body.pop("agent"), wish=asking.Wish(**body), key=key)
        return Response(self.get_serializer(thread).data, 201)

    @extend_schema(parameters=[OpenApiParameter("wait", float, description="Wait this many seconds, up to 60.")])
    def retrieve(self, request: Request, pk: str) -> Response:
        """The request, as soon as it is decided or the wait is over."""
        query = WaitQuery(data={"wait": request.query_params.get("wait") or 0})
        query.is_valid(raise_exception=True)
        seconds = min(query.validated_data["wait"], _LONGEST_WAIT_SECONDS)
        thread = self.get_object()
        shown = self.get_serializer(thread).data
        if seconds > 0 and shown["status"] == _WAITING:
            scope = cast(ASGIRequest, request).scope
            authorization = request.headers.get("Authorization", "")
            wait = Wait(thread.pk, thread.version, thread.sequence, seconds, self.actor, authorization)
            wait.take_a_place(scope["held"])
            scope.get("waits", []).append(wait)  # The `WaitingRoom` holds the answer back.
        return Response(shown, headers={"Cache-Control": "no-store"})
