"""Pages that show a new secret, and issue no second one when their request is repeated."""

import base64
import json
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from cryptography.fernet import Fernet, InvalidToken
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.crypto import salted_hmac

from approvals.accounts import idempotency
from approvals.core.values import canonical
from approvals.web.base import actor_of

from .base import Managed

# Long enough for a double click or a reload, and too short for whoever finds the tab open later.
_SHOWN_AGAIN_MINUTES = 5
_NOT_PART_OF_THE_REQUEST = ("csrfmiddlewaretoken", "_save", "_continue", "_addanother")


def _key(request: HttpRequest) -> str:
    """Give a key that is the same for two posts of one form with the same values."""
    values = {name: each for name, each in request.POST.lists() if name not in _NOT_PART_OF_THE_REQUEST}
    return canonical([request.POST.get("form_id") or request.POST.get("csrfmiddlewaretoken"), values])


def _cipher(request: HttpRequest) -> Fernet:
    """Only the browser has the form's id, so not even the database and the secret key together reveal a secret."""
    key = salted_hmac("approvals.show_once", _key(request), algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


class ShowsSecrets(Managed):
    """Call `shown_again` and `show_once` inside `locked`, so that the second of two posts finds the first's answer."""

    secret_title: str

    def is_in_use(self, row: Any, secret: str) -> bool:
        raise NotImplementedError

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        context = {**(extra_context or {}), "form_id": uuid4().hex}
        with self.locked(request):
            return self.shown_again(request) or super().add_view(request, form_url, context)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {**(extra_context or {}), "form_id": uuid4().hex})

    def show_once(self, request: HttpRequest, secrets: Sequence[tuple[Model, str]]) -> HttpResponse:
        sealed = _cipher(request).encrypt(json.dumps({str(row.pk): secret for row, secret in secrets}).encode())
        idempotency.keep(actor=actor_of(request), route=request.path, key=_key(request), answer=sealed.decode())
        return self._page(request, secrets, repeated=False)

    def shown_again(self, request: HttpRequest) -> HttpResponse | None:
        """Give the page for a request that has been carried out before.

        It leaves out what is too old or no longer works.
        """
        sealed = idempotency.recall(actor=actor_of(request), route=request.path, key=_key(request))
        if sealed is None:
            return None
        try:
            issued = json.loads(_cipher(request).decrypt(sealed, ttl=_SHOWN_AGAIN_MINUTES * 60))
        except InvalidToken:
            issued = {}
        secrets = [(row, issued[str(row.pk)]) for row in self.get_queryset(request).filter(pk__in=issued)]
        return self._page(request, [each for each in secrets if self.is_in_use(*each)], repeated=True)

    def _page(self, request: HttpRequest, secrets: Sequence[tuple[Model, str]], repeated: bool) -> HttpResponse:
        """Show a page, and not a message, which would carry the secret in a cookie. Django admin forbids caching it."""
        context = {"opts": self.opts, "title": self.secret_title, "secrets": secrets, "repeated": repeated}
        context |= {"minutes": _SHOWN_AGAIN_MINUTES, **self.admin_site.each_context(request)}
        return TemplateResponse(request, "admin/secret.html", context)
