"""The token or login that a socket was opened with, and whether it is still valid."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port, validate_host
from django.utils import timezone

from approvals.access import Rights
from approvals.accounts import tokens
from approvals.accounts.sign_on import renewal
from approvals.backends import BY_LINK
from approvals.models import Token, User


@dataclass(frozen=True)
class Credential:
    user_id: int
    name: str
    token: str = ""
    session: str = ""
    password: str = ""  # Its hash is kept, because a change of password ends the session.
    is_from_link: bool = False


def identify(scope: Any) -> Credential | None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    if "authorization" in headers:
        actor = tokens.authenticate(headers["authorization"])
        if actor and actor.token:
            return Credential(actor.person.pk, actor.name, token=actor.token.prefix)
        return None
    if not _is_own_origin(headers.get("origin", ""), headers.get("host", "")):
        return None
    key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    session = import_module(settings.SESSION_ENGINE).SessionStore(key)
    user = auth.get_user(cast(HttpRequest, SimpleNamespace(session=session)))
    if not isinstance(user, User):
        return None
    by_link = session.get(auth.BACKEND_SESSION_KEY) == BY_LINK
    return Credential(user.pk, user.username, session=session.session_key, password=user.password, is_from_link=by_link)


def _is_own_origin(origin: str, host: str) -> bool:
    """The check is as strict as CSRF: another port of the same host is another site."""
    try:
        same = bool(host) and urlsplit(origin).netloc == host
    except ValueError:
        return False
    return origin in settings.CSRF_TRUSTED_ORIGINS or (
        same and validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    )


def current_rights(credentials: Collection[Credential]) -> dict[Credential, Rights]:
    """Give the rights behind each credential that is still good, in a fixed number of queries."""
    users = User.objects.filter(is_active=True).in_bulk({each.user_id for each in credentials})
    to_confirm = {each.user_id for each in credentials if not each.is_from_link}
    confirmed = renewal.confirm_all([user for user in users.values() if user.pk in to_confirm])
    users |= confirmed
    rights = Rights.of_users(users.values())
    tokens = Token.objects.filter(prefix__in={each.token for each in credentials if each.token})
    usable = {token.prefix for token in tokens.select_related("user") if token.is_usable}
    sessions = Session.objects.filter(pk__in={each.session for each in credentials if each.session})
    unexpired = set(sessions.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True))
    return {
        each: rights[user]
        for each in credentials
        if (user := users.get(each.user_id))
        and (each.user_id in confirmed or each.is_from_link)
        and (each.token in usable or (each.session in unexpired and user.password == each.password))
    }
