"""Batches, their items and the votes on them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.models import Batch, Item, User, Vote
from approvals.models.prepared import prepared
from approvals.services import access, batches, expiry, recoveries, store, tally, votes
from approvals.services.errors import NotFound

from .base import IDEMPOTENCY_KEY, ReadView, View
from .bodies import SubmitBody, VersionBody, VoteBody, vote_from
from .filters import BatchFilter
from .serializers import BatchSerializer, ItemSerializer, PlanSerializer


@prepared
def _batch(batch_id: UUID) -> QuerySet[Batch]:
    return Batch.objects.select_related("thread__agent").filter(pk=batch_id)


@prepared
def _item(item_id: UUID) -> QuerySet[Item]:
    return Item.objects.select_related("batch__thread__agent").filter(pk=item_id)


@prepared
def _votes_in(batch_ids: list[UUID]) -> QuerySet[Vote]:
    return Vote.objects.filter(item__batch__in=batch_ids).select_related("user")


def _with_items(rows: Sequence[Batch]) -> Sequence[Batch]:
    """Load what `BatchSerializer` shows. `prefetch_related` would build these two queries anew each time."""
    ids, items, votes_on = [batch.pk for batch in rows], defaultdict(list), defaultdict(list)
    for vote in _votes_in(ids):
        votes_on[vote.item_id].append(vote)
    for item in store.items_in(ids):
        item.loaded_votes = votes_on[item.pk]
        items[item.batch_id].append(item)
    for batch in rows:
        batch.loaded_items = items[batch.pk]
    return rows


class BatchView(ReadView):
    queryset = Batch.objects.select_related("thread__agent")
    serializer_class = BatchSerializer
    filterset_class = BatchFilter

    def paginate_queryset(self, queryset: Any) -> Any:
        return _with_items(super().paginate_queryset(queryset) or [])

    def retrieve(self, request: Request, *_: Any, **__: Any) -> Response:
        return Response(BatchSerializer.show(*_with_items([self.get_object()])))

    def get_object(self) -> Batch:
        batch = self.named(_batch)
        access.require_reader(self.actor, batch.thread)
        # The runner may be a moment late, and the version that is read must be one that can be submitted.
        if batch.next_expiry and batch.next_expiry <= timezone.now():
            expiry.expire(batch.thread_id, batch.pk)
            (batch,) = _batch(batch.pk)
        return batch

    @extend_schema(request=SubmitBody, responses={202: BatchSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, pk: str) -> Response:
        """Send the batch's one resume. `version` is required unless `decisions` covers every item."""
        return self._act(batches.submit, SubmitBody)

    @extend_schema(responses=PlanSerializer)
    @action(detail=True)
    def recovery(self, request: Request, pk: str) -> Response:
        """Exactly what the recovery on offer will send."""
        batch = self._reviewed()
        if (offer := recoveries.offer(batch)) is None:
            raise NotFound("This batch has no recovery on offer.")
        plan = recoveries.plan(batch)
        return Response(PlanSerializer({**asdict(offer), "request": plan.request, "message": plan.message}).data)

    @extend_schema(request=VersionBody, responses={202: BatchSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def recover(self, request: Request, pk: str) -> Response:
        """Take the recovery that a stalled batch offers."""
        return self._act(recoveries.recover, VersionBody)

    @extend_schema(request=VersionBody, responses={202: BatchSerializer}, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Give a stalled batch up. This approves nothing."""
        return self._act(recoveries.close, VersionBody)

    def _reviewed(self) -> Batch:
        batch = self.get_object()
        access.require_reviewer(self.actor, batch.thread)
        return batch

    def _act(self, service: Callable[..., Batch], shape: type[VersionBody]) -> Response:
        batch = self._reviewed()

        def act() -> Any:
            return BatchSerializer.show(*_with_items([service(actor=self.actor, batch=batch, **self.body(shape))]))

        return self.once(202, act)


class ItemView(mixins.RetrieveModelMixin, View):
    queryset = Item.objects.all()
    serializer_class = ItemSerializer
    thread_path = "batch__thread__"

    def get_object(self) -> Item:
        item = self.named(_item)
        access.require_reader(self.actor, item.batch.thread)
        return item

    def retrieve(self, request: Request, *_: Any, **__: Any) -> Response:
        item = self.get_object()
        item.loaded_votes = tally.votes_on([item.pk])
        return Response(ItemSerializer.show(item))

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
