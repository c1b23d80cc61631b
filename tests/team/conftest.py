import contextlib

import pytest

from tests.support.server import PASSWORD
from tests.support.streams import obedient
from tests.team.support import Browser, Inbox, Staff, unique


@pytest.fixture(scope="session")
def site(shared_console):
    """A browser in which the admin `chief` is signed in."""
    environment = {**shared_console.env, "DJANGO_SUPERUSER_PASSWORD": PASSWORD}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shared_console, "env", environment)
        shared_console.run("createsuperuser", "--noinput", "--username", "chief", "--email", "chief@example.com")
    with Browser(shared_console) as browser:
        assert browser.sign_in("chief").status_code == 302
        yield browser


@pytest.fixture
def staff(console, site):
    return Staff(console, site)


@pytest.fixture
def agent(root, scripted):
    """Registers a well-behaved agent, whose server has its `slug`. A message lists the targets to ask about."""

    def register(**settings):
        server = scripted(always=obedient)
        server.slug = root.register(server.url, **settings)
        return server

    return register


@pytest.fixture
def receiver(root):
    """Starts a receiver and adds it to the console for one agent. It has the console's answer as `added`."""
    with contextlib.ExitStack() as stack:

        def add(slug, *replies, url="http://{}/hook/s3cr3t-path", **settings):
            inbox = stack.enter_context(Inbox(*replies))
            body = {"name": unique("receiver"), "url": url.format(inbox.address), "agents": [slug], **settings}
            inbox.added = root.ok("POST", "receivers/", body)
            inbox.route = f"receivers/{inbox.added['id']}/"
            stack.callback(root.request, "DELETE", inbox.route)
            return inbox

        yield add
