from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import access
from approvals.agents import registry, rule_trial
from approvals.models import Agent

from .base import IDEMPOTENCY_KEY, ReadView
from .request_serializers import RulesBody
from .serializers import AgentSerializer, AgentSummarySerializer, TrialSerializer


class AgentView(ReadView):
    """Admins manage agents. Everyone else sees only the names of those that they may use."""

    queryset = Agent.objects.prefetch_related("reviewer_groups", "requester_groups")
    thread_path = None
    lookup_field = "slug"
    lookup_value_regex = "[-a-zA-Z0-9_]+"

    def get_queryset(self) -> QuerySet[Agent]:
        agents = super().get_queryset()
        if getattr(self, "swagger_fake_view", False):
            return agents
        return agents.filter(pk__in=access.visible_agents(self.actor).values("pk"))

    def get_serializer_class(self) -> Any:
        whole = getattr(self, "swagger_fake_view", False) or self.actor.rights.is_admin
        if whole:
            return AgentSerializer
        return AgentSummarySerializer

    @extend_schema(parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        access.require_admin(self.actor)
        return self.once(201, lambda: self._save(None))

    def partial_update(self, request: Request, slug: str) -> Response:
        access.require_admin(self.actor)
        return Response(self._save(self.get_object()))

    def destroy(self, request: Request, slug: str) -> Response:
        registry.delete_agent(actor=self.actor, agent=self.get_object())
        return Response(status=204)

    @extend_schema(request=RulesBody, responses=TrialSerializer)
    @action(detail=True, methods=["post"], url_path="rules/try")
    def try_rules(self, request: Request, slug: str) -> Response:
        """What these rules would have made of the agent's past items. Nothing is stored."""
        access.require_admin(self.actor)
        trial = rule_trial.try_rules(actor=self.actor, agent=self.get_object(), rules=self.body(RulesBody)["rules"])
        return Response(TrialSerializer(trial).data)

    def _save(self, agent: Agent | None) -> Any:
        return AgentSerializer(
            registry.save_agent(actor=self.actor, agent=agent, **self.body(AgentSerializer, agent))
        ).data
