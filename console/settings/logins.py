"""Users and signing in."""

import os
from datetime import timedelta
from urllib.parse import urlsplit

from .base import env, number_setting, url_setting

_DISCOVERY = "/.well-known/openid-configuration"


def _names(setting: str) -> list[str]:
    return [name.strip() for name in env.list(setting, default=[]) if name.strip()]


AUTH_USER_MODEL = "approvals.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "/login/"
LOGIN_REDIRECT_URL = "/"

# Single sign-on

OIDC_ISSUER = url_setting("CONSOLE_OIDC_ISSUER", "https", "http").removesuffix(_DISCOVERY).rstrip("/")
OIDC_CLIENT_ID = env.str("CONSOLE_OIDC_CLIENT_ID", "").strip()
OIDC_CLIENT_SECRET = os.environ.get("CONSOLE_OIDC_CLIENT_SECRET", "").strip()  # `env` takes a leading $ for a variable
_scopes = env.str("CONSOLE_OIDC_SCOPES", "").strip() or "profile email"
OIDC_SCOPES = " ".join(dict.fromkeys(["openid", *_scopes.replace(",", " ").split()]))
OIDC_GROUPS_CLAIM = env.str("CONSOLE_OIDC_GROUPS_CLAIM", "").strip() or "groups"
OIDC_ROLE_GROUPS = {  # the highest role first
    "admin": _names("CONSOLE_OIDC_ADMIN_GROUPS"),
    "reviewer": _names("CONSOLE_OIDC_REVIEWER_GROUPS"),
    "auditor": _names("CONSOLE_OIDC_AUDITOR_GROUPS"),
    "requester": _names("CONSOLE_OIDC_REQUESTER_GROUPS"),
}
SIGN_ON_HOURS = number_setting("CONSOLE_SIGN_ON_HOURS", float, 8, 0.001, 24 * 365)
PASSWORDS = env.bool("CONSOLE_PASSWORDS", True)

if OIDC_ISSUER.startswith("http:") and urlsplit(OIDC_ISSUER).hostname not in ("127.0.0.1", "localhost", "::1"):
    raise SystemExit("CONSOLE_OIDC_ISSUER must start with https://, unless it is on this machine.")
if OIDC_ISSUER and not OIDC_CLIENT_ID:
    raise SystemExit("CONSOLE_OIDC_ISSUER needs CONSOLE_OIDC_CLIENT_ID.")
if OIDC_ISSUER and not any(OIDC_ROLE_GROUPS.values()):
    raise SystemExit("CONSOLE_OIDC_ISSUER needs groups for at least one role, such as CONSOLE_OIDC_ADMIN_GROUPS.")
if not (PASSWORDS or OIDC_ISSUER):
    raise SystemExit("With CONSOLE_PASSWORDS off and no CONSOLE_OIDC_ISSUER, nobody could sign in.")

# A login ends when its backend leaves this list, so turning passwords off signs out whoever used one.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    *["django.contrib.auth.backends.ModelBackend"] * PASSWORDS,
    "approvals.backends.WithoutPassword",
]

# Failed sign-ins

# A name is locked out at one address. By address alone, one person's typos would lock out everyone behind a proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = env.int("CONSOLE_LOGIN_ATTEMPTS", 5)
AXES_COOLOFF_TIME = timedelta(minutes=env.float("CONSOLE_LOCKOUT_MINUTES", 15))
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "admin/locked_out.html"
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_DISABLE_ACCESS_LOG = True  # it would grow for ever
AXES_ENABLE_ADMIN = False  # `approvals.admin` shows the lockouts
AXES_VERBOSE = False
