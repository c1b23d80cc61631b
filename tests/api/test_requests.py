"""What holds for every REST request."""

import base64

import httpx
import pytest

from tests.support.streams import executing


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Basic YTpi", "Bearer"])
def test_a_request_without_a_live_token_is_401(console, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    reply = httpx.get(f"{console.url}/api/v1/threads/", headers=headers, trust_env=False)
    assert (reply.status_code, reply.json()["type"]) == (401, "client_error")


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"null", b'{"agent": 1}', b"\xff", b"[" * 5000, b'{"\\ud800": 1}'],
    ids=lambda b: ascii(b[:12]),
)
def test_a_malformed_body_is_400_with_a_cause(root, body):
    reply = root.http.post("threads/", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 400
    assert reply.json()["errors"][0]["detail"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("threads/nonsense/", 404),
        ("threads", 404),
        ("nothing/", 404),
        ("threads/?status=bored", 400),
        ("threads/?needs_attention=ture", 400),
        ("threads/?external_id=%00", 400),
        ("batches/?thread=7", 400),
        ("threads/?cursor=" + base64.b64encode(b"p=nonsense").decode(), 404),
    ],
)
def test_a_bad_address_gets_an_error_in_the_usual_form(root, path, status):
    assert root.refusal("GET", path)[0] == status


def test_lists_are_paged_oldest_first(root, scripted):
    slug = root.register(scripted(always=executing()).url)
    threads = [root.start(slug) for _ in range(5)]
    assert [thread.status for thread in threads] == ["idle"] * 5
    assert [row["id"] for row in root.all(f"threads/?agent={slug}&page_size=2")] == [thread.id for thread in threads]


def test_the_schema_is_valid_and_its_page_needs_no_other_host(console, root):
    assert "/api/v1/batches/{id}/submit/" in console.run("spectacular", "--validate", "--fail-on-warn").stdout
    page = root.http.get("docs/")
    assert (page.status_code, "swagger-ui" in page.text, "//" in page.text) == (200, True, False)
