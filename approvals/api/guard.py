"""The routes that a run's grant opens."""

from typing import Any, cast
from uuid import UUID

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import extend_schema
from rest_framework import authentication, exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from approvals.agui.protocol.attempts import Attempt
from approvals.agui.runs import grants, permits
from approvals.calls.permits import PermitRefused
from approvals.common.bodies import error_body
from approvals.core.values import Json
from approvals.models import Run

from .request_serializers import AttemptBody, ObjectField, ReceiptBody, Strict, receipt_from


class GrantAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Run]:
        scheme, _, grant = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (run := grants.run_of(grant.strip())):
            return AnonymousUser(), run
        raise exceptions.AuthenticationFailed("This console gave no run that grant.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class GrantScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = GrantAuthentication
    name = "grant"

    def get_security_definition(self, auto_schema: Any) -> Json:
        return {"type": "http", "scheme": "bearer", "description": "From a run's `Approval-Console-Grant` header."}


class PermitBody(AttemptBody):
    tool = serializers.CharField(trim_whitespace=False, max_length=1000)
    arguments = ObjectField()
    defaulted = serializers.ListField(child=serializers.CharField(trim_whitespace=False), default=list)
    tentative = serializers.BooleanField(
        default=False,
        help_text="A refusal then raises no warning, and lists the tool's unused approvals in `approved`.",
    )


class PermitSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()


class _GuardView(APIView):
    authentication_classes = (GrantAuthentication,)
    permission_classes = ()

    def read(self, shape: type[Strict]) -> tuple[Run, Json]:
        body = shape(data=self.request.data)
        body.is_valid(raise_exception=True)
        return cast(Run, self.request.auth), body.validated_data


class PermitsView(_GuardView):
    @extend_schema(request=PermitBody, responses={201: PermitSerializer}, tags=["guard"])
    def post(self, request: Request) -> Response:
        """Use one approval up. 403 `not_approved`; 409 `already_used`, `grant_ended` or `attempt_voided`."""
        run, body = self.read(PermitBody)
        attempt = Attempt(body["attempt"], body["tool"], body["arguments"], frozenset(body["defaulted"]))
        try:
            permit = permits.issue(run=run, attempt=attempt, tentative=body["tentative"])
        except PermitRefused as refused:
            answer = error_body(refused)
            if body["tentative"]:
                answer["approved"] = permits.still_approved(run=run, attempt=attempt)
            return Response(answer, refused.status)
        return Response({"id": permit.pk}, 201)


class VoidView(_GuardView):
    @extend_schema(request=AttemptBody, responses={204: None}, tags=["guard"])
    def post(self, request: Request) -> Response:
        """Say that an attempt got no answer in time, so its tool will not start. This is taken after the run too."""
        run, body = self.read(AttemptBody)
        permits.void(run=run, attempt_id=body["attempt"])
        return Response(status=204)


class ReceiptView(_GuardView):
    @extend_schema(request=ReceiptBody, responses=PermitSerializer, tags=["guard"])
    def put(self, request: Request, pk: UUID) -> Response:
        """Say how the permitted call ended. This is taken after the run has ended too."""
        run, body = self.read(ReceiptBody)
        permits.record_receipt(run=run, permit_id=pk, receipt=receipt_from(body))
        return Response({"id": pk})
