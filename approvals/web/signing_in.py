"""The one sign-in page, for the console, Django admin and the API reference."""

import logging
from datetime import timedelta
from typing import Any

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

from approvals import backends
from approvals.accounts import sign_in_links
from approvals.accounts.sign_on import provider, single_sign_on
from approvals.common.errors import ApplicationError
from approvals.core.values import Json, as_text
from approvals.models import User

from .base import render

logger = logging.getLogger(__name__)

_NEXT = "next_after_sign_on"
_ADVICE = {
    "mismatching_state": "That sign-in is over, or was begun in another browser. Try again.",
    "access_denied": "Your company's sign-in did not let you through.",
}


class SignIn(LoginView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ways = {"has_passwords": settings.PASSWORDS, "has_provider": bool(settings.OIDC_ISSUER)}
        has_ended = auth.SESSION_KEY in self.request.session and not self.request.user.is_authenticated
        return super().get_context_data(**kwargs) | ways | {"login_has_ended": has_ended}

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not settings.PASSWORDS:
            return _refused(request, "Passwords are turned off in this console.")
        return super().post(request, *args, **kwargs)


def _require_provider() -> None:
    if not settings.OIDC_ISSUER:
        raise Http404


@login_not_required
@require_GET
@never_cache
def to_provider(request: HttpRequest) -> HttpResponse:
    _require_provider()
    request.session[_NEXT] = request.GET.get("next", "")
    path = reverse("web:from-provider")
    if settings.PUBLIC_URL:
        back_to = settings.PUBLIC_URL + path
    else:
        back_to = request.build_absolute_uri(path)
    try:
        return provider.begin_sign_in(request, back_to)
    except provider.FAILURES as error:
        return _failed(request, error)


@login_not_required
@require_GET
@never_cache
def from_provider(request: HttpRequest) -> HttpResponse:
    _require_provider()
    try:
        person, refresh_token = provider.finish_sign_in(request)
    except provider.FAILURES as error:
        # Back, or a reload, repeats a sign-in that has already worked.
        is_repeat = request.user.is_authenticated and getattr(error, "error", "") == "mismatching_state"
        if is_repeat:
            return redirect("web:inbox")
        return _failed(request, error)
    wanted = request.session.pop(_NEXT, "")
    try:
        user = single_sign_on.sign_in(person, refresh_token)
    except ApplicationError as error:
        auth.logout(request)
        return _refused(request, error.detail, sent=person.summary())
    _log_in(request, user, backends.FROM_PROVIDER)
    return redirect(wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "web:inbox")


@login_not_required
@require_http_methods(["GET", "POST"])
@never_cache
def by_link(request: HttpRequest) -> HttpResponse:
    """It takes a click, so that a chat program which previews the link does not use it up."""
    secret = request.GET.get("key", "")
    try:
        if request.method == "GET":
            return render(request, "registration/link.html", {"admin": sign_in_links.holder(secret)})
        _log_in(request, sign_in_links.redeem(secret), backends.BY_LINK)
    except ApplicationError as error:
        return _refused(request, error.detail)
    return redirect("web:inbox")


def _log_in(request: HttpRequest, user: User, backend: str) -> None:
    auth.login(request, user, backend)
    # It ends however active they are.
    request.session.set_expiry(timezone.now() + timedelta(hours=settings.SIGN_ON_HOURS))


def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    code = as_text(getattr(error, "error", ""))
    logger.warning("Single sign-on failed: %s: %s", type(error).__name__, str(error)[:300])  # These quote no secret.
    return _refused(request, _ADVICE.get(code, "Your company's sign-in did not work. The console's log says why."))


def _refused(request: HttpRequest, reason: str, sent: Json | None = None) -> HttpResponse:
    context = {"reason": reason, "sent": sent, "next": request.session.get(_NEXT)}
    return render(request, "registration/refused.html", context, 403)
