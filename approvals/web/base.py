"""What every page shares."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_http_methods

from approvals.access import Actor
from approvals.common.errors import ApplicationError, Forbidden, NotFound
from approvals.core.values import storable
from approvals.models import User

from .double_clicks import View, acts_once


def actor_of(request: HttpRequest) -> Actor:
    """Make one actor for each request, so that its rights are read once."""
    return cast(Actor, vars(request).setdefault("actor", Actor(cast(User, request.user))))


def view(*methods: str) -> Callable[[View], View]:
    """Make a view that takes the actor after the request, and shows a service's 403 and 404 as pages."""

    def decorate(function: View) -> View:
        once = acts_once(function)

        @require_http_methods([*methods, *("HEAD" for method in methods if method == "GET")])
        @wraps(function)
        def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            try:
                act = function if is_scripted(request) else once  # A page's own script sends nothing twice.
                response = act(request, actor_of(request), **arguments)
            except NotFound:
                raise Http404 from None
            except Forbidden as error:
                raise PermissionDenied(error.detail) from None
            add_never_cache_headers(response)  # Back must not show votes as they once were
            return response

        return wrapper

    return decorate


def render(request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    # A lone surrogate cannot be encoded, wherever in the page it has got to.
    return HttpResponse(storable(render_to_string(template, context, request)), status=status)


def is_scripted(request: HttpRequest) -> bool:
    """Say whether the page's own script asked, and so wants only the part that changes."""
    return request.headers.get("X-Requested-With") == "fetch"


def add_form_errors(form: forms.BaseForm, error: ApplicationError) -> None:
    for each in error.errors:
        form.add_error(each.attr if each.attr in form.fields else None, each.detail)


def number_in(request: HttpRequest, name: str) -> int | None:
    text = request.POST.get(name) or request.GET.get(name, "")
    if re.fullmatch("[0-9]{1,9}", text):
        return int(text)
    return None
