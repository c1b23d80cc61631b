"""Bearer tokens."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from approvals.accounts import token_limits, tokens
from approvals.core.values import Json
from approvals.models import Token, User


class BearerAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token | None] | None:
        if "Authorization" not in request.headers:
            return None
        if (actor := tokens.authenticate(request.headers["Authorization"])) and actor.token:
            token_limits.count_request(actor.token.prefix)
            return actor.person, actor.token
        raise exceptions.AuthenticationFailed(tokens.ADVICE)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "bearer"

    def get_security_definition(self, auto_schema: Any) -> Json:
        return {"type": "http", "scheme": "bearer"}
