"""What each release stored opens whole, and its work goes on. Releases are installed from the git history."""

import json

import pytest

from tests.gateway.chat import Chat, results
from tests.rules.support import LARGE
from tests.support.agent import Plain
from tests.support.client import Client
from tests.support.releases import release
from tests.support.server import COMMAND, Console
from tests.support.shop import Shop, plan
from tests.support.streams import (
    EDITABLE,
    FINISHED,
    STARTED,
    answering,
    asking_for,
    calling,
    executing,
    proposes,
    reports,
    says,
    snapshot,
)
from tests.team.support import Browser

from .rig import tables_holding

RELEASES = ["aa372ef", "a6a2b4c"]
LISTS = ("agents", "threads", "batches", "runs", "tool-calls", "findings", "audit")
REWORDED = {"known_limits"}
CHART = [{"name": "chart", "description": ""}]


def everything(admin):
    found = {name: admin.all(f"{name}/") for name in LISTS}
    for run in found["runs"]:
        found[run["id"]] = [admin.get(f"runs/{run['id']}/"), *admin.all(f"runs/{run['id']}/events/")]
    return found | {thread["id"]: admin.all(f"threads/{thread['id']}/messages/") for thread in found["threads"]}


def assert_kept(new, old):
    """Fields may have been added to a row, and to a batch's items."""
    for name, rows in old.items():
        assert len(new[name]) == len(rows), name
        for now, before in zip(new[name], rows, strict=True):
            kept = before.keys() - REWORDED - {"items"}
            assert {key: now[key] for key in kept} == {key: before[key] for key in kept}
            if "items" in before:
                assert_kept({"items": now["items"]}, {"items": before["items"]})


@pytest.mark.parametrize("commit", RELEASES)
def test_data_and_backups_open_whole_and_each_thread_goes_on(tmp_path, scripted, commit, monkeypatch):
    monkeypatch.setattr(Client, "register", Client.register_with_defaults)  # the first release has fewer settings
    console = Console(tmp_path)
    console.command = release(commit)
    with console:
        root, ann, bob = console.admin, console.client("ann"), console.client("bob")
        talk = [STARTED, *says("naïve 日本 \0"), FINISHED]
        strict = root.start(
            root.register(scripted(talk, asking_for("a"), executing("a")).url, allow_self_approval=False)
        )
        strict.rested()
        strict.seen_by(ann).say("again")
        stalled = root.start(root.register(scripted(asking_for("a"), Plain(401), executing("a"), talk).url))
        stalled.submit("approve")
        agents = (
            scripted(asking_for("a"), executing("a")),
            scripted([STARTED, *proposes("c", name="chart"), FINISHED], talk),
        )
        waiting, over = (Chat(console, each.url, forward_headers=["X-User"], hold_seconds=0) for each in agents)
        for chat in (waiting, over):
            chat.headers["X-User"] = "secret"
            chat.run("go", tools=CHART, forwardedProps={"plan": "gold"})
        done = root.start(root.register(scripted(asking_for("hush-hush"), executing("hush-hush")).url), "hush-hush")
        root.request(*done.submission({"action": "approve", "reason": "hush-hush"}), Idempotency_Key="once")
        trail = root.all(f"audit/?agent={done.rested()['agent']}")
        root.ok("PATCH", f"agents/{done.now()['agent']}/", {"slug": "renamed"})
        before = everything(root)
        console.run("backup", str(tmp_path / "old.backup"))

        console.upgrade_to(COMMAND)
        assert_kept(everything(root), before)
        assert root.get("insights/")["endings"]["executed"] == 1
        assert console.shell("print(Turn.objects.exclude(sealed_headers='').get().thread_id)") == waiting.thread.id
        assert ann.refusal(*strict.submission("approve")) == (403, "self_approval")
        strict.seen_by(bob).submit("approve")
        stalled.recover()
        waiting.thread.submit("approve")
        assert strict.chips == stalled.chips == waiting.thread.chips == [("a", "executed")]
        assert (agents[0].headers[1]["x-user"], agents[0].requests[1]["forwardedProps"]) == ("secret", {"plan": "gold"})
        waiting.run()
        assert len(results(waiting.messages)) == 1
        over.run(messages=[*over.messages, answering("c", "drawn")], tools=CHART)
        assert over.thread.chips == [("c", "executed")]
        assert stalled.say("thanks")["status"] == "idle"
        assert [each["id"] for each in root.all("audit/?agent=renamed")[:-1]] == [each["id"] for each in trail]
        console.run("erase", "--thread", done.id)
        assert tables_holding(console, "hush-hush") == set()

        console.kill()
        console.run("restore", str(tmp_path / "old.backup"), "--replace")
        console.start()
        assert console.shell("print(*set(GatedTool.objects.values_list('name', flat=True)))") == "deploy"
        assert [run["id"] for run in root.all("runs/")] == [run["id"] for run in before["runs"]]
        assert (strict.status, strict.chips) == ("blocked", [("a", "unconfirmed")])


def test_stored_votes_and_rules_meet_todays_rules(tmp_path, scripted):
    console = Console(tmp_path)
    console.command = release("a6a2b4c")
    with console:
        root, shop = console.admin, Shop(EDITABLE | {"required": ["approved", "ticket"]})
        slug = root.register_with_defaults(scripted(always=shop).url, rules=[LARGE])
        edited = root.start(slug, plan([20]))
        edited.vote(0, "respond", payload={"approved": True, "ticket": "T", "editedArgs": {"amount": 50_000}})
        takes_text = scripted(asking_for("a", responseSchema={"type": ["string", "boolean"]}))
        answered = root.start(root.register(takes_text.url))
        answered.vote(0, "respond", payload="only in staging")
        outdated = {"name": "old", "when": "args.tags.existsOne(tag, tag == 1)", "then": "approve"}
        lenient = root.register(scripted(always=Shop()).url, rules=[outdated])

        console.upgrade_to(COMMAND)
        assert [root.get(f"agents/{slug}/")[name] for name in ("recovery", "on_client_stop")] == ["manual", "note"]
        assert root.refusal(*edited.submission()) == root.refusal(*answered.submission()) == (409, "undecided_items")
        assert root.start(lenient, plan([{"tags": [1]}])).batch["items"][0]["decision"] is None
        console.set_password("root")
        with Browser(console) as browser:
            browser.sign_in("root")
            assert "until it is mended" in browser.get(f"/agents/{lenient}/").text
    assert shop.ran == []


def test_secrets_that_a_dropped_key_left_to_the_generated_one_open_with_the_given_key(tmp_path, scripted):
    console, agent = Console(tmp_path, CONSOLE_SECRET_KEY="$ecret"), scripted(always=executing())
    console.command = release("a6a2b4c")
    with console:
        slug = console.admin.register(agent.url, headers={"X-Key": "hunter2"})
        console.upgrade_to(COMMAND)
        console.kill()
        (tmp_path / "data/secret_key").unlink()  # as on a new host
        console.start()
        console.admin.start(slug).rested()
    assert agent.headers[0]["x-key"] == "hunter2"


def test_what_the_first_release_stored_in_its_own_shapes_reads_as_before(tmp_path, scripted):
    echo = '{"approved":true,"reason":"Fine."}'
    schema = {"properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}}}
    asks = asking_for("a", responseSchema=schema)
    echoing = scripted(
        asks, [STARTED, reports("a", echo), FINISHED], [STARTED, snapshot(calling("a"), answering("a", echo)), FINISHED]
    )
    takes_reasons = scripted(asks, executing())
    console = Console(tmp_path)
    console.command = release("aa372ef")
    with console:
        root = console.admin
        echoed, waiting = (root.start(root.register_with_defaults(each.url)) for each in (echoing, takes_reasons))
        echoed.submit({"action": "approve", "reason": "Fine."})
        waiting.rested()

        console.upgrade_to(COMMAND)
        echoed.say("well?")
        assert echoed.chips == [("a", "unconfirmed")]
        waiting.submit({"action": "reject", "reason": "No."})
        assert takes_reasons.requests[1]["resume"][0]["payload"] == {"approved": False, "reason": "No."}


def test_submitters_rulings_and_packed_texts_keep_their_meaning(tmp_path, scripted):
    console = Console(tmp_path)
    console.command = release("a6a2b4c")
    with console:
        root, rules = console.admin, [{"name": "small", "when": "args.amount < 50", "then": "approve"}, LARGE]
        slug = root.register(scripted(always=Shop()).url, rules=rules)
        by_rules, by_reviewer, withdrawn, expired, large = (
            root.start(slug, plan([amount])) for amount in (5, 60, 60, 60, 5000)
        )
        by_rules.wait_for_runs(2)
        by_reviewer.submit("approve")
        for thread in (withdrawn, expired, large):
            thread.rested()
        root.ok("POST", f"threads/{withdrawn.id}/withdraw/", {})
        console.expire(expired, 0)
        expired.wait_for_runs(2)
        withdrawn.rested()
        text = json.dumps([['{"id": "0123456789abcdef", "text": \0"}'], ["long"]])
        console.shell(
            f"import zlib; Event.objects.filter(thread={large.id!r}, sequence=1)"
            f".update(packed_data=zlib.compress({text.encode()!r}))"
        )
        before = everything(root)

        console.upgrade_to(COMMAND)
        assert_kept(everything(root), before)
        submitters = console.shell("print(*Batch.objects.order_by('thread').values_list('submitted_as', flat=True))")
        assert submitters.split() == ["rules", "reviewer", "withdrawal", "expiry"]
        assert root.all(f"threads/{large.id}/events/")[0]["data"] == '{"id": "0123456789abcdef", "text": "long"}'
        assert large.vote(0, "reject")["decision"]["action"] == "reject"


def test_a_secret_that_an_earlier_release_stored_is_masked_and_its_call_is_an_earlier_one(tmp_path, scripted):
    console, shop, arguments = Console(tmp_path), Shop(), {"api_key": "sk-live-5f1c9a7e2b4d"}
    console.command = release("a6a2b4c")
    with console:
        root, ann = console.admin, console.client("ann")
        slug = root.register(scripted(always=shop).url)
        ran, waiting = (root.start(slug, plan([arguments])) for _ in range(2))
        ran.submit("approve"), waiting.rested()

        console.upgrade_to(COMMAND)
        shown = [ann.all(f"{name}/") for name in LISTS] + [ann.all(f"threads/{ran.id}/messages/")]
        assert "sk-live" not in str(shown)
        assert ann.refusal("GET", f"threads/{ran.id}/events/")[0] == 403
        assert [each["thread"] for each in waiting.batch["items"][0]["earlier_calls"]] == [ran.id]
        waiting.submit("approve")
    assert shop.ran == [arguments] * 2
