"""What every REST view shares."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter
from rest_framework import mixins, serializers, viewsets
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from approvals.access import Actor
from approvals.accounts import idempotency
from approvals.core.values import Json
from approvals.models import Token, User
from approvals.presenting.presenter import Presenter
from approvals.threads import lists

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    str,
    OpenApiParameter.HEADER,
    description="Repeat a request with the same key to get its first answer.",
)


def _masked_as_now(answer: Json | str) -> Json | str:
    """A secret may have become known since the answer was stored."""
    if isinstance(answer, str):  # It is encrypted, and about no thread.
        return answer
    thread_id = answer.get("thread") or ("external_id" in answer and answer["id"])
    if not thread_id:
        return answer
    return dict(Presenter().masks(UUID(thread_id)).said(answer))


class View(viewsets.GenericViewSet[Any]):
    # This leads from the view's model to its thread. It is None if it has no thread.
    thread_path: str | None = "thread__"

    @cached_property
    def actor(self) -> Actor:
        return Actor(cast(User, self.request.user), cast(Token | None, self.request.auth))

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "actor": self.actor}

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        if self.thread_path is None or getattr(self, "swagger_fake_view", False):
            return rows
        if self.action == "list":
            return lists.visible_in_order(rows, self.actor, "pk", self.thread_path)
        return rows.filter(self.actor.rights.visible(self.thread_path))

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.detail:
            return queryset
        return super().filter_queryset(queryset)

    def body(self, shape: type[serializers.Serializer[Any]], instance: Any = None) -> Any:
        body = shape(instance, data=self.request.data, partial=instance is not None, context={"actor": self.actor})
        body.is_valid(raise_exception=True)
        return body.validated_data

    def once(self, status: int, act: Callable[[], Any]) -> Response:
        """Answer a POST with what `act` returns, or with the first answer to its `Idempotency-Key`."""
        if not (key := self.request.headers.get("Idempotency-Key")):
            return Response(act(), status)
        is_repeat = self.is_repeat()
        answer = idempotency.once(
            actor=self.actor,
            route=self.request.path,
            key=key,
            body=self.request.data,
            act=lambda: json.loads(JSONRenderer().render(act())),
        )
        return Response(_masked_as_now(answer) if is_repeat else answer, status)

    def is_repeat(self) -> bool:
        """Say whether `once` will find a stored answer, so that work which is done ahead of it can be left out."""
        key = self.request.headers.get("Idempotency-Key")
        return bool(key and idempotency.recall(actor=self.actor, route=self.request.path, key=key))

    def page(self, rows: QuerySet[Any], shape: type[serializers.Serializer[Any]]) -> Response:
        page = shape(self.paginate_queryset(rows), many=True, context=self.get_serializer_context())
        return self.get_paginated_response(page.data)


class ReadView(mixins.ListModelMixin, mixins.RetrieveModelMixin, View):
    pass
