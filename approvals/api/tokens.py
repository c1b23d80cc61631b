"""Issuing and revoking bearer tokens."""

from typing import Any

from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.accounts import tokens
from approvals.models import Token, User

from .administration import AdminView
from .base import IDEMPOTENCY_KEY
from .filters import Flag
from .paging import OldestFirst
from .request_serializers import Strict


class TokenBody(Strict):
    user = serializers.CharField(help_text="The name of the user that it acts as.")
    name = serializers.CharField(max_length=50)
    expires_at = serializers.DateTimeField(required=False, allow_null=True)

    def validate_user(self, name: str) -> User:
        if user := User.objects.filter(username=name).first():
            return user
        raise serializers.ValidationError(f"No user has the name {name!r}.", "does_not_exist")


class TokenSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(source="prefix", help_text="What its secret starts with.")
    user = serializers.CharField(source="user.username")
    name = serializers.CharField()
    created_at = serializers.DateTimeField(source="created")
    expires_at = serializers.DateTimeField(source="expiry_date", allow_null=True)
    revoked = serializers.BooleanField()


class IssuedTokenSerializer(TokenSerializer):
    secret = serializers.CharField(help_text="Shown only in this answer.")


class TokenFilter(filters.FilterSet):
    user = filters.CharFilter("user__username")
    revoked = Flag()


class ByCreation(OldestFirst):
    ordering = "created"

    def is_position(self, position: str) -> bool:
        try:
            serializers.DateTimeField().to_internal_value(position)
        except serializers.ValidationError:
            return False
        return True


class TokenView(AdminView):
    queryset = Token.objects.select_related("user")
    serializer_class = TokenSerializer
    filterset_class = TokenFilter
    pagination_class = ByCreation
    lookup_field = "prefix"
    lookup_value_regex = "[a-zA-Z0-9]+"

    @extend_schema(request=TokenBody, responses={201: IssuedTokenSerializer}, parameters=[IDEMPOTENCY_KEY])
    def create(self, request: Request) -> Response:
        """Issue a token."""

        def issue() -> Any:
            token, secret = tokens.issue_token(actor=self.actor, **self.body(TokenBody))
            return {**TokenSerializer(token).data, "secret": secret}

        return self.once_with_secret(201, issue)

    @extend_schema(request=None, parameters=[IDEMPOTENCY_KEY])
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, prefix: str) -> Response:
        """Revoke a token for good."""
        token = self.get_object()
        return self.once(200, lambda: TokenSerializer(tokens.revoke_token(actor=self.actor, token=token)).data)
