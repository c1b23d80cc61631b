"""What a socket was opened with, and whether that still holds."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.models import Session
from django.db.models import Q
from django.http import HttpRequest
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port, validate_host
from django.utils import timezone

from approvals.models import Token, User
from approvals.services import accounts
from approvals.services.access import Rights


@dataclass(frozen=True)
class Credential:
    user_id: int
    name: str
    token: str = ""
    session: str = ""
    password: str = ""  # its hash: a change of password ends the session


def identify(scope: Any) -> Credential | None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    if "authorization" in headers:
        actor = accounts.authenticate(headers["authorization"])
        return Credential(actor.person.pk, actor.name, token=actor.token.prefix) if actor and actor.token else None
    if not _is_own_origin(headers.get("origin", ""), headers.get("host", "")):
        return None
    key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    session = import_module(settings.SESSION_ENGINE).SessionStore(key)
    user = auth.get_user(cast(HttpRequest, SimpleNamespace(session=session)))
    if not isinstance(user, User):
        return None
    return Credential(user.pk, user.username, session=session.session_key, password=user.password)


def _is_own_origin(origin: str, host: str) -> bool:
    """As strict as CSRF: another port of the same host is another site."""
    try:
        same = bool(host) and urlsplit(origin).netloc == host
    except ValueError:
        return False
    return origin in settings.CSRF_TRUSTED_ORIGINS or (
        same and validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    )


def current_rights(credentials: Collection[Credential]) -> dict[Credential, Rights]:
    """The rights behind each credential that is still good, in a fixed number of queries."""
    now = timezone.now()
    rights = Rights.of_active({each.user_id for each in credentials})
    tokens = Token.objects.get_usable_keys().filter(prefix__in=[each.token for each in credentials if each.token])
    live_tokens = set(tokens.filter(Q(expiry_date=None) | Q(expiry_date__gt=now)).values_list("prefix", flat=True))
    browsers = [each for each in credentials if each.session]
    sessions = Session.objects.filter(pk__in=[each.session for each in browsers], expire_date__gt=now)
    live_sessions = set(sessions.values_list("pk", flat=True))
    passwords = dict(User.objects.filter(pk__in={each.user_id for each in browsers}).values_list("pk", "password"))
    return {
        each: rights[each.user_id]
        for each in credentials
        if each.user_id in rights
        and (each.token in live_tokens or (each.session in live_sessions and passwords[each.user_id] == each.password))
    }
