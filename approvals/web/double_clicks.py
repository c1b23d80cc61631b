"""Carrying out a form once, in the pages and in Django admin, however often a double click sends it."""

from html import unescape
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.messages.storage.base import BaseStorage
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from django.utils.html import strip_tags
from django.utils.safestring import SafeData

from approvals.core.values import Json
from approvals.models import User
from approvals.services import repeated_forms

from .base import is_scripted

_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_BEGUN = "form_being_carried_out"


class ActOnce(MiddlewareMixin):
    """A browser drops the answer to the first post, so the second gets its redirect and its messages."""

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponseBase | None:
        form = _drawn_form(request)
        if form is None:
            return None
        user = cast(User, request.user)
        answer = repeated_forms.begin(user, form)
        if answer is None:
            vars(request)[_BEGUN] = (user, form)
            return None
        waiting = _waiting_messages(request)
        for each in answer["messages"]:
            if each not in waiting:
                messages.add_message(request, each["level"], each["text"])
        return HttpResponseRedirect(answer["location"])

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if _BEGUN not in vars(request):
            return response
        answer = None
        if isinstance(response, HttpResponseRedirect):
            answer = {"location": response.url, "messages": _waiting_messages(request)}
        repeated_forms.finish(*vars(request)[_BEGUN], answer)
        return response


def _drawn_form(request: HttpRequest) -> Json | None:
    """Read a signed-in person's post of a form that a page has drawn. A page's own script sends nothing twice.

    Each drawing of a page has another CSRF token, so the same values from a page that was loaded anew are a new act.
    """
    if request.method != "POST" or request.content_type not in _FORM_TYPES or is_scripted(request):
        return None
    token = request.POST.get("csrfmiddlewaretoken")
    if not token or token == request.COOKIES.get(settings.CSRF_COOKIE_NAME) or not request.user.is_authenticated:
        return None
    return {"path": request.get_full_path(), "values": dict(request.POST.lists())}


def _waiting_messages(request: HttpRequest) -> list[Json]:
    """Read the messages for the next page as plain text, and leave them waiting."""
    storage = cast(BaseStorage, messages.get_messages(request))
    waiting = [{"level": each.level, "text": _plain(each.message)} for each in storage]
    storage.used = False
    return waiting


def _plain(message: str) -> str:
    if isinstance(message, SafeData):  # Django admin puts a link in its messages
        return unescape(strip_tags(message))
    return str(message)
