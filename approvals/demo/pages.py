"""The demo's sign-in links, and the page that shows its sandbox."""

import secrets

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from approvals.models import User

from .sandbox import sandbox
from .seed import ADMIN, REVIEWER

# New for each start, and kept only in this process.
_NAMES = {secrets.token_urlsafe(): name for name in (ADMIN, REVIEWER)}


def sign_in_path(name: str) -> str:
    return next(reverse("demo:sign-in", args=[secret]) for secret, each in _NAMES.items() if each == name)


@login_not_required
def sign_in(request: HttpRequest, secret: str) -> HttpResponse:
    if (user := User.objects.filter(username=_NAMES.get(secret, ""), is_active=True).first()) is None:
        raise Http404
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    return redirect("web:inbox")


def show_sandbox(request: HttpRequest) -> HttpResponse:
    second_link = request.build_absolute_uri(sign_in_path(REVIEWER))
    return render(request, "demo/sandbox.html", {"sandbox": sandbox, "second_link": second_link})


def context(request: HttpRequest) -> dict[str, object]:
    return {"demo": True, "demo_folder": settings.DATA_DIR}
