from typing import Any, cast

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.access import Actor
from approvals.calls import insights
from approvals.models import User


class InsightsQuery(serializers.Serializer[Any]):
    agent = serializers.SlugField(default="")
    days = serializers.IntegerField(min_value=1, max_value=insights.LONGEST_DAYS, default=insights.USUAL_DAYS)


class DaySerializer(serializers.Serializer[Any]):
    day = serializers.DateField()
    rules = serializers.IntegerField()
    people = serializers.IntegerField()
    expired = serializers.IntegerField()


class ToolFiguresSerializer(serializers.Serializer[Any]):
    agent = serializers.CharField(source="agent.slug")
    tool = serializers.CharField()
    calls = serializers.IntegerField()
    by_rules = serializers.IntegerField()
    by_people = serializers.IntegerField()
    rejection_rate = serializers.FloatField(allow_null=True)
    edit_rate = serializers.FloatField(allow_null=True)
    median_wait_seconds = serializers.FloatField(allow_null=True)
    p95_wait_seconds = serializers.FloatField(allow_null=True)
    always_approved = serializers.BooleanField()


class InsightsSerializer(serializers.Serializer[Any]):
    days = DaySerializer(many=True)
    tools = ToolFiguresSerializer(many=True)
    endings = serializers.DictField(child=serializers.IntegerField(), help_text="Of approved calls, by status.")


class InsightsView(APIView):
    @extend_schema(parameters=[InsightsQuery], responses=InsightsSerializer)
    def get(self, request: Request) -> Response:
        """Figures about decided calls, over the agents that you review."""
        query = InsightsQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        chosen = query.validated_data
        actor = Actor(cast(User, request.user))
        return Response(
            InsightsSerializer(insights.insights(actor=actor, slug=chosen["agent"], days=chosen["days"])).data
        )
