"""The one sign-in page, for the console, Django admin and the API reference."""

import functools
import logging
from datetime import timedelta
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods
from joserfc.errors import JoseError

from approvals import outbound
from approvals.core.values import as_text
from approvals.models import User
from approvals.services.errors import ApplicationError
from approvals.services.setup import sign_in_links, single_sign_on

from .base import render

logger = logging.getLogger(__name__)

_NEXT = "next_after_sign_on"
_FAILURES = (AuthlibBaseError, JoseError, requests.RequestException, KeyError, ValueError)
_ADVICE = {
    "mismatching_state": "That sign-in is over, or was begun in another browser. Try again.",
    "access_denied": "Your company's sign-in did not let you through.",
}


class SignIn(LoginView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ways = {"has_passwords": settings.PASSWORDS, "has_provider": bool(settings.OIDC_ISSUER)}
        return super().get_context_data(**kwargs) | ways

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not settings.PASSWORDS:
            return _refused(request, "Passwords are turned off in this console.")
        return super().post(request, *args, **kwargs)


@functools.cache
def _provider() -> Any:
    issuer = settings.OIDC_ISSUER
    if not issuer:
        raise Http404
    return OAuth().register(
        "provider",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.OIDC_SCOPES,
            "code_challenge_method": "S256",
            **outbound.requests_options(issuer),
        },
    )


@login_not_required
@require_GET
@never_cache
def to_provider(request: HttpRequest) -> HttpResponse:
    provider, path = _provider(), reverse("web:from-provider")
    request.session[_NEXT] = request.GET.get("next", "")
    try:
        back_to = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
        response: HttpResponse = provider.authorize_redirect(request, back_to)
    except _FAILURES as error:
        return _failed(request, error)
    return response


@login_not_required
@require_GET
@never_cache
def from_provider(request: HttpRequest) -> HttpResponse:
    try:
        person = _person(request, _provider())
    except _FAILURES as error:
        # Back, or a reload, repeats a sign-in that has already worked.
        is_repeat = request.user.is_authenticated and getattr(error, "error", "") == "mismatching_state"
        return redirect("web:inbox") if is_repeat else _failed(request, error)
    wanted = request.session.pop(_NEXT, "")
    try:
        user = single_sign_on.sign_in(person)
    except ApplicationError as error:
        claim = settings.OIDC_GROUPS_CLAIM
        logger.info("Single sign-on refused someone (%s), with %d groups in %r", error.code, len(person.groups), claim)
        auth.logout(request)
        return _refused(request, error.detail)
    _log_in(request, user)
    return redirect(wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "web:inbox")


def _person(request: HttpRequest, provider: Any) -> single_sign_on.Person:
    for_us = {"aud": {"essential": True, "values": [settings.OIDC_CLIENT_ID]}}
    token = provider.authorize_access_token(request, claims_options=for_us)
    claims = dict(token["userinfo"])  # those of the ID token, which Authlib has verified
    if settings.OIDC_GROUPS_CLAIM not in claims and provider.server_metadata.get("userinfo_endpoint"):
        claims = {**provider.userinfo(token=token), **claims}
    groups = claims.get(settings.OIDC_GROUPS_CLAIM)
    names = {as_text(each) for each in (groups if isinstance(groups, list) else [groups])} - {""}
    return single_sign_on.Person(as_text(claims["sub"]), claims, names)


@login_not_required
@require_http_methods(["GET", "POST"])
@never_cache
def by_link(request: HttpRequest) -> HttpResponse:
    """It takes a click, so that a chat program which previews the link does not use it up."""
    secret = request.GET.get("key", "")
    try:
        if request.method == "GET":
            return render(request, "registration/link.html", {"admin": sign_in_links.holder(secret)})
        _log_in(request, sign_in_links.redeem(secret))
    except ApplicationError as error:
        return _refused(request, error.detail)
    return redirect("web:inbox")


def _log_in(request: HttpRequest, user: User) -> None:
    auth.login(request, user, "approvals.backends.WithoutPassword")
    request.session.set_expiry(timezone.now() + timedelta(hours=settings.SIGN_ON_HOURS))  # however active they are


def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    code = as_text(getattr(error, "error", ""))
    logger.warning("Single sign-on failed: %s: %s", type(error).__name__, str(error)[:300])  # these quote no secret
    return _refused(request, _ADVICE.get(code, "Your company's sign-in did not work. The console's log says why."))


def _refused(request: HttpRequest, reason: str) -> HttpResponse:
    return render(request, "registration/refused.html", {"reason": reason, "next": request.session.get(_NEXT)}, 403)
