"""Reading what the OpenID Connect provider says of a person: their name, domain, groups and role."""

import re
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from approvals.common.errors import Forbidden
from approvals.core.values import Json, as_dict, as_text, storable

EVERYONE = "*"
_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MOST_SHOWN = 200


@dataclass(frozen=True)
class Person:
    """Someone as a verified ID token and UserInfo describe them. Where both have a claim, the ID token's counts."""

    subject: str
    id_token: Json
    user_info: Json = field(default_factory=dict)

    def claim(self, name: str) -> Any:
        value = _find(self.id_token, name)
        if value is None:
            return _find(self.user_info, name)
        return value

    def text(self, claim: str, longest: int = 150) -> str:
        return storable(as_text(self.claim(claim))).strip()[:longest]

    @property
    def readable_name(self) -> str:
        return self.text("preferred_username") or self.text("email") or self.text("upn") or self.text("name")

    @property
    def name(self) -> str:
        return self.readable_name or self.subject

    @property
    def object_id(self) -> str:
        """Entra shows admins this id, and never the subject."""
        object_id = as_text(self.id_token.get("oid"))
        if _GUID.fullmatch(object_id):
            return object_id.lower()
        return ""

    @property
    def is_in_an_allowed_domain(self) -> bool:
        if not settings.OIDC_DOMAINS:
            return True
        proven = _proven_domains(self.id_token) | _proven_domains(self.user_info)
        return not proven.isdisjoint(settings.OIDC_DOMAINS)

    @property
    def missing_groups_claims(self) -> list[str]:
        return [name for name in settings.OIDC_GROUPS_CLAIMS if self.claim(name) is None]

    @property
    def has_groups_claim(self) -> bool:
        return self.missing_groups_claims != settings.OIDC_GROUPS_CLAIMS

    @property
    def needs_user_info(self) -> bool:
        """Say whether UserInfo could change what this person may do."""
        return bool(self.missing_groups_claims) or not self.is_in_an_allowed_domain

    @property
    def has_too_many_groups(self) -> bool:
        """Past 200 groups, Entra sends one of two markers in place of the list."""
        left_out = set(as_dict(self.claim("_claim_names")))
        if _is_true(self.claim("hasgroups")):
            left_out.add("groups")
        return not left_out.isdisjoint(self.missing_groups_claims)

    @property
    def groups_as_sent(self) -> list[str]:
        groups = []
        for name in settings.OIDC_GROUPS_CLAIMS:
            listed = self.claim(name)
            if not isinstance(listed, list):
                listed = [listed]
            groups += [as_text(each) for each in listed if as_text(each)]
        return groups

    @property
    def groups(self) -> set[str]:
        """Give every name under which their groups are known. Compare these with `spelled_alike` of another name."""
        names = set(self.groups_as_sent)
        names |= {name.removeprefix("/") for name in names}  # Keycloak's `/finance` is `finance`
        names = set(map(spelled_alike, names))
        return names | {ours for theirs, ours in settings.OIDC_GROUP_MAP if spelled_alike(theirs) in names}

    @property
    def role(self) -> str:
        """Give the highest role that their groups give. It is empty if they may not come in."""
        if not self.is_in_an_allowed_domain:
            return ""
        own = self.groups | {EVERYONE}
        for role, groups in settings.OIDC_ROLE_GROUPS.items():
            if not own.isdisjoint(map(spelled_alike, groups)):
                return role
        return ""

    @property
    def is_undecidable(self) -> bool:
        """Say whether their role cannot be told. Such an answer must change nothing."""
        return self.is_in_an_allowed_domain and self.has_too_many_groups

    def refusal(self) -> Forbidden | None:
        """Say why these claims do not let the person in, in words for them."""
        known_as = f"Your company knows you as {self.name}."
        if not self.is_in_an_allowed_domain:
            cause = "That account has no verified address in a domain that this console allows."
            return Forbidden("wrong_domain", f"You signed in as {self.name}. {cause} Use your company account.")
        if self.has_too_many_groups:
            cause = "You are in too many groups for its sign-in to list them, so this console cannot tell your role."
            advice = "Ask an admin to have it send only the groups that are assigned to this application."
            return Forbidden("too_many_groups", f"{known_as} {cause} {advice}")
        if not self.role:
            cause = "None of your groups there gives access to this console."
            return Forbidden("no_role", f"{known_as} {cause} Ask whoever manages those groups to add you to one.")
        return None

    def summary(self) -> Json:
        """Give what an admin needs to find a fault.

        Of other claims it has only the names, since they may hold a token.
        """
        facts = {
            "name": storable(self.name)[:150],
            "subject": storable(self.subject)[:255],
            "object_id": self.object_id,
            "email": self.text("email", 254),
            "hd": self.text("hd"),
        }
        return {
            **{name: value for name, value in facts.items() if value},
            "domains": _shortened(sorted(_proven_domains(self.id_token) | _proven_domains(self.user_info))),
            "groups_claim": ", ".join(settings.OIDC_GROUPS_CLAIMS),
            "groups": _shortened(self.groups_as_sent),
            "claims": " ".join(_shortened(sorted({*self.id_token, *self.user_info}))),
        }


def spelled_alike(name: str) -> str:
    """Put a GUID in lower case, because tools print them in either. Any other name keeps its case."""
    if _GUID.fullmatch(name):
        return name.lower()
    return name


def _find(claims: Any, name: str) -> Any:
    """Find a claim. A dot leads into an object, as in `realm_access.roles`, or is part of a name, as in a URL."""
    if not isinstance(claims, dict):
        return None
    if name in claims:
        return claims[name]
    for key, inner in claims.items():
        if name.startswith(f"{key}."):
            found = _find(inner, name.removeprefix(f"{key}."))
            if found is not None:
                return found
    return None


def _proven_domains(claims: Json) -> set[str]:
    """Read one source at a time, so that one's `email_verified` never vouches for the other's address."""
    domains = {as_text(claims.get("hd"))}
    mailbox, _, domain = as_text(claims.get("email")).rpartition("@")
    is_verified = _is_true(claims.get("email_verified")) or _is_true(claims.get("xms_edov"))  # The second is Entra's.
    if mailbox and is_verified:
        domains.add(domain)
    return {each.lower() for each in domains if each}


def _is_true(value: Any) -> bool:
    """Some providers send a boolean as text."""
    return value is True or value == "true"


def _shortened(names: list[str]) -> list[str]:
    return [storable(name)[:150] for name in names[:_MOST_SHOWN]]
