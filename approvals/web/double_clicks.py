"""Carrying out a form once, in the pages and in Django admin, however often a double click sends it."""

from collections.abc import Callable
from functools import wraps
from html import unescape
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.messages.storage.base import BaseStorage
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.html import strip_tags
from django.utils.safestring import SafeData

from approvals.accounts import repeated_forms
from approvals.core.values import Json
from approvals.models import User

View = Callable[..., HttpResponseBase]

_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_UNANSWERED = "That form was sent twice, and the first time has not ended. Check what it did before you send it again."


def acts_once(view: View) -> View:
    """A browser drops the answer to the first post, so the second gets its redirect and its messages.

    This is no middleware, because Django skips the rest of those when a browser hangs up, though the view goes on.
    """

    @wraps(view)
    def wrapper(request: HttpRequest, *arguments: Any, **keywords: Any) -> HttpResponseBase:
        form = _drawn_form(request)
        if form is None:
            return view(request, *arguments, **keywords)
        user = cast(User, request.user)
        try:
            answer = repeated_forms.begin(user, form)
        except repeated_forms.Unanswered:
            messages.warning(request, _UNANSWERED)
            return redirect("web:inbox")
        if answer:
            return _answer_again(request, answer)

        try:
            response = view(request, *arguments, **keywords)
            if isinstance(response, HttpResponseRedirect):
                answer = {"location": response.url, "messages": _waiting_messages(request)}
            return response
        finally:
            repeated_forms.finish(user, form, answer)

    return wrapper


def _answer_again(request: HttpRequest, answer: Json) -> HttpResponseRedirect:
    waiting = _waiting_messages(request)
    for each in answer["messages"]:
        if each not in waiting:
            messages.add_message(request, each["level"], each["text"])
    return HttpResponseRedirect(answer["location"])


def _drawn_form(request: HttpRequest) -> Json | None:
    """Read a signed-in person's post of a form that a page has drawn.

    Each drawing of a page has another CSRF token, so the same values from a page that was loaded anew are a new act.
    """
    if request.method != "POST" or request.content_type not in _FORM_TYPES:
        return None
    token = request.POST.get("csrfmiddlewaretoken")
    if not token or token == request.COOKIES.get(settings.CSRF_COOKIE_NAME):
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
