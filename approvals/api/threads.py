"""Threads, and what happened in them."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import access
from approvals.agui.runs import stopping, turns
from approvals.calls import confirmations, findings
from approvals.common.errors import NotFound
from approvals.direct import ending, permits
from approvals.maintenance import erasing
from approvals.models import Finding, Run, Thread, ToolCall
from approvals.review import giving_up, revealing, saying_no

from . import filters, serializers
from .base import IDEMPOTENCY_KEY, ReadView
from .paging import InSequence
from .request_serializers import (
    AbandonBody,
    AttemptBody,
    ConfirmBody,
    MessageBody,
    ReceiptBody,
    ThreadBody,
    receipt_from,
)
from .serializers import EventSerializer, FindingSerializer, MessageSerializer, ThreadSerializer


class ThreadView(ReadView):
    queryset = Thread.objects.select_related("agent", "requester")
    serializer_class = ThreadSerializer
    filterset_class = filters.ThreadFilter
    thread_path = ""

    @extend_schema(request=ThreadBody, responses={201: ThreadSerializer}, parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Start a thread with a message."""
        access.require_asker(self.actor)
        return self.once(
            201, lambda: ThreadSerializer(turns.start_thread(actor=self.actor, **self.body(ThreadBody))).data
        )

    @extend_schema(responses=MessageSerializer(many=True), filters=False)
    @action(detail=True)
    def messages(self, request: Request, pk: str) -> Response:
        """The conversation. Results are on the tool calls."""
        return self.page(self.get_object().messages.all(), MessageSerializer)

    @extend_schema(request=MessageBody, responses={202: ThreadSerializer}, parameters=[IDEMPOTENCY_KEY])
    @messages.mapping.post
    def send_message(self, request: Request, pk: str) -> Response:
        """Send another message to an idle thread. Any other thread refuses it, and takes it as a no."""
        sending = {"actor": self.actor, "thread": self.get_object(), **self.body(MessageBody)}
        with turns.refused_message_says_no(**sending):
            return self.once(202, lambda: ThreadSerializer(turns.send_message(**sending)).data)

    @extend_schema(responses=EventSerializer(many=True), filters=False)
    @action(detail=True, pagination_class=InSequence)
    def events(self, request: Request, pk: str) -> Response:
        """Every recorded event, as received. Findings and evidence refer to these by `sequence`."""
        thread = self.get_object()
        page = self.page(thread.events.all(), EventSerializer)
        access.require_raw_reader(self.actor, thread)
        return page

    @extend_schema(request=None, responses={202: ThreadSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """Send the last message again, if it never reached the agent."""
        return self._act(turns.retry_message)

    @extend_schema(request=None, responses={202: ThreadSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        """End the queued or streaming run. One that was sent ends as a cut stream.

        If the run carries decisions, a requester's stop withdraws the rest of the turn instead. In a request,
        this takes back the approvals whose calls have not begun.
        """
        if self.get_object().agent.asks_for_itself:
            return self._act(ending.stop)
        return self._act(stopping.stop)

    @extend_schema(request=None, responses={202: ThreadSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: str) -> Response:
        """Take back what your own message led to: the batch that is waiting, or else the next one."""
        return self._act(saying_no.withdraw)

    @extend_schema(request=AbandonBody, responses={202: ThreadSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def abandon(self, request: Request, pk: str) -> Response:
        """Give up a thread that is not running. Nothing is sent."""
        access.require_reviewer(self.actor, self.get_object())
        return self._act(partial(giving_up.abandon, **self.body(AbandonBody)))

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def erase(self, request: Request, pk: str) -> Response:
        """Erase an idle thread's content, for good. For admins. Repeating it does no harm."""
        return Response(ThreadSerializer(erasing.erase_thread(actor=self.actor, thread=self.get_object())).data)

    def _act(self, service: Callable[..., Thread]) -> Response:
        thread = self.get_object()
        return self.once(202, lambda: ThreadSerializer(service(actor=self.actor, thread=thread)).data)


class ToolCallView(ReadView):
    queryset = ToolCall.objects.defer("search_text")
    serializer_class = serializers.ToolCallSerializer
    filterset_class = filters.ToolCallFilter

    @extend_schema(request=ConfirmBody, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def confirm(self, request: Request, pk: str) -> Response:
        """Record whether an unconfirmed call ran, once you have checked the real system."""
        call = self.get_object()
        access.require_reviewer(self.actor, call.thread)
        confirm = partial(confirmations.confirm, actor=self.actor, call=call)
        return self.once(200, lambda: self.get_serializer(confirm(**self.body(ConfirmBody))).data)

    @extend_schema(request=None, responses=serializers.RevealedSerializer)
    @action(detail=True, methods=["post"])
    def reveal(self, request: Request, pk: str) -> Response:
        """The true values behind its masks, for the agent's reviewers. The audit trail records it."""
        revealed = revealing.reveal_call(actor=self.actor, call=self.get_object())
        return Response(serializers.RevealedSerializer(revealed).data, headers={"Cache-Control": "no-store"})

    @extend_schema(request=AttemptBody, responses={201: serializers.CallPermitSerializer})
    @action(detail=True, methods=["post"])
    def permit(self, request: Request, pk: str) -> Response:
        """Use the approval of your own request's call. 403 `not_approved`; 409 `already_used`."""
        permit = permits.issue(actor=self.actor, call_id=_call_id(pk), attempt=self.body(AttemptBody)["attempt"])
        return Response({"id": permit.pk, "arguments": permit.tool_call.arguments}, 201)

    @extend_schema(request=AttemptBody, responses={204: None})
    @action(detail=True, methods=["post"])
    def void(self, request: Request, pk: str) -> Response:
        """Say that you will not start the call, though your attempt may have had its permit."""
        permits.void(actor=self.actor, call_id=_call_id(pk), attempt=self.body(AttemptBody)["attempt"])
        return Response(status=204)

    @extend_schema(request=ReceiptBody, responses=serializers.CallReceiptSerializer)
    @action(detail=True, methods=["put"])
    def receipt(self, request: Request, pk: str) -> Response:
        """Say how the permitted call ended. 409 `no_permit` or `receipt_differs`."""
        receipt = receipt_from(self.body(ReceiptBody))
        call = permits.record_receipt(actor=self.actor, call_id=_call_id(pk), receipt=receipt)
        return Response({"id": call.pk, "status": call.status})


def _call_id(given: str) -> UUID:
    try:
        return UUID(given)
    except ValueError:
        raise NotFound from None


class RunView(ReadView):
    queryset = Run.objects.all()
    filterset_class = filters.RunFilter

    def get_serializer_class(self) -> Any:
        if self.detail:
            return serializers.RunDetailSerializer
        return serializers.RunSerializer

    @extend_schema(responses=EventSerializer(many=True), filters=False)
    @action(detail=True, pagination_class=InSequence)
    def events(self, request: Request, pk: str) -> Response:
        run = self.get_object()
        page = self.page(run.events.all(), EventSerializer)
        access.require_raw_reader(self.actor, run.thread)
        return page


class FindingView(ReadView):
    queryset = Finding.objects.all()
    serializer_class = FindingSerializer
    filterset_class = filters.FindingFilter

    @extend_schema(request=None, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def acknowledge(self, request: Request, pk: str) -> Response:
        finding = self.get_object()
        return self.once(200, lambda: self.get_serializer(findings.acknowledge(actor=self.actor, finding=finding)).data)
