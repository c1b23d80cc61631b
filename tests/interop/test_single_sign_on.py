"""Signing in at a real OpenID Connect provider, in Chromium."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_page  # noqa: F401
from tests.support.client import Client
from tests.support.server import PASSWORD, Console
from tests.support.streams import obedient
from tests.support.waiting import eventually
from tests.team.provider import age
from tests.team.support import Browser

from .releases import Release


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Release("provider-9.16.1", tmp_path_factory.mktemp("provider"), "") as started:
        yield started


@pytest.fixture(scope="module")
def console(tmp_path_factory, provider):
    settings = {
        "CONSOLE_OIDC_ISSUER": f"{provider.url}/.well-known/openid-configuration",
        "CONSOLE_OIDC_CLIENT_ID": "console",
        "CONSOLE_OIDC_CLIENT_SECRET": "$ecret: +/%",
        "CONSOLE_OIDC_ADMIN_GROUPS": "Console Admins",
        "CONSOLE_OIDC_REVIEWER_GROUPS": "finance, support",
        "CONSOLE_OIDC_AUDITOR_GROUPS": "audit",
    }
    with Console(tmp_path_factory.mktemp("sign-on"), **settings) as started:
        provider.post("/callbacks", [f"{started.url}/login/callback/"])
        yield started


@pytest.fixture
def arrive(console, provider, new_page):  # noqa: F811
    """Someone opens a page, is sent to sign in, and does so at the provider with these claims."""

    def sign_on(subject, path="/", **claims):
        provider.post("/people", {subject: claims})
        page = new_page(console.url)
        page.goto(path)
        page.get_by_role("link", name="Continue with your company account").click()
        page.get_by_label("Who").fill(subject)
        page.get_by_role("button", name="Go on").click()
        page.wait_for_url(f"{console.url}/**")
        return page

    return sign_on


def someone():
    return uuid.uuid4().hex


def signed_in_as(page):
    return page.locator(".menu-body .muted").text_content().removeprefix("Signed in as ")


def test_role_and_groups_follow_the_provider_and_so_do_votes_and_tokens(root, scripted, arrive):
    slug = root.register(scripted(always=obedient).url, reviewer_groups=["finance"], required_approvals=2)
    thread, subject = root.start(slug, "a"), someone()
    page = arrive(subject, f"/threads/{thread.rested()['id']}/", preferred_username="fay", groups=["finance", "all"])
    assert (page.url.endswith(f"/threads/{thread.id}/"), signed_in_as(page)) == (True, "fay, reviewer")
    token = root.ok("POST", "tokens/", {"user": "fay", "name": "script"})["secret"]
    fay = Client(str(root.http.base_url).removesuffix("/api/v1/"), "fay", token)
    thread.seen_by(fay).vote(0, "approve")

    def counts():
        return thread.batch["items"][0]["votes"][0]["counts"]

    assert signed_in_as(arrive(subject, preferred_username="renamed", groups=["audit"])) == "fay, auditor"
    assert counts() is False
    expect(arrive(subject, groups=["all"]).get_by_text("None of your groups there gives access")).to_be_visible()
    assert fay.request("GET", "threads/").status_code == 401
    assert signed_in_as(arrive(subject, groups="finance")) == "fay, reviewer"
    assert counts() is True
    entries = [each["data"] for each in root.all("audit/?action=user") if each["data"]["user"] == "fay"]
    assert [(each["role"], each["active"], each["groups"], each["via"]) for each in entries] == [
        ("reviewer", True, ["finance"], "single_sign_on"),
        ("auditor", True, [], "single_sign_on"),
        ("auditor", False, [], "single_sign_on"),
        ("reviewer", True, ["finance"], "single_sign_on"),
    ]


@pytest.mark.parametrize("afterwards", [None, {"groups": ["all"]}], ids=["deleted", "out of the group"])
def test_a_leaver_approves_nothing_more(console, provider, root, scripted, arrive, afterwards):
    thread, name = root.start(root.register(scripted(always=obedient).url, required_approvals=2), "a"), someone()
    page = arrive(name, preferred_username=name, groups=["finance"])
    leaver = Client(console.url, name, root.ok("POST", "tokens/", {"user": name, "name": "own"})["secret"])
    for _ in range(2):  # had a refresh token been used twice, the provider would refuse the next round
        age(console, name, minutes=6)
        with ThreadPoolExecutor(6) as pool:
            assert set(pool.map(lambda _: leaver.request("GET", "threads/").status_code, range(6))) == {200}
    thread.seen_by(leaver).vote(0, "approve")
    provider.post("/people", {name: afterwards})
    age(console, name, minutes=6)
    page.goto(f"/threads/{thread.id}/")
    expect(page.get_by_text("Your login has ended")).to_be_visible()
    [item] = thread.batch["items"]
    assert leaver.request("PUT", f"items/{item['id']}/vote/", {"action": "approve"}).status_code == 401
    eventually(lambda: not thread.batch["items"][0]["votes"][0]["counts"], "her vote to stop counting")


def test_a_matching_name_or_address_takes_no_account_over_but_an_admin_can_link_one(console, root, arrive):
    console.client("lee", "admin")
    console.shell("User.objects.filter(username='lee').update(email='lee@example.com')")
    claims = {"preferred_username": "LEE", "email": "lee@example.com", "email_verified": True, "groups": ["support"]}
    assert signed_in_as(arrive(someone(), **claims)) == "LEE-2, reviewer"
    assert signed_in_as(arrive(someone(), preferred_username="console", groups=["audit"])) == "console-2, auditor"
    console.run("linkuser", "lee", subject := someone())
    assert signed_in_as(arrive(subject, groups=["support"])) == "lee, reviewer"
    refused = console.run("changepassword", "lee", input=f"{PASSWORD}\n" * 2, start_new_session=True, check=False)
    assert "has no password here" in refused.stderr


def test_the_last_admin_loses_their_rights_too(console, arrive):
    page = arrive(subject := someone(), preferred_username="last", groups=["Console Admins"])
    others = "User.objects.filter(role='admin').exclude(username='last')"
    console.shell(f"{others}.update(is_active=False)")
    try:
        arrive(subject, groups=[])
        page.goto("/admin/")
        assert "/login/" in page.url
    finally:
        console.shell(f"{others}.update(is_active=True)")


def test_someone_whom_an_admin_disabled_stays_out(console, arrive):
    arrive(subject := someone(), preferred_username="dee", groups=["support"])
    console.shell("User.objects.filter(username='dee').update(is_active=False)")
    arrive(subject, groups=[])
    expect(arrive(subject, groups=["support"]).get_by_text("An admin has disabled your account")).to_be_visible()


@pytest.mark.parametrize("path", ["/admin/approvals/user/", "/api/v1/docs/"])
def test_django_admin_and_the_api_reference_use_it_and_a_login_lasts_eight_hours(console, arrive, path):
    page = arrive(someone(), path, groups=["Console Admins"])
    assert page.url == console.url + path
    key = next(each["value"] for each in page.context.cookies() if each["name"] == "sessionid")
    left = console.shell(f"print((Session.objects.get(pk='{key}').expire_date - now()).total_seconds() / 3600)")
    assert float(left) == pytest.approx(8, abs=0.1)


def test_a_sign_in_that_is_refused_or_was_never_begun_here_lets_nobody_in(console, arrive):
    expect(arrive("").get_by_text("did not let you through")).to_be_visible()
    reply = httpx.get(f"{console.url}/login/callback/?code=x&state=y", trust_env=False)
    assert (reply.status_code, "in another browser" in reply.text) == (403, True)
    page = arrive(someone(), "/login/?next=//127.0.0.1:9/", groups=["support"])
    assert page.url == f"{console.url}/"


def test_with_passwords_off_their_logins_end_and_a_command_lets_an_admin_in_once(console, root, new_page):  # noqa: F811
    console.set_password("root")
    with Browser(console) as browser:
        assert browser.sign_in("root").status_code == 302
        console.kill()
        console.env |= {"CONSOLE_PASSWORDS": "false", "CONSOLE_URL": console.url}
        console.start()
        assert browser.get("/").status_code == 302
        assert 'type="password"' not in browser.get("/login/").text
        assert [browser.sign_in("root", path=path).status_code for path in ("/login/", "/admin/login/")] == [403, 403]
    link = console.run("signinlink", "root").stdout.strip()
    pages = [new_page(console.url) for _ in range(2)]
    for page in pages:
        page.goto(link)
    for page, heading in zip(pages, ("Inbox", "The sign-in did not go through"), strict=True):
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    actions = [each["action"] for each in root.all("audit/?action=user")[-2:]]
    assert actions == ["user.sign_in_link_issued", "user.signed_in_by_link"]
