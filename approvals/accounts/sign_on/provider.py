"""Talking to the OpenID Connect provider, through Authlib. Nothing here reads or writes an account."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError

from approvals.common import outbound
from approvals.core.values import Json, as_text

from .claims import Person

FAILURES = (AuthlibBaseError, JoseError, requests.RequestException, KeyError, ValueError)
# These errors are about the provider or the console's registration there, and say nothing of the person.
_NOT_ABOUT_THE_PERSON = ("invalid_client", "server_error", "slow_down", "temporarily_unavailable")


class Refused(Exception):
    """The provider no longer vouches for the person. The message says why, and holds no token."""


class NoAnswer(Exception):
    """The provider has said neither yes nor no. The message says why, and holds no token."""


class _SomeoneElse(ValueError):
    def __init__(self) -> None:
        super().__init__("the provider's answer was about another subject")


@functools.cache
def _client() -> Any:
    # It has no scope of its own, so that a refresh asks for whatever the sign-in was granted.
    return OAuth().register(
        "provider",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{settings.OIDC_ISSUER}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", **outbound.requests_options(settings.OIDC_ISSUER)},
        compliance_fix=lambda session: session.register_compliance_hook("access_token_response", _raise_if_busy),
    )


def _raise_if_busy(response: requests.Response) -> requests.Response:
    """Authlib would take the `error` in such a reply for a refusal."""
    if response.status_code in (408, 429):
        response.raise_for_status()
    return response


def _for_this_client() -> Json:
    return {"aud": {"essential": True, "values": [settings.OIDC_CLIENT_ID]}}


def begin_sign_in(request: HttpRequest, back_to: str) -> HttpResponse:
    """Send the browser to the provider, asking for a refresh token. Raises one of `FAILURES`."""
    metadata = _client().load_server_metadata()
    scopes = settings.OIDC_SCOPES.split()
    parameters = {}
    if "offline_access" in (metadata.get("scopes_supported") or ()):
        scopes.append("offline_access")
    else:
        parameters["access_type"] = "offline"  # Google's way to ask, which others ignore
    # Google and the specification give a refresh token only with this prompt. Entra needs none, and with it would
    # turn away everyone who may not consent for themselves.
    is_entra = "cloud_instance_name" in metadata
    if not is_entra:
        parameters["prompt"] = "consent"
    scope = " ".join(dict.fromkeys(scopes))
    response: HttpResponse = _client().authorize_redirect(request, back_to, scope=scope, **parameters)
    return response


def finish_sign_in(request: HttpRequest) -> tuple[Person, str]:
    """Return who has come back from the provider, and their refresh token if any. Raises one of `FAILURES`."""
    tokens = _client().authorize_access_token(request, claims_options=_for_this_client())
    claims = dict(tokens["userinfo"])  # These are those of the ID token, which Authlib has verified.
    person = Person(as_text(claims["sub"]), claims)
    try:
        person = _with_user_info(person, tokens)
    except requests.RequestException:
        if person.needs_user_info or not person.readable_name:
            raise
    return person, as_text(tokens.get("refresh_token"))


def refresh(refresh_token: str) -> Json:
    """Exchange a refresh token for new tokens. Raises `Refused` or `NoAnswer`."""
    try:
        _client().load_server_metadata()
    except FAILURES as error:
        raise NoAnswer(f"its configuration could not be read ({type(error).__name__})") from None
    with _as_refused_or_no_answer():
        tokens = dict(_client().fetch_access_token(grant_type="refresh_token", refresh_token=refresh_token))
    if not tokens.get("access_token"):
        raise NoAnswer("its reply had no access token; check the client's id and secret")
    return tokens


def describe(subject: str, tokens: Json) -> Person:
    """Read what refreshed tokens say of the person. Raises `Refused` or `NoAnswer`."""
    person = Person(subject, {})
    with _as_refused_or_no_answer():
        if tokens.get("id_token"):
            claims = _client().parse_id_token(tokens, nonce=None, claims_options=_for_this_client())
            person = Person(subject, _about(subject, claims))
        if person.needs_user_info:
            person = _with_user_info(person, tokens)
    if not (person.id_token or person.user_info):
        raise NoAnswer("it sent no ID token, and has no UserInfo")
    return person


def _with_user_info(person: Person, tokens: Json) -> Person:
    if not _client().load_server_metadata().get("userinfo_endpoint"):
        return person
    # Given the refresh token too, Authlib might use it up, and the one that replaces it would be lost.
    access = {"access_token": tokens["access_token"], "token_type": "Bearer"}
    return replace(person, user_info=_about(person.subject, _client().userinfo(token=access)))


def _about(subject: str, claims: Json) -> Json:
    if as_text(claims.get("sub")) != subject:
        raise _SomeoneElse
    return dict(claims)


@contextmanager
def _as_refused_or_no_answer() -> Iterator[None]:
    """Sort a renewal's failures. The provider's own description is left out, because it may quote a token."""
    try:
        yield
    except _SomeoneElse as error:
        raise Refused(str(error)) from None
    except (AuthlibBaseError, JoseError) as error:
        code = as_text(error.error)
        if not re.fullmatch("[a-z_]{1,40}", code):
            code = "an unknown error"
        if code in _NOT_ABOUT_THE_PERSON:
            raise NoAnswer(code) from None
        raise Refused(code) from None
    except requests.HTTPError as error:
        status = error.response.status_code
        is_about_the_person = error.response.url == _client().load_server_metadata().get("userinfo_endpoint")
        if is_about_the_person and status in (401, 403):
            raise Refused(f"HTTP {status} from UserInfo") from None
        raise NoAnswer(f"HTTP {status}") from None
    except FAILURES as error:
        raise NoAnswer(type(error).__name__) from None
