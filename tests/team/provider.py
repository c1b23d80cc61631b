"""A small OpenID Connect provider on loopback, which can send the claims of real ones."""

import contextlib
import json
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

_KEY = ECKey.generate_key("P-256", {"kid": "only"})


def age(console, *names, **span):
    """Make the provider's last answer about these users this old, so that no test has to wait for that."""
    console.shell(
        "from datetime import timedelta\n"
        f"rows = SignOn.objects.filter(user__username__in={names!r})\n"
        f"rows.update(answered_at=now() - timedelta(**{span!r}), retry_at=None)"
    )


@dataclass
class Account:
    """Someone at the provider. A test changes these fields to change what the provider says of them."""

    subject: str
    claims: dict  # those of the ID token
    user_info: dict | tuple = field(default_factory=dict)  # its claims, or a status and a body
    reply: tuple | None = None  # a status and a body to answer a refresh with
    leaves_out: tuple = ()  # of `id_token` and `refresh_token`
    may_answer: threading.Event | None = None  # a refresh waits for it
    refreshes: int = 0
    refresh_token: str = ""  # each works once
    asked: dict = field(default_factory=dict)  # the query of the last sign-in


class Provider(ThreadingHTTPServer):
    def __init__(self, **metadata):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.metadata = f"http://127.0.0.1:{self.server_port}", metadata
        self.arriving, self.by_token = None, {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def issue(self, account, **claims):
        now = int(time.time())
        claims |= {"iss": self.url, "aud": "console", "sub": account.subject, "iat": now, "exp": now + 600}
        tokens = {name: f"secret-{uuid.uuid4().hex}" for name in ("access_token", "refresh_token")}
        self.by_token |= dict.fromkeys(tokens.values(), account)
        tokens["id_token"] = jwt.encode({"alg": "ES256", "kid": "only"}, claims | account.claims, _KEY)
        tokens = {name: value for name, value in tokens.items() if name not in account.leaves_out}
        account.refresh_token = tokens.get("refresh_token", account.refresh_token)
        return {**tokens, "token_type": "Bearer", "expires_in": 30}


class _Handler(BaseHTTPRequestHandler):
    def answer(self, status, body, **headers):
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        if address.path == "/keys":
            self.answer(200, {"keys": [_KEY.as_dict(private=False)]})
        elif address.path == "/authorization":
            query = server.arriving.asked = dict(parse_qsl(address.query))
            back_to = f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}"
            self.answer(302, {}, Location=back_to)
        elif address.path == "/userinfo":
            account = server.by_token[self.headers["Authorization"].split()[1]]
            if isinstance(account.user_info, tuple):
                self.answer(*account.user_info)
            else:
                self.answer(200, {"sub": account.subject, **account.user_info})
        else:
            routes = {f"{name}_endpoint": f"{server.url}/{name}" for name in ("authorization", "token", "userinfo")}
            keys = {"jwks_uri": f"{server.url}/keys", "id_token_signing_alg_values_supported": ["ES256"]}
            self.answer(200, {"issuer": server.url, **routes, **keys, **server.metadata})

    def do_POST(self):
        server, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if form["grant_type"] == "authorization_code":
            self.answer(200, server.issue(server.arriving, nonce=server.arriving.asked["nonce"]))
            return
        account = server.by_token[form["refresh_token"]]
        account.refreshes += 1
        if account.may_answer:
            account.may_answer.wait(60)
        if account.reply:
            self.answer(*account.reply)
        elif form["refresh_token"] != account.refresh_token:
            self.answer(400, {"error": "invalid_grant"})
        else:
            self.answer(200, server.issue(account))

    def log_message(self, *_):
        pass
