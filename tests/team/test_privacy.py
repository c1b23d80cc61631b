"""Who may use an agent, and what its requesters and auditors are not shown."""

import html

import pytest

from tests.gateway.chat import Chat, results
from tests.guard.support import GUARDED, Grant, running
from tests.rules.support import SMALL
from tests.support.agent import Plain
from tests.support.client import Conversation
from tests.support.server import PASSWORD
from tests.support.shop import Shop, plan
from tests.support.streams import FINISHED, STARTED, asking_for, reports, run_error

from .support import Browser, unique
from .test_erasure import through_gateway

CARD = "4111111111111111"


def slugs(client):
    return {each["slug"] for each in client.all("agents/")}


def test_to_a_reviewer_outside_its_groups_an_agent_does_not_exist(console, staff, agent):
    server = agent(reviewer_groups=[staff.group().name])
    stranger, slug = staff.hire(password=PASSWORD), server.slug
    assert slug not in slugs(stranger)
    assert stranger.refusal("GET", f"agents/{slug}/") == (404, "not_found")
    assert stranger.refusal("POST", "threads/", {"agent": slug, "message": "a"}) == (400, "does_not_exist")
    assert through_gateway(console, stranger, slug, unique("thread")).status_code == 404
    with Browser(console) as browser:
        browser.sign_in(stranger.name)
        pages = ("/", "/agents/", "/start/", "/audit/", "/insights/")
        assert [path for path in pages if slug in browser.get(path).text] == []
        assert browser.get(f"/agents/{slug}/").status_code == 404
        assert "not one that you can use" in browser.get(f"/start/?agent={slug}").text
        assert browser.send_form("/start/", agent=slug, message="a").status_code == 400
    assert server.requests == []


@pytest.mark.parametrize("role", ["requester", "reviewer"])
def test_requester_groups_name_who_else_may_use_an_agent(staff, agent, role):
    users = staff.group()
    slug = agent(reviewer_groups=[staff.group().name], requester_groups=[users.name]).slug
    member, other = staff.hire(role, users), staff.hire(role)
    assert (slug in slugs(member), slug in slugs(other)) == (True, False)
    assert member.start(slug, "a").status == "waiting"
    assert other.refusal("POST", "threads/", {"agent": slug, "message": "a"}) == (400, "does_not_exist")


def test_the_trail_says_that_a_user_was_disabled(site, staff):
    leaver = staff.hire()
    staff.change(leaver, active=False)
    assert f"changed the user {leaver.name}: disabled" in site.get("/audit/?action=user.changed").text


def test_a_strangers_earlier_thread_stays_theirs_and_no_rule_approves_in_it(root, staff, scripted):
    shop, stranger = Shop(), staff.hire()
    slug = root.register(scripted(always=shop).url, rules=[SMALL])
    thread = stranger.start(slug, plan([10]))
    thread.rested()
    root.ok("PATCH", f"agents/{slug}/", {"reviewer_groups": [staff.group().name]})
    thread.say(plan([20]))
    assert (thread.status, shop.amounts) == ("waiting", [10])


def test_a_requester_does_not_learn_the_condition_that_approved_them(root, app, scripted):
    thread = app.start(root.register(scripted(always=Shop()).url, rules=[SMALL]), plan([10]))
    thread.rested()
    export = f"audit/export/?thread={thread.id}"
    for route in (f"audit/?thread={thread.id}", export, f"{export}&type=csv"):
        assert ("args.amount" in root.request("GET", route).text, "args.amount" in app.request("GET", route).text) == (
            True,
            False,
        )


@pytest.mark.parametrize(
    ("status", "reply"),
    [
        ("executed", [STARTED, reports("a", "Charged the card that ends in 1111."), FINISHED]),
        ("executed", [STARTED, FINISHED]),
        ("failed", [STARTED, reports("a", "Error: Function failed."), FINISHED]),
    ],
    ids=["masked", "unreported", "exception"],
)
def test_what_only_the_tool_said_is_for_reviewers(console, root, scripted, status, reply):
    def resume(_):
        return running("a", then=reply, status=status, result=CARD)(Grant(console, agent))

    agent = scripted(asking_for("a"), resume, [STARTED, FINISHED], reply_headers=GUARDED)
    chat = Chat(console, agent.url)
    stream = chat.start("go").held()
    chat.thread.submit("approve")
    stream.result()
    chat.run("And?")
    app, thread = console.client("app", "requester"), chat.thread.id
    routes = [f"{name}/?thread={thread}" for name in ("tool-calls", "findings", "audit", "messages", "events")]
    routes += [f"runs/{run['id']}/" for run in chat.thread.rows("runs")]
    assert [route for route in routes if CARD in app.request("GET", route).text] == []
    assert CARD not in str(results(chat.messages))
    assert CARD in root.request("GET", routes[0]).text


def test_a_key_in_an_agents_url_is_for_admins(root, staff):
    key, auditor = unique("key"), staff.hire("auditor")
    slug = root.register(f"http://127.0.0.1:9/run?code={key}")
    root.ok("PATCH", f"agents/{slug}/", {"url": f"http://127.0.0.1:9/other?code={key}"})
    routes = (f"agents/{slug}/", f"audit/?agent={slug}", f"audit/export/?agent={slug}&type=csv")
    assert [route for route in routes if key in auditor.request("GET", route).text] == []
    assert "127.0.0.1:9/other" in auditor.request("GET", routes[1]).text
    assert key in root.ok("GET", routes[0])["url"]


QUERY = "api-version=1&code=a-long-key%3D%3D"


@pytest.mark.parametrize(
    "reply",
    [
        Plain(404, f"No route for {html.escape(QUERY)}".encode()),
        Plain(403, b"The key a-long-key== has expired."),
        [STARTED, run_error(f"The request to /run?{QUERY} failed.")],
    ],
    ids=["a page", "decoded", "an event"],
)
def test_nor_is_it_kept_when_the_agent_quotes_it(root, scripted, reply):
    thread = root.start(root.register(f"{scripted(reply).url}?{QUERY}"))
    thread.rested()
    kept = str([thread.rows("runs"), thread.rows("findings"), root.all(f"threads/{thread.id}/events/")])
    assert ("a-long-key" in kept, "[hidden]" in kept) == (False, True)


def test_erasing_a_person_erases_one_and_their_name(console, root, staff, agent):
    slug, name = agent().slug, unique("Ann")
    shop, bank = staff.hire("requester"), staff.hire("requester")
    threads = [
        Conversation(root, client.ok("POST", "threads/", {"agent": slug, "message": "a", "on_behalf_of": each})["id"])
        for client, each in [(shop, name), (shop, name), (shop, name.lower()), (bank, name)]
    ]
    for thread in threads:
        thread.submit("approve")
    root.ok("POST", f"threads/{threads[1].id}/erase/")  # that leaves the name

    refused = console.run("erase", "--on-behalf-of", name, check=False)
    assert (refused.returncode, "fits 3 people" in refused.stderr, bank.name in refused.stderr) == (1, True, True)
    chosen = ("erase", "--on-behalf-of", name, "--requester", shop.name)
    listed = console.run(*chosen, "--dry-run").stdout
    assert (f"{threads[0].id}  {name}" in listed, threads[0].now()["erased_at"]) == (True, None)

    console.run(*chosen)
    assert "Nobody is named exactly" in console.run(*chosen, check=False).stderr
    assert [bool(each.now()["erased_at"]) for each in threads] == [True, True, False, False]
    assert [name in str([each.now(), each.rows("audit")]) for each in threads] == [False, False, False, True]


@pytest.mark.parametrize("field", ["client_tools", "forward_headers", "reviewer_groups", "requester_groups", "rules"])
def test_a_long_list_of_settings_gets_a_short_refusal(root, field):
    body = {"slug": unique("agent"), "url": "http://127.0.0.1:9/", field: [f"x-{n}" for n in range(20_000)]}
    reply = root.request("POST", "agents/", body)
    assert (reply.status_code, reply.json()["errors"][0]["attr"], len(reply.content) < 500) == (400, field, True)


def test_so_does_a_long_list_of_decisions(root, agent):
    route = f"batches/{root.start(agent().slug, 'a').batch['id']}/submit/"
    reply = root.request("POST", route, {"decisions": [{}] * 50_000})
    assert [each["detail"] for each in reply.json()["errors"]] == ["Give at most 500 of these."]
