"""Each variable has its plain meaning, or stops the command with one line that names it."""

import json
import subprocess
import sys

import pytest

from tests.support.server import clean_environment

LOOPBACK = ["127.0.0.1", "localhost", "[::1]"]


def read(tmp_path, names, **variables):
    code = f"import json, console.settings as s; print(json.dumps([getattr(s, n) for n in {names!r}], default=str))"
    environment = clean_environment() | {"CONSOLE_DATA_DIR": str(tmp_path)} | variables
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("variables", "setting", "value"),
    [
        ({"CONSOLE_BEHIND_PROXY": '"true"'}, "BEHIND_PROXY", True),
        ({"CONSOLE_BEHIND_PROXY": " Yes\r"}, "BEHIND_PROXY", True),
        ({"CONSOLE_PASSWORDS": ""}, "PASSWORDS", True),
        ({"CONSOLE_PASSWORDS": "''"}, "PASSWORDS", True),
        ({"CONSOLE_LOGIN_ATTEMPTS": "'7'"}, "AXES_FAILURE_LIMIT", 7),
        ({"CONSOLE_SECRET_KEY": "$HOME-and-more"}, "SECRET_KEY", "$HOME-and-more"),
        ({"CONSOLE_METRICS_TOKEN": "$HOME"}, "METRICS_TOKEN", "$HOME"),
        ({"CONSOLE_SECRET_KEY": "k", "CONSOLE_OLD_SECRET_KEYS": "$a, b"}, "SECRET_KEY_FALLBACKS", ["$a", "b", " b"]),
        ({"CONSOLE_OIDC_ADMIN_GROUPS": '"a b", c,'}, "OIDC_ROLE_GROUPS", {"admin": ["a b", "c"]}),
        ({"CONSOLE_URL": '"https://console.example.com/"'}, "PUBLIC_URL", "https://console.example.com"),
        ({"CONSOLE_ALLOWED_HOSTS": "a.test b.test"}, "ALLOWED_HOSTS", [*LOOPBACK, "a.test", "b.test"]),
        ({"CONSOLE_HSTS_SUBDOMAINS": "on"}, "SECURE_HSTS_INCLUDE_SUBDOMAINS", True),
    ],
    ids=str,
)
def test_a_value_has_its_plain_meaning(tmp_path, variables, setting, value):
    [found] = json.loads(read(tmp_path, [setting], **variables).stdout)
    assert ({key: found[key] for key in value} if isinstance(value, dict) else found) == value


@pytest.mark.parametrize(("written", "password"), [("a%2Fb", "a/b"), ("a@b", "a@b"), ("$a", "$a")])
def test_a_databases_password_is_read_whole(tmp_path, written, password):
    url = f"postgresql://me:{written}@db.example.com/console?sslmode=require"
    database = json.loads(read(tmp_path, ["DATABASES"], DATABASE_URL=url).stdout)[0]["default"]
    assert (database["PASSWORD"], database["HOST"]) == (password, "db.example.com")
    assert database["OPTIONS"]["sslmode"] == "require"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CONSOLE_URL", "https://"),
        ("CONSOLE_LOCKOUT_MINUTES", "1h"),
        ("CONSOLE_LOCKOUT_MINUTES", "nan"),
        ("CONSOLE_LOGIN_ATTEMPTS", "2.5"),
        ("CONSOLE_BEHIND_PROXY", "perhaps"),
        ("CONSOLE_LOG_LEVEL", "loud"),
        ("CONSOLE_HSTS_PRELOAD", "true"),
        ("CONSOLE_OIDC_DOMAINS", "*"),
        ("CONSOLE_OIDC_GROUP_MAP", "finance"),
        ("CONSOLE_URL", "https://console.example.com:port"),
        ("CONSOLE_DATA_DIR", "/dev/null/data"),
        ("CONSOLE_CA_FILE", "/dev/null/company.pem"),
        ("CONSOLE_CA_FILE", __file__),
        ("DATABASE_URL", "postgresql://me:hunter2/x@db.example.com/console"),
        ("DATABASE_URL", "postgresql://me:12/hunter2@db.example.com/console"),
        ("DATABASE_URL", "postgresql://me:12#hunter2@db.example.com/console"),
        ("REDIS_URL", "redis://:hunter2/x@cache.example.com/0"),
    ],
)
def test_a_faulty_value_gets_one_line_that_names_its_variable(tmp_path, name, value):
    done = read(tmp_path, [], **{name: value})
    [line] = done.stderr.splitlines()
    assert (done.returncode, name in line, "hunter2" in line) == (1, True, False)


@pytest.mark.parametrize(
    ("issuer", "is_public"),
    [
        ("https://Accounts.Google.com/", True),
        ("https://login.microsoftonline.com/organizations/v2.0", True),
        ("https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0", True),
        ("https://login.microsoftonline.com/11111111-2222-3333-4444-555555555555/v2.0", False),
        ("https://gitlab.example.com", False),
    ],
)
def test_an_issuer_that_is_open_to_anyone_needs_domains(tmp_path, issuer, is_public):
    variables = {"CONSOLE_OIDC_ISSUER": issuer, "CONSOLE_OIDC_CLIENT_ID": "c", "CONSOLE_OIDC_REVIEWER_GROUPS": "*"}
    assert ("CONSOLE_OIDC_DOMAINS" in read(tmp_path, [], **variables).stderr) == is_public
    if is_public:
        assert read(tmp_path, [], CONSOLE_OIDC_DOMAINS="example.com", **variables).returncode == 0
