"""Every role against every route, page and socket. The expectations are in `rights.txt`."""

import contextlib
import json
import re
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from django.urls import URLResolver, get_resolver, resolve
from websockets.exceptions import InvalidStatus

from approvals.live.consumers import routes as socket_routes
from tests.support.agent import ScriptedAgent
from tests.support.server import PASSWORD
from tests.team.rights_table import read_rows
from tests.team.support import Browser, Inbox, Staff, listen
from tests.team.world import PRIVATE, World, reply

KEPT_OUT = ("stranger", "other", "outsider")
METHODS = {"GET", "POST", "PUT", "PATCH", "DELETE"}


ROWS = [row for row in read_rows() if row.method != "SLACK"]
HTTP_ROWS = [row for row in ROWS if row.method != "WS" and row.path != "/healthz"]  # that one is not Django's


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^")
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


class Person:
    def __init__(self, console, browser, client=None):
        self.console, self.browser, self.client = console, browser, client
        self.sign_in()

    def sign_in(self):
        self.browser.get("/login/")
        if self.client:
            assert self.browser.sign_in(self.client.name).status_code == 302
        self.cookies = dict(self.browser.cookies)

    def attempt(self, credential, method, path, body=None):
        """What came of it, as a cell of the table, and the reply's text."""
        csrf = self.cookies["csrftoken"]
        headers = {"Cookie": f"csrftoken={csrf}", "X-CSRFToken": csrf, "Origin": self.console.url}
        if self.client and credential == "token":
            headers |= self.client.headers
        elif self.client:
            headers["Cookie"] += f"; sessionid={self.cookies['sessionid']}"
        if method == "WS":
            try:
                with listen(self.console, path.removeprefix("/ws/v1/").removesuffix("/"), headers) as socket:
                    return "open", socket.recv(30)
            except InvalidStatus as refused:
                return str(refused.response.status_code), ""
        if method != "GET":
            headers["X-Requested-With"] = "fetch"  # so that a page's refusal has a status, and is no redirect
        content = {"json" if path.startswith(("/api/", "/agui/")) else "data": body}
        answer = self.browser.request(method, path, headers=headers, **content)
        to_login = urlsplit(answer.headers.get("location", "")).path.endswith("/login/")
        return "login" if to_login else str(answer.status_code), answer.text


@pytest.fixture(scope="module")
def stage(shared_console, site):
    staff, root = Staff(shared_console, site), shared_console.admin
    group, outside = staff.group(), staff.group()
    jobs = {
        **dict.fromkeys(["owner", "other"], ("requester", group)),  # the reviewers' group gives a requester nothing
        "outsider": ("reviewer", outside),
        "reviewer": ("reviewer", group),
        "admin": ("admin",),
        "auditor": ("auditor",),
    }
    with ScriptedAgent(always=reply) as server, Inbox() as inbox, contextlib.ExitStack() as stack:
        clients = {"stranger": None} | {role: staff.hire(*job, password=PASSWORD) for role, job in jobs.items()}
        people = {
            role: Person(shared_console, stack.enter_context(Browser(shared_console)), client)
            for role, client in clients.items()
        }
        agent = root.register(server.url, reviewer_groups=[group.name])
        guests = root.register(server.url, reviewer_groups=[group.name], requester_groups=[outside.name])
        yield people, World(root, site, clients["owner"], agent, guests, server.url, f"http://{inbox.address}/")


def test_every_route_page_and_socket_has_a_row():
    in_table = {resolve(row.sample).route for row in HTTP_ROWS}
    assert {route for route in routes(get_resolver().url_patterns) if not route.startswith("admin/")} <= in_table
    sockets = [row.sample.removeprefix("/") for row in ROWS if row.method == "WS"]
    reached = {next(route for route in socket_routes if route.pattern.match(path)) for path in sockets}
    assert reached == set(socket_routes)


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_each_role_gets_what_the_table_says(console, stage, row):
    (people, world), method = stage, row.method.replace("ANY", "GET")
    for credential in row.credentials:
        found = {}
        for role, person in people.items():
            body = json.loads(world.fill(row.body or "null"))
            found[role], text = person.attempt(credential, method, world.fill(row.path), body)
            assert not (role in KEPT_OUT and PRIVATE in text), f"The {role} was shown a private thread."
            if method not in ("GET", "WS") and found[role].startswith(("2", "3")):
                world.renew()
            if row.path == "/logout/":
                person.sign_in()
        assert found == row.expected, f"with a {credential}"


def test_a_credential_opens_only_its_own_doors(console, stage):
    people, world = stage
    for row in HTTP_ROWS:
        for credential in {"token", "login"} - set(row.credentials):
            method, body = row.method.replace("ANY", "GET"), json.loads(world.fill(row.body or "null"))
            found, _ = people["admin"].attempt(credential, method, world.fill(row.path), body)
            assert found == row.expected["stranger"], f"{row} with a {credential}"


def test_a_method_without_a_row_is_refused(console, stage):
    (people, _), by_route = stage, {}
    for row in HTTP_ROWS:
        by_route.setdefault(resolve(row.sample).route, []).append(row)
    for rows in by_route.values():
        listed = {row.method for row in rows}
        for method in set() if "ANY" in listed else METHODS - listed:
            found, _ = people["admin"].attempt(rows[0].credentials[0], method, rows[0].sample)
            # An admin has no grant, so the guard's routes refuse them before they look at the method.
            assert found == ("401" if "/guard/" in rows[0].path else "405"), f"{method} {rows[0].path} needs a row"


def test_every_page_of_django_admin_is_for_admins_only(console, stage):
    people, _ = stage
    pages = {route for route in routes(get_resolver().url_patterns) if route.startswith("admin/")}
    for route in pages - {"admin/login/", "admin/logout/"}:
        path = "/" + re.sub(r"\(\?P<app_label>.*", "approvals/", route)
        path = re.sub(r"\(\?P<.*|<[\w:]+>", "1", re.sub(r"<[\w:]*object_id>", str(uuid4()), path))
        for role, person in people.items():
            found, _ = person.attempt("login", "GET", path)
            assert (found == "login") == (role != "admin"), f"{path} gave the {role} {found}"
            assert found != "500", path
        assert people["reviewer"].attempt("login", "POST", path)[0] == "login"
