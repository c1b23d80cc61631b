"""Users and signing in."""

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
OIDC_GROUPS_CLAIM = text_setting("CONSOLE_OIDC_GROUPS_CLAIM", "groups")
OIDC_ROLE_GROUPS = {  # the highest role first
    "admin": list_setting("CONSOLE_OIDC_ADMIN_GROUPS"),
    "reviewer": list_setting("CONSOLE_OIDC_REVIEWER_GROUPS"),
    "auditor": list_setting("CONSOLE_OIDC_AUDITOR_GROUPS"),
    "requester": list_setting("CONSOLE_OIDC_REQUESTER_GROUPS"),
}
SIGN_ON_HOURS = number_setting("CONSOLE_SIGN_ON_HOURS", 8, 0.001, 24 * 365)
PASSWORDS = flag_setting("CONSOLE_PASSWORDS", True)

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
AXES_FAILURE_LIMIT = whole_number_setting("CONSOLE_LOGIN_ATTEMPTS", 5)
AXES_COOLOFF_TIME = timedelta(minutes=number_setting("CONSOLE_LOCKOUT_MINUTES", 15, 0.001, 525_600))
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "admin/locked_out.html"
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_DISABLE_ACCESS_LOG = True  # it would grow for ever
AXES_ENABLE_ADMIN = False  # `approvals.admin` shows the lockouts
AXES_VERBOSE = False
