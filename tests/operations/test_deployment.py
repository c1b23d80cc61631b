"""`docs/deployment.md`, followed to the letter."""

import json
import os
import re
import secrets
import shutil
import ssl
import subprocess
import threading
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from tests.support.client import codes
from tests.support.process import free_port
from tests.support.server import PASSWORD, Console
from tests.support.streams import FINISHED, STARTED, says
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "deployment.md").read_text()
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_page_lists_every_setting_and_no_other():
    sources = [path.read_text() for folder in ("console", "approvals") for path in (ROOT / folder).rglob("*.py")]
    read = set(re.findall(r'"(CONSOLE_[A-Z_]*[A-Z]|[A-Z]+_URL)"', "".join(sources)))
    assert set(re.findall(r"^\| `([A-Z_]+)` \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)) == read


@pytest.fixture(scope="module")
def shared_console(tmp_path_factory):
    """The documented settings, with this machine's address and database."""
    settings = dict(line.split("=", 1) for line in block("ini").splitlines())
    for own in ("CONSOLE_DATA_DIR", "DATABASE_URL", "REDIS_URL"):
        del settings[own]
    settings |= {"CONSOLE_URL": f"https://127.0.0.1:{free_port()}", "CONSOLE_SECRET_KEY": secrets.token_urlsafe(50)}
    with Console(tmp_path_factory.mktemp("deployed"), **settings) as console:
        yield console


@pytest.fixture(scope="module")
def trust(shared_console):
    """Starts nginx in front of the console, and gives the TLS context that trusts its certificate."""
    if NGINX is None:
        pytest.skip("nginx is not installed")
    folder, public = shared_console.folder, shared_console.env["CONSOLE_URL"]
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*certify.split(), "-keyout", "console.key", "-out", "console.crt"], cwd=folder, check=True)
    site = block("nginx").replace("/etc/ssl", str(folder)).replace(":8000", f":{shared_console.port}")
    site = site.replace("listen 443", f"listen {public.removeprefix('https://')}")
    spools = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    around = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {spools} {site} }}"
    (folder / "nginx.conf").write_text(around)
    context = ssl.create_default_context(cafile=folder / "console.crt")
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            eventually(lambda: httpx.get(f"{public}/healthz", verify=context, trust_env=False).is_success, "nginx")
            yield context
        finally:
            nginx.kill()


@pytest.fixture
def outside(console, trust):
    with httpx.Client(base_url=console.env["CONSOLE_URL"], verify=trust, trust_env=False, timeout=30) as client:
        yield client


def sign_in(outside, password, **headers):
    outside.get("/login/")
    form = {"username": "root", "password": password, "csrfmiddlewaretoken": outside.cookies["csrftoken"]}
    return outside.post("/login/", data=form, headers={"Origin": str(outside.base_url).rstrip("/"), **headers})


def test_the_deployment_check_is_clean(console):
    assert "no issues (2 silenced)" in console.run("check", "--deploy", "--fail-level", "DEBUG").stdout


def test_plain_http_is_sent_to_the_public_address(console):
    reply = httpx.get(f"{console.url}/login/", trust_env=False)
    assert (reply.status_code, reply.headers["Location"]) == (301, f"{console.env['CONSOLE_URL']}/login/")


def test_a_browser_signs_in_over_tls_and_opens_a_socket(console, root, outside, trust):
    console.set_password("root")
    reply = sign_in(outside, PASSWORD)
    assert reply.status_code == 302
    assert all("Secure" in cookie for cookie in reply.headers.get_list("Set-Cookie"))
    assert reply.headers["Strict-Transport-Security"] == "max-age=31536000"
    public, cookie = console.env["CONSOLE_URL"], {"Cookie": f"sessionid={outside.cookies['sessionid']}"}
    address = f"{public.replace('https', 'wss')}/ws/v1/inbox/"
    with connect(address, ssl=trust, origin=public, additional_headers=cookie, proxy=None) as socket:
        assert json.loads(socket.recv(30)) == {"type": "ready"}


def test_the_gateway_streams_through_the_proxy_unbuffered(root, outside, scripted):
    heard = threading.Event()
    agent = {"slug": "streaming", "url": scripted([STARTED, *says("first words"), heard, FINISHED]).url}
    assert outside.post("/api/v1/agents/", json=agent, headers=root.headers).status_code == 201
    body = {"threadId": "t", "runId": "r", "messages": [{"id": "1", "role": "user", "content": "go"}]}
    with outside.stream("POST", "/agui/streaming/", json=body, headers=root.headers) as reply:
        lines = reply.iter_lines()
        assert any("first words" in line for line in lines)
        heard.set()
        assert any("RUN_FINISHED" in line for line in lines)
    assert outside.get("/api/v1/runs/", headers=root.headers).json()["results"][0]["status"] == "finished"


def test_an_oversized_request_gets_the_consoles_own_refusal_through_the_proxy(root, outside):
    reply = outside.post("/api/v1/threads/", content=b" " * 11 * 2**20, headers=root.headers)
    assert (reply.status_code, codes(reply)) == (413, ["request_too_large"])


@pytest.mark.parametrize(
    ("forwarded", "address"),
    [
        ("192.0.2.1, 192.0.2.2", "192.0.2.2"),
        ("192.0.2.1, 192.0.2.2:4000", "192.0.2.2"),
        ("[2001:db8::1]:4000", "2001:db8::1"),
        ("2001:db8::1:40", "2001:db8::1:40"),
        ("fe80::1%eth0", "fe80::1"),
        ("192.0.2.1, unknown", "127.0.0.1"),
    ],
)
def test_only_the_proxys_own_entry_names_the_client(console, forwarded, address):
    name = secrets.token_hex()
    headers = {
        "X-Forwarded-Proto": "https",
        "X-Forwarded-For": forwarded,
        "Cookie": "csrftoken=" + "a" * 32,
    }
    form = {"username": name, "password": "wrong", "csrfmiddlewaretoken": "a" * 32}
    httpx.post(
        f"{console.url}/login/", data=form, headers=headers | {"Origin": console.env["CONSOLE_URL"]}, trust_env=False
    )
    assert console.shell(f"print(AccessAttempt.objects.get(username='{name}').ip_address)") == address
