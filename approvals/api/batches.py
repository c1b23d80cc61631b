"""Batches, their items and the votes on them."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from django.db.models import Prefetch, prefetch_related_objects
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import access
from approvals.agui.runs import recoveries
from approvals.common.errors import NotFound
from approvals.core.values import Json
from approvals.models import Batch, Item, User, Vote
from approvals.presenting.presenter import Presenter
from approvals.review import deadlines, revealing, votes
from approvals.review.assignments import assign
from approvals.review.notes import add_note
from approvals.review.submit import submit, validate_submit

from .base import IDEMPOTENCY_KEY, ReadView, View
from .filters import BatchFilter
from .request_serializers import AssigneeBody, NoteBody, SubmitBody, VersionBody, VoteBody, vote_from
from .serializers import BatchSerializer, ItemSerializer, NoteSerializer, PlanSerializer, RevealedSerializer

_VOTES = Vote.objects.select_related("user")
_ITEMS_AND_VOTES = Prefetch("items__votes", _VOTES)


class BatchView(ReadView):
    queryset = Batch.objects.select_related("thread__agent", "assignee")
    serializer_class = BatchSerializer
    filterset_class = BatchFilter

    def paginate_queryset(self, queryset: Any) -> Any:
        return super().paginate_queryset(queryset.prefetch_related(_ITEMS_AND_VOTES, "notes", "thread__agent__scope"))

    def retrieve(self, request: Request, *_: Any, **__: Any) -> Response:
        return Response(self._shown(self.get_object()))

    def get_object(self) -> Batch:
        batch: Batch = super().get_object()
        # The runner may be a moment late, and the version that is read must be one that can be submitted.
        if batch.next_expiry and batch.next_expiry <= timezone.now():
            deadlines.expire(batch.thread_id, batch.pk)
            batch = super().get_object()
        return batch

    @extend_schema(request=SubmitBody, responses={202: BatchSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, pk: str) -> Response:
        """Send the batch's one resume. `version` is required unless `decisions` covers every item."""
        batch = self._reviewed()
        version = None
        own_votes = None
        if not self.is_repeat():  # Validating can take seconds, so it must come before the transaction of `once`.
            body = self.body(SubmitBody)
            version = body.get("version")
            decisions = body.get("decisions", [])
            own_votes = validate_submit(actor=self.actor, batch=batch, version=version, decisions=decisions)
        return self.once(
            202, lambda: self._shown(submit(actor=self.actor, batch=batch, version=version, own_votes=own_votes))
        )

    @extend_schema(responses=PlanSerializer)
    @action(detail=True)
    def recovery(self, request: Request, pk: str) -> Response:
        """Exactly what the recovery on offer will send."""
        batch = self._reviewed()
        if (offer := recoveries.offer(batch)) is None:
            raise NotFound("This batch has no recovery on offer.")
        plan = recoveries.plan(batch)
        message = Presenter().masks(batch.thread_id).said(plan.message)
        shown = {**asdict(offer), "request": None, "message": message}
        if access.may_read_raw(self.actor, batch.thread):
            shown["request"] = plan.request
        return Response(PlanSerializer(shown).data)

    @extend_schema(request=VersionBody, responses={202: BatchSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def recover(self, request: Request, pk: str) -> Response:
        """Take the recovery that a stalled batch offers."""
        return self._act(recoveries.recover)

    @extend_schema(request=VersionBody, responses={202: BatchSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Give a stalled batch up. This approves nothing."""
        return self._act(recoveries.close)

    @extend_schema(request=AssigneeBody)
    @action(detail=True, methods=["put"])
    def assignee(self, request: Request, pk: str) -> Response:
        """Say who is on it. Any reviewer can still decide."""
        batch = self._reviewed()
        return Response(self._shown(assign(actor=self.actor, batch=batch, name=self.body(AssigneeBody)["user"])))

    @extend_schema(responses={200: BatchSerializer})
    @assignee.mapping.delete
    def unassign(self, request: Request, pk: str) -> Response:
        return Response(self._shown(assign(actor=self.actor, batch=self._reviewed(), name=None)))

    @extend_schema(request=NoteBody, responses={201: NoteSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def notes(self, request: Request, pk: str) -> Response:
        """Leave a note that only the agent's reviewers see."""
        batch = self._reviewed()
        return self.once(
            201, lambda: NoteSerializer(add_note(actor=self.actor, batch=batch, **self.body(NoteBody))).data
        )

    def _shown(self, batch: Batch) -> Json:
        prefetch_related_objects([batch], _ITEMS_AND_VOTES, "notes")
        return BatchSerializer(batch, context={"actor": self.actor}).data

    def _reviewed(self) -> Batch:
        batch = self.get_object()
        access.require_reviewer(self.actor, batch.thread)
        return batch

    def _act(self, service: Callable[..., Batch]) -> Response:
        batch = self._reviewed()
        return self.once(202, lambda: self._shown(service(actor=self.actor, batch=batch, **self.body(VersionBody))))


class ItemView(mixins.RetrieveModelMixin, View):
    queryset = Item.objects.select_related("batch__thread__agent")
    serializer_class = ItemSerializer
    thread_path = "batch__thread__"

    def retrieve(self, request: Request, *_: Any, **__: Any) -> Response:
        item = self.get_object()
        prefetch_related_objects([item], Prefetch("votes", _VOTES))
        return Response(self.get_serializer(item).data)

    @extend_schema(request=None, responses=RevealedSerializer)
    @action(detail=True, methods=["post"])
    def reveal(self, request: Request, pk: str) -> Response:
        """The true values behind its masks, also if it names no call. The audit trail records it."""
        revealed = revealing.reveal_item(actor=self.actor, item=self.get_object())
        return Response(RevealedSerializer(revealed).data, headers={"Cache-Control": "no-store"})

    @extend_schema(request=VoteBody)
    @action(detail=True, methods=["put"])
    def vote(self, request: Request, pk: str) -> Response:
        """Cast or change your vote."""
        item = self.get_object()
        access.require_reviewer(self.actor, item.batch.thread)
        votes.cast_vote(actor=self.actor, item=item, vote=vote_from(self.body(VoteBody)))
        return self.retrieve(request)

    @extend_schema(responses={200: ItemSerializer})
    @vote.mapping.delete
    def withdraw_vote(self, request: Request, pk: str) -> Response:
        """Withdraw your vote."""
        votes.withdraw_vote(actor=self.actor, item=self.get_object())
        return self.retrieve(request)

    @extend_schema(responses={200: ItemSerializer}, parameters=[OpenApiParameter("voter", str, OpenApiParameter.PATH)])
    @action(detail=True, methods=["delete"], url_path=r"votes/(?P<voter>[\w.@+-]+)")
    def clear_vote(self, request: Request, pk: str, voter: str) -> Response:
        """As an admin, remove someone else's vote. The audit trail records it."""
        item = self.get_object()
        access.require_admin(self.actor)
        votes.clear_vote(actor=self.actor, item=item, voter=get_object_or_404(User, username=voter))
        return self.retrieve(request)
