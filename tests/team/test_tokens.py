import json

import pytest

from tests.support.client import Client
from tests.team.support import unique


def test_a_token_is_shown_once_listed_by_name_and_revoked_on_the_record(console, root, staff):
    user = staff.hire().name
    issued = root.ok("POST", "tokens/", {"user": user, "name": "nightly job"})
    secret = issued.pop("secret")
    assert Client(console.url, user, secret).request("GET", "threads/").is_success
    assert root.all(f"tokens/?user={user}&page_size=1")[1:] == [issued]
    for _ in range(2):
        root.ok("POST", f"tokens/{issued['id']}/revoke/")
    assert [token["name"] for token in root.all(f"tokens/?user={user}&revoked=false")] == ["tests"]
    entries = [entry for entry in root.all("audit/?action=token") if entry["data"]["token"] == issued["id"]]
    assert [(entry["actor"], entry["action"]) for entry in entries] == [
        ("root", "token.issued"),
        ("root", "token.revoked"),
    ]
    assert secret not in json.dumps(entries)


def test_a_repeated_request_gets_the_same_token(root, ann):
    body, key = {"user": ann.name, "name": "once"}, unique("key")
    first, second = (root.request("POST", "tokens/", body, Idempotency_Key=key) for _ in range(2))
    assert (second.status_code, second.json()) == (201, first.json())


@pytest.mark.parametrize(
    "fields", [{"user": "nobody"}, {"name": ""}, {"name": "x" * 51}, {"expires_at": "2001-01-01"}, {"role": "admin"}]
)
def test_a_bad_token_is_refused_by_field(root, fields):
    reply = root.request("POST", "tokens/", {"user": "root", "name": "bad", **fields})
    assert (reply.status_code, [error["attr"] for error in reply.json()["errors"]]) == (400, list(fields))
