"""Users and signing in."""

import re
from datetime import timedelta
from urllib.parse import urlsplit

from .environment import (
    flag_setting,
    list_setting,
    number_setting,
    secret_setting,
    text_setting,
    url_setting,
    whole_number_setting,
)

_DISCOVERY = "/.well-known/openid-configuration"
# Anyone can have an account at these hosts, and at these tenants of Microsoft. The last tenant holds personal accounts.
_PUBLIC_HOSTS = {
    "account.apple.com",
    "accounts.google.com",
    "api.login.yahoo.com",
    "appleid.apple.com",
    "codeberg.org",
    "discord.com",
    "facebook.com",
    "gitea.com",
    "github.com",
    "gitlab.com",
    "huggingface.co",
    "id.twitch.tv",
    "linkedin.com",
    "login.live.com",
    "login.salesforce.com",
    "orcid.org",
    "paypal.com",
    "slack.com",
}
_PUBLIC_TENANTS = {"common", "organizations", "consumers", "9188040d-6c67-4c5b-b112-36a304b66dad"}
_MICROSOFT = re.compile(r"(.+\.)?(microsoftonline\.(com|us|cn)|microsoft\.com|windows\.net|chinacloudapi\.cn)")


def _is_open_to_anyone(issuer: str) -> bool:
    address = urlsplit(issuer.lower())
    host = (address.hostname or "").removeprefix("www.").rstrip(".")
    if _MICROSOFT.fullmatch(host):
        return address.path.strip("/").partition("/")[0] in _PUBLIC_TENANTS
    return host in _PUBLIC_HOSTS


def _domains_setting(name: str) -> list[str]:
    domains = [each.lower().removeprefix("@") for each in list_setting(name)]
    if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)*", each) for each in domains):
        raise SystemExit(f"{name} must list whole domains, as in example.com,example.org.")
    return domains


def _pairs_setting(name: str) -> list[tuple[str, str]]:
    pairs = []
    for entry in list_setting(name):
        theirs, _, ours = entry.rpartition("=")
        if not (theirs.strip() and ours.strip()):
            raise SystemExit(f"{name} must list pairs, as in PROVIDERS_GROUP=CONSOLES_GROUP.")
        pairs.append((theirs.strip(), ours.strip()))
    return pairs


AUTH_USER_MODEL = "approvals.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"

# Single sign-on

OIDC_ISSUER = url_setting("CONSOLE_OIDC_ISSUER", "https", "http").removesuffix(_DISCOVERY).rstrip("/")
OIDC_CLIENT_ID = text_setting("CONSOLE_OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = secret_setting("CONSOLE_OIDC_CLIENT_SECRET")
_scopes = text_setting("CONSOLE_OIDC_SCOPES", "profile email")
OIDC_SCOPES = " ".join(dict.fromkeys(["openid", *_scopes.replace(",", " ").split()]))
OIDC_DOMAINS = _domains_setting("CONSOLE_OIDC_DOMAINS")
OIDC_GROUPS_CLAIMS = list_setting("CONSOLE_OIDC_GROUPS_CLAIM") or ["groups"]
OIDC_GROUP_MAP = _pairs_setting("CONSOLE_OIDC_GROUP_MAP")
OIDC_ROLE_GROUPS = {  # The highest role comes first.
    "admin": list_setting("CONSOLE_OIDC_ADMIN_GROUPS"),
    "reviewer": list_setting("CONSOLE_OIDC_REVIEWER_GROUPS"),
    "auditor": list_setting("CONSOLE_OIDC_AUDITOR_GROUPS"),
    "requester": list_setting("CONSOLE_OIDC_REQUESTER_GROUPS"),
}
OIDC_RECHECK_SECONDS = number_setting("CONSOLE_OIDC_RECHECK_SECONDS", 300, 0.1, 24 * 3600)
SIGN_ON_HOURS = number_setting("CONSOLE_SIGN_ON_HOURS", 8, 0.001, 24 * 365)
PASSWORDS = flag_setting("CONSOLE_PASSWORDS", True)

if OIDC_ISSUER.startswith("http:") and urlsplit(OIDC_ISSUER).hostname not in ("127.0.0.1", "localhost", "::1"):
    raise SystemExit("CONSOLE_OIDC_ISSUER must start with https://, unless it is on this machine.")
if OIDC_ISSUER and not OIDC_CLIENT_ID:
    raise SystemExit("CONSOLE_OIDC_ISSUER needs CONSOLE_OIDC_CLIENT_ID.")
if OIDC_ISSUER and not any(OIDC_ROLE_GROUPS.values()):
    raise SystemExit("CONSOLE_OIDC_ISSUER needs groups for at least one role, such as CONSOLE_OIDC_ADMIN_GROUPS.")
if _is_open_to_anyone(OIDC_ISSUER) and not OIDC_DOMAINS:
    raise SystemExit("Anyone can have an account at CONSOLE_OIDC_ISSUER, so set CONSOLE_OIDC_DOMAINS to your domains.")
if not (PASSWORDS or OIDC_ISSUER):
    raise SystemExit("With CONSOLE_PASSWORDS off and no CONSOLE_OIDC_ISSUER, nobody could sign in.")

# A login ends when its backend leaves this list, so turning passwords off signs out whoever used one.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *["django.contrib.auth.backends.ModelBackend"] * PASSWORDS,
    "approvals.backends.WithoutPassword",
    "approvals.backends.ByLink",
]

# Failed sign-ins

# A name is locked out at one address. By address alone, one person's typos would lock out everyone behind a proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = whole_number_setting("CONSOLE_LOGIN_ATTEMPTS", 5)
AXES_COOLOFF_TIME = timedelta(minutes=number_setting("CONSOLE_LOCKOUT_MINUTES", 15, 0.001, 525_600))
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "admin/locked_out.html"
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_DISABLE_ACCESS_LOG = True  # It would grow for ever.
AXES_ENABLE_ADMIN = False  # `approvals.admin` shows the lockouts.
AXES_VERBOSE = False
