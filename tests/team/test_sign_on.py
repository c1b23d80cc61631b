"""Single sign-on with the claims of Google, Entra, Keycloak and Okta, and renewing the provider's word."""

import contextlib
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.gateway.chat import Chat
from tests.support.client import Client
from tests.support.server import Console
from tests.support.streams import obedient
from tests.support.waiting import eventually
from tests.team.provider import Account, Provider, age
from tests.team.support import Browser, listen, unique

GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
DELETED = (400, {"error": "invalid_grant"})
TOO_MANY = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"access_token": "secret-of-graph"}}}


class Company:
    """A console with a provider of its own."""

    def __init__(self, stack, folder, metadata, **settings):
        self.stack, self.provider = stack, stack.enter_context(Provider(**metadata))
        settings |= {"ISSUER": self.provider.url, "CLIENT_ID": "console", "CLIENT_SECRET": "s"}
        self.console = stack.enter_context(Console(folder, **{f"CONSOLE_OIDC_{k}": v for k, v in settings.items()}))
        self.root = self.console.admin

    def person(self, **claims):
        name = unique("person")
        account = Account(unique("subject"), {"preferred_username": name, **claims})
        account.name, account.browser = name, self.stack.enter_context(Browser(self.console))
        return account

    def sign_in(self, account):
        """Return the last page of the sign-in, which is 403 if it was refused."""
        self.provider.arriving = account
        return account.browser.get("/login/provider/", follow_redirects=True)

    def hire(self, **claims):
        """Return someone who has signed in, with a `client` that has a token of theirs."""
        account = self.person(**claims)
        assert self.sign_in(account).status_code == 200
        token = self.root.ok("POST", "tokens/", {"user": account.name, "name": "own"})
        account.client = Client(self.console.url, account.name, token["secret"])
        self.stack.callback(account.client.http.close)
        return account

    def status_after(self, account, **span):
        """Return the status that their token gets once the provider's last answer is this old."""
        age(self.console, account.name, **span)
        return status(account)

    def rights(self, name):
        code = "print(u.role, *sorted(u.groups.values_list('name', flat=True)), end=' disabled' * (not u.is_active))"
        return self.console.shell(f"u = User.objects.get(username={name!r})\n{code}")

    def refusals(self, name):
        return [each["data"] for each in self.root.all("audit/?action=sign_on") if each["data"]["name"] == name]


def status(account):
    return account.client.request("GET", "threads/").status_code


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    settings = {
        "ADMIN_GROUPS": "platform",
        "REVIEWER_GROUPS": "finance",
        "GROUPS_CLAIM": "groups, realm_access.roles, https://corp.test/app.roles",
        "GROUP_MAP": f"{GUID.upper()}=finance",
    }
    with contextlib.ExitStack() as stack:
        started = Company(
            stack, tmp_path_factory.mktemp("company"), {"scopes_supported": ["offline_access"]}, **settings
        )
        started.console.client("local", "reviewer", "finance")
        yield started
        log = started.console.log.read_text()
        assert "Traceback" not in log, log
        assert "secret-" not in log + json.dumps(started.root.all("audit/"))


@pytest.fixture(scope="module")
def google(tmp_path_factory):
    settings = {"REVIEWER_GROUPS": "*", "ADMIN_GROUPS": "platform", "DOMAINS": "Corp.test", "RECHECK_SECONDS": 5}
    with contextlib.ExitStack() as stack:
        yield Company(stack, tmp_path_factory.mktemp("google"), {}, **settings)


def test_a_refresh_token_is_asked_for_in_each_providers_way_and_stored_encrypted(company, google):
    pia, gus = company.hire(groups=["finance"]), google.hire(hd="corp.test")
    assert (pia.asked["scope"], pia.asked["prompt"]) == ("openid profile email offline_access", "consent")
    assert (gus.asked["scope"], gus.asked["access_type"]) == ("openid profile email", "offline")
    assert "secret-" not in company.console.shell("print(*SignOn.objects.values())")


@pytest.mark.parametrize("door", ["/", "/admin/", "/api/v1/threads/", "token", "/metrics", "gateway", "socket"])
def test_a_leaver_is_refused_at_every_door(company, door):
    pia = company.hire(groups=["platform"])

    def gets_in():
        if door == "socket":
            with contextlib.suppress(InvalidStatus), listen(company.console, "inbox", pia.client.headers):
                return True
            return False
        if door == "gateway":
            return pia.browser.post("/agui/none/", headers=pia.client.headers).status_code != 401
        if door == "/metrics":
            return pia.browser.get(door, headers=pia.client.headers).is_success
        return status(pia) == 200 if door == "token" else pia.browser.get(door).is_success

    pia.reply = DELETED
    assert (gets_in(), pia.refreshes) == (True, 0)
    age(company.console, pia.name, minutes=6)
    assert (gets_in(), pia.refreshes) == (False, 1)
    assert "Your login has ended" in pia.browser.get("/login/").text
    assert [each["error"] for each in company.refusals(pia.name)] == ["invalid_grant"]
    company.sign_in(pia)
    assert gets_in()


def test_an_open_socket_a_held_stream_and_a_waiting_vote_end_without_a_request(google, scripted):
    watcher, chatter, voter = people = [google.hire(hd="corp.test") for _ in range(3)]
    chat = Chat(google.console, scripted(always=obedient).url)
    chat.headers = chatter.client.headers
    stream = chat.start("a").held()
    thread = chat.thread
    thread.seen_by(voter.client).vote(0, "approve")
    login = {"Cookie": f"sessionid={watcher.browser.cookies['sessionid']}", "Origin": google.console.url}
    with listen(google.console, "inbox", login) as socket:
        socket.recv(30)
        for person in people:
            person.reply = DELETED
        age(google.console, watcher.name, chatter.name, minutes=6)
        with pytest.raises(ConnectionClosed, match="4401"):
            socket.recv(30)
    assert stream.ended()[-1]["code"] == "approval_console:signed_out"
    eventually(lambda: thread.batch["items"][0]["decision"] is None, "the vote to stop counting")


def test_requests_that_come_together_share_one_refresh_and_all_get_its_answer(company):
    pia = company.hire(groups=["finance"])
    for round_number, (groups, expected) in enumerate([(["finance"], 200), (["finance"], 200), ([], 401)], 1):
        pia.claims["groups"] = groups
        age(company.console, pia.name, minutes=6)
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(status, [pia] * 8)) == {expected}
        assert pia.refreshes == round_number
    assert company.rights(pia.name) == "reviewer disabled"


@pytest.mark.parametrize(
    ("change", "rights"),
    [
        ({"claims": {"groups": ["platform"]}}, "admin"),
        ({"claims": {}, "user_info": {"groups": ["finance"]}}, "reviewer finance"),
        ({"leaves_out": ("id_token", "refresh_token"), "user_info": {"groups": ["platform"]}}, "admin"),
        ({"claims": {}}, "reviewer disabled"),
        ({"claims": {"sub": "another", "groups": ["platform"]}}, "reviewer finance disabled"),
        ({"claims": {"aud": "another", "groups": ["platform"]}}, "reviewer finance disabled"),
        ({"claims": {}, "user_info": {"sub": "another", "groups": ["platform"]}}, "reviewer finance disabled"),
        ({"claims": {}, "user_info": (401, {})}, "reviewer finance disabled"),
    ],
    ids=str,
)
def test_a_renewal_is_followed_at_once(company, change, rights):
    pia = company.hire(groups=["finance"])
    vars(pia).update(change)
    for _ in range(2):
        assert (company.status_after(pia, minutes=6) == 401) == rights.endswith("disabled")
        assert company.rights(pia.name) == rights


@pytest.mark.parametrize(
    "fault",
    [
        {"reply": (503, {})},
        {"reply": (429, {"error": "too_many_requests"})},
        {"reply": (401, {"error": "invalid_client"})},
        {"reply": (400, {"errorCode": "invalid_client"})},
        {"user_info": (500, {})},
        {"claims": TOO_MANY},
    ],
    ids=["down", "busy", "bad client", "bad client at Okta", "UserInfo is down", "too many groups"],
)
def test_without_an_answer_the_last_one_stands_for_eight_hours(company, fault):
    pia = company.hire(groups=["finance"])
    vars(pia).update(fault)
    assert (company.status_after(pia, hours=7), status(pia), pia.refreshes) == (200, 200, 1)
    assert (company.status_after(pia, hours=9), company.rights(pia.name)) == (401, "reviewer finance")
    vars(pia).update(reply=None, user_info={}, claims={"groups": ["finance"]})
    assert company.status_after(pia, hours=9) == 200


def test_a_provider_that_hangs_is_not_waited_for_and_its_late_answer_counts(company):
    pia = company.hire(groups=["finance"])
    pia.may_answer, pia.claims["groups"] = threading.Event(), ["platform"]
    assert (company.status_after(pia, minutes=6), status(pia), pia.refreshes) == (200, 200, 1)
    pia.may_answer.set()
    eventually(lambda: company.rights(pia.name) == "admin", "the late answer")
    assert (company.status_after(pia, minutes=6), pia.refreshes) == (200, 2)


def test_without_a_refresh_token_a_sign_in_stands_for_eight_hours(company):
    pia = company.person(groups=["finance"])
    pia.leaves_out = ("refresh_token",)
    company.sign_in(pia)
    pia.client = company.console.client(pia.name)
    assert [company.status_after(pia, hours=hours) for hours in (7, 9)] == [200, 401]
    company.sign_in(pia)
    assert status(pia) == 200


def test_a_sign_in_link_works_while_the_provider_is_down(company):
    pia = company.hire(groups=["platform"])
    pia.reply = (503, {})
    assert company.status_after(pia, hours=9) == 401
    pia.browser.send_form(
        "/login/link/?" + company.console.shell(f"call_command('signinlink', '{pia.name}')").split("?")[1]
    )
    pk = company.console.shell(f"print(User.objects.get(username='{pia.name}').pk)")
    assert "gave no answer (HTTP 503)" in pia.browser.get(f"/admin/approvals/user/{pk}/change/").text


@pytest.mark.parametrize(
    ("claims", "user_info", "expected"),
    [
        ({"hd": "corp.test"}, {}, 200),
        ({"email": "a@CORP.test", "email_verified": "true"}, {}, 200),
        ({}, {"email": "a@corp.test", "email_verified": True}, 200),
        ({"email": "a@corp.test", "email_verified": "false"}, {}, 403),
        ({"email": "a@corp.test"}, {"email": "a@else.test", "email_verified": True}, 403),
        ({"email": "corp.test@evilcorp.test", "email_verified": True, "hd": "sub.corp.test"}, {}, 403),
    ],
    ids=str,
)
def test_only_the_named_domains_get_in(google, claims, user_info, expected):
    gus = google.person(**claims)
    gus.user_info = user_info
    assert google.sign_in(gus).status_code == expected


def test_the_domain_is_checked_at_a_renewal(google):
    gus = google.hire(hd="corp.test")
    gus.claims["hd"] = "else.test"
    assert google.status_after(gus, minutes=6) == 401
    assert [each["code"] for each in google.refusals(gus.name)] == ["wrong_domain"]


def test_what_admins_give_by_hand_stays_but_what_groups_gave_does_not(google):
    gus, ada = google.hire(hd="corp.test"), google.hire(hd="corp.test", groups=["platform"])
    google.console.client(gus.name, "auditor", "support")
    google.sign_in(gus)
    del ada.claims["groups"]
    assert [google.status_after(each, minutes=6) for each in (gus, ada)] == [200, 200]
    assert [google.rights(each.name) for each in (gus, ada)] == ["auditor support", "reviewer"]


@pytest.mark.parametrize("marker", [TOO_MANY, {"hasgroups": True}], ids=["_claim_names", "hasgroups"])
def test_too_many_groups_are_named_as_the_cause_and_change_nothing(company, marker):
    pia = company.hire(groups=["finance"])
    pia.claims = {"preferred_username": pia.name, **marker}
    page = company.sign_in(pia)
    assert (page.status_code, "too many groups" in page.text, "secret-" in page.text) == (403, True, False)
    assert (company.status_after(pia, minutes=6), company.rights(pia.name)) == (200, "reviewer finance")
    assert {each["code"] for each in company.refusals(pia.name)} == {"too_many_groups"}


@pytest.mark.parametrize(
    "claims",
    [
        {"groups": ["/finance"]},
        {"groups": [GUID]},
        {"realm_access": {"roles": ["finance"]}},
        {"https://corp.test/app.roles": "finance"},
        {"https://corp.test/app": {"roles": ["finance"]}},
    ],
    ids=str,
)
def test_paths_guids_and_nested_claims_give_roles_and_groups(company, claims):
    assert company.rights(company.hire(**claims).name) == "reviewer finance"


def test_a_refused_sign_in_tells_the_admin_once_what_was_sent(company):
    pia = company.person(groups=["/other/finance"], roles=["finance"], session="secret-of-hers")
    pages = [company.sign_in(pia) for _ in range(2)]
    assert [(page.status_code, "/other/finance" in page.text) for page in pages] == [(403, True)] * 2
    [told] = company.refusals(pia.name)
    assert (told["subject"], told["groups"], "roles" in told["claims"]) == (pia.subject, ["/other/finance"], True)


def test_names_may_come_only_from_user_info(company):
    pia = company.person(groups=["finance"])
    pia.user_info = (503, {})
    name = pia.claims.pop("preferred_username")
    assert company.sign_in(pia).status_code == 403  # a name is for good, so none is made up
    pia.user_info = {"preferred_username": name}
    company.sign_in(pia)
    assert company.rights(name) == "reviewer finance"


def test_an_account_is_linked_by_its_object_id_and_its_tokens_wait_eight_hours_for_the_sign_in(company):
    lee, object_id = company.person(groups=["platform"]), str(uuid.uuid4())
    lee.claims["oid"], lee.client = object_id, company.console.client(lee.name)
    company.console.shell(f"call_command('linkuser', '{lee.name}', '{object_id.upper()}')")
    assert (status(lee), company.status_after(lee, hours=9)) == (200, 401)
    company.sign_in(lee)
    assert (company.status_after(lee, minutes=6), company.rights(lee.name)) == (200, "admin")
    other = company.person(groups=["finance"], oid=object_id)
    company.sign_in(other)
    assert [company.rights(each.name) for each in (lee, other)] == ["admin", "reviewer finance"]


def test_a_second_account_gives_way_to_a_link_once_it_is_disabled(company):
    second, first = company.hire(groups=["platform"], oid=str(uuid.uuid4())), company.console.client(unique("lee"))
    link = f"call_command('linkuser', '{first.name}', '{second.claims['oid']}')"
    with pytest.raises(AssertionError, match="already has the account"):
        company.console.shell(link)
    company.console.shell(f"User.objects.filter(username='{second.name}').update(is_active=False)\n{link}")
    company.sign_in(second)
    assert company.rights(first.name) == "admin"


def test_at_the_upgrade_the_last_sign_in_or_link_is_the_last_answer(company):
    recent, old = company.hire(groups=["finance"]), company.hire(groups=["finance"])
    linked = company.person(groups=["platform"], oid=str(uuid.uuid4()))
    linked.client = company.console.client(linked.name)
    company.console.shell(
        "from datetime import timedelta\nfrom importlib import import_module\nfrom django.apps import apps\n"
        f"call_command('linkuser', '{linked.name}', '{linked.claims['oid']}')\n"
        f"User.objects.filter(username='{old.name}').update(last_login=now() - timedelta(hours=9))\n"
        "SignOn.objects.all().delete()\n"
        "import_module('approvals.migrations.0018_sign_ons').add_for_existing_users(apps, None)"
    )
    assert [status(each) for each in (recent, old, linked)] == [200, 401, 200]
    company.sign_in(linked)
    assert company.rights(linked.name) == "admin"
