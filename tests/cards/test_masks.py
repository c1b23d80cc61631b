"""Editing around a mask, revealing it, and changing what is masked."""

import json
import uuid

import pytest

from tests.gateway.chat import Chat
from tests.support.requests import Asked, Program
from tests.support.shop import Shop, plan
from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, executing, paused, proposes, question, says
from tests.support.waiting import eventually

KEY = "sk-live-5f1c9a7e2b4d"
WITH_A_HIDDEN_PART = {"api_key": KEY, "command": f"curl -H 'Key: {KEY}' https://shop.test/"}


def vote_on(client, item, **vote):
    return client.request("PUT", f"items/{item['id']}/vote/", {"action": "approve", **vote})


def first_error(reply):
    error = reply.json()["errors"][0]
    return reply.status_code, error["code"], error["attr"]


def test_equal_secrets_have_equal_masks_in_any_thread(root, shop):
    slug = shop().slug
    values = ["hunter2", "hunter2", "hunter3"]
    masks = [root.start(slug, plan([{"password": each}])).batch["items"][0]["arguments"]["password"] for each in values]
    assert masks[0] == masks[1] != masks[2]


@pytest.mark.parametrize(
    ("edit", "place"),
    [
        (lambda mask: {"api_key": mask, "note": mask}, "note"),
        (lambda mask: {"other_key": mask}, "other_key"),
        (lambda mask: {"api_key": f"{mask}x"}, "api_key"),
        (lambda mask: {"api_key": mask[:-2]}, "api_key"),
        (lambda mask: {"api_key": mask[1:]}, "api_key"),
        (lambda mask: {"api_key": [mask]}, "api_key.0"),
        (lambda mask: {"api_key": "[masked 00000000]"}, "api_key"),
    ],
)
def test_a_mask_out_of_its_place_is_refused(root, shop, edit, place):
    [item] = root.start(shop().slug, plan([{"api_key": KEY, "note": "hello"}])).batch["items"]
    reply = vote_on(root, item, edited_arguments=edit(item["arguments"]["api_key"]))
    assert first_error(reply) == (400, "misplaced_mask", f"edited_arguments.{place}")


def test_arguments_that_come_back_as_shown_are_no_edit(root, shop):
    agent = shop(tools={"refund": {"mask": ["card"]}})
    thread = root.start(agent.slug, plan([{"card": 4111111111111111}]))
    shown = thread.batch["items"][0]["arguments"]
    assert thread.vote(0, "approve", edited_arguments=shown)["decision"]["edited_arguments"] is None
    thread.submit({"action": "approve", "edited_arguments": {**shown, "amount": 5}})
    assert agent.ran == [{"card": 4111111111111111, "amount": 5}]


def test_a_second_approver_agrees_with_a_secret_that_they_cannot_see(root, ann, bob, shop):
    agent = shop(required_approvals=2)
    thread = root.start(agent.slug, plan([{"password": "old"}]))
    [vote] = thread.seen_by(ann).vote(0, "approve", edited_arguments={"password": KEY})["votes"]
    assert KEY not in str(vote)
    thread.seen_by(bob).submit({"action": "approve", "edited_arguments": vote["edited_arguments"]})
    assert agent.ran == [{"password": KEY}]


def test_an_edit_inside_an_answer_keeps_its_masks_and_no_other_field_takes_one(root, play):
    schema = {**EDITABLE, "required": ["approved", "ticket"], "properties": {**EDITABLE["properties"], "ticket": {}}}
    proposal = proposes("a", arguments=json.dumps({"token": KEY, "size": 1}))
    thread, agent = play([STARTED, *proposal, paused(approval("a", responseSchema=schema))], executing("a"))
    [item] = thread.batch["items"]
    answer = {"approved": True, "ticket": item["arguments"]["token"]}
    assert first_error(vote_on(root, item, action="respond", payload=answer))[:2] == (400, "misplaced_mask")
    answer = {"approved": True, "ticket": "T-1", "editedArgs": {**item["arguments"], "size": 2}}
    thread.submit({"action": "respond", "payload": answer})
    assert agent.requests[1]["resume"][0]["payload"]["editedArgs"] == {"token": KEY, "size": 2}


@pytest.mark.parametrize(
    "arguments",
    [
        WITH_A_HIDDEN_PART,
        {"password": "DROP TABLE orders;", "sql": "DROP TABLE orders;"},
        {"command": 'echo {"password": "$(reboot)"}'},
        {"token": KEY, KEY: "as a key"},
    ],
)
def test_nobody_approves_what_a_mask_has_hidden_before_they_reveal_it(root, ann, bob, shop, arguments):
    agent = shop()
    thread = root.start(agent.slug, plan([arguments])).seen_by(ann)
    [item] = thread.batch["items"]
    assert item["needs_reveal"]
    assert ann.refusal(*thread.submission("approve")) == (409, "reveal_required")
    assert bob.ok("POST", f"tool-calls/{item['tool_call']}/reveal/")["arguments"] == arguments
    assert first_error(vote_on(ann, item))[1] == "reveal_required"
    assert vote_on(ann, item, action="reject").is_success

    assert ann.ok("POST", f"items/{item['id']}/reveal/")["arguments"] == arguments
    thread.submit({"action": "approve", "edited_arguments": {**item["arguments"], "dry_run": False}})
    assert agent.ran == [{**arguments, "dry_run": False}]
    assert [each["actor"] for each in root.all(f"audit/?thread={thread.id}&action=call.revealed")] == ["bob", "ann"]


def test_a_colleagues_edit_cannot_hide_behind_a_mask(root, ann, bob, shop):
    thread = root.start(shop(required_approvals=2).slug, plan([{"password": "old", "sql": "SELECT 1"}]))
    [item] = thread.batch["items"]
    assert not item["needs_reveal"]
    bob.ok("POST", f"items/{item['id']}/reveal/")
    hidden = dict.fromkeys(("password", "sql"), "DROP TABLE orders;")
    shown = vote_on(ann, item, edited_arguments=hidden).json()["votes"][0]["edited_arguments"]
    assert first_error(vote_on(bob, item, edited_arguments=shown))[1] == "reveal_required"
    assert bob.ok("POST", f"items/{item['id']}/reveal/")["votes"][0]["edited_arguments"] == hidden
    assert vote_on(bob, item, edited_arguments=shown).json()["decision"]["by"] == ["ann", "bob"]


def test_a_question_that_stands_for_open_calls_must_be_revealed_too(root, play):
    proposal = proposes("a", arguments=json.dumps(WITH_A_HIDDEN_PART))
    thread, _ = play([STARTED, *proposal, paused(question({"type": "string"}))])
    [item] = thread.batch["items"]
    assert first_error(vote_on(root, item, action="respond", payload="yes"))[1] == "reveal_required"
    assert root.ok("POST", f"items/{item['id']}/reveal/")["open_calls"][0]["arguments"] == WITH_A_HIDDEN_PART
    assert vote_on(root, item, action="respond", payload="yes").is_success


def test_a_rule_decides_on_the_true_values(root, shop):
    agent = shop(rules=[{"name": "live", "when": "args.api_key.startsWith('sk-live')", "then": "approve"}])
    root.start(agent.slug, plan([WITH_A_HIDDEN_PART])).wait_for_runs(2)
    assert agent.ran == [WITH_A_HIDDEN_PART]


def test_a_program_and_a_chat_get_the_true_values(console, app, ann, scripted):
    with Program(console) as program:
        call = {"tool": "rotate", "arguments": {"token": KEY}, "before": {"token": "the-one-before-it"}}
        asked = Asked(app, app.ok("POST", "requests/", {"agent": program.slug, "calls": [call], "message": KEY}))
        batch = asked.thread.seen_by(ann).batch
        assert "the-one-before-it" not in str(batch)
        assert KEY not in f"{batch} {asked.thread.now()}"
        program.decide("approve")
        assert asked.permit(0).json()["arguments"] == {"token": KEY}
        asked.receipt(0, result='{"refresh_token": "short"}').raise_for_status()
        assert "short" not in str(asked.thread.rows("tool-calls"))

    chat = Chat(console, scripted(always=Shop()).url, hold_seconds=0)
    chat.run(plan([{"token": KEY}]))
    assert json.loads(chat.messages[1]["toolCalls"][0]["function"]["arguments"]) == {"token": KEY}


def test_a_change_of_masks_reaches_stored_threads_and_can_be_undone(console, root, ann, shop, pages_of):
    agent, account = shop(), f"XX00{uuid.uuid4().hex}"
    thread = root.start(agent.slug, plan([{"iban": account}])).seen_by(ann)
    thread.submit("approve")

    def places():
        shown = {name: thread.rows(name) for name in ("batches", "tool-calls", "audit")}
        shown |= {"title": thread.now(), "messages": ann.all(f"threads/{thread.id}/messages/")}
        shown["raw"] = ann.http.get(f"threads/{thread.id}/events/").text
        found = {name for name, value in shown.items() if account in str(value)}
        return found | ({"search"} if thread.id in pages_of(ann).get(f"/?view=history&q={account}").text else set())

    everywhere = places()
    assert everywhere == {"batches", "tool-calls", "audit", "title", "messages", "raw", "search"}
    agent.change(tools={"refund": {"mask": ["iban"]}})
    assert places() == set()
    assert account in root.http.get(f"threads/{thread.id}/events/").text
    agent.change(tools={})
    assert places() == everywhere - {"raw"}


def test_a_long_history_is_masked_in_the_background(console, root):
    with Program(console) as program:
        account = f"XX00{uuid.uuid4().hex}"
        oldest = program.ask(account, message=f"Pay {account}")
        console.shell(
            f"first = Thread.objects.get(pk='{oldest.id}')\n"
            "Thread.objects.bulk_create(Thread(agent=first.agent, requester=first.requester, external_id=str(number))"
            " for number in range(2500))"
        )
        program.change(tools={"deploy": {"mask": ["target"]}})
        assert account not in str(oldest.thread.rows("tool-calls"))
        eventually(lambda: account not in oldest.thread.now()["title"], "the oldest thread's title")
        console.shell(f"Thread.objects.filter(agent__slug='{program.slug}', turn=0).delete()")


def test_erasing_a_thread_forgets_its_secrets(console, root, shop):
    thread = root.start(shop().slug, plan([{"token": KEY}]))
    thread.submit("approve")
    root.ok("POST", f"threads/{thread.id}/erase/")
    assert console.shell(f"print(Secret.objects.filter(thread='{thread.id}').count())") == "0"


def test_search_finds_any_word_that_a_requester_wrote(root, ann, play, pages_of):
    word, later = f"Größe{uuid.uuid4().hex}", uuid.uuid4().hex
    thread, _ = play(executing(), executing())
    thread.say(f"{'padding ' * 100}{word}")
    assert thread.id in pages_of(ann).get("/", params={"view": "history", "q": word.upper()}).text
    assert thread.id not in pages_of(ann).get("/", params={"view": "history", "q": later}).text


@pytest.mark.parametrize(
    "asked",
    [
        {"message": f"Rotate to {KEY}?", "metadata": {"args": {"api_key": KEY}}},
        {"message": f'Call rotate with {{"api_key": "{KEY}"}}?'},
        {"value": {"password": KEY, "sql": KEY}},
    ],
)
def test_a_question_can_bring_a_secret_too_and_is_revealed_before_it_is_answered(ann, play, asked):
    thread, _ = play([STARTED, paused(question({"type": "string"}, **asked))])
    [item] = thread.batch["items"]
    assert KEY not in str(item)
    assert ann.refusal("GET", f"threads/{thread.id}/events/")[0] == 403
    assert first_error(vote_on(ann, item, action="respond", payload="yes"))[1] == "reveal_required"
    assert KEY in str(ann.ok("POST", f"items/{item['id']}/reveal/"))


def test_a_colleagues_answer_cannot_hide_behind_a_mask(ann, bob, play):
    thread, _ = play([STARTED, paused(question({"type": "object"}))], required_approvals=2)
    hidden = dict.fromkeys(("password", "sql"), "DROP TABLE orders;")
    [vote] = thread.seen_by(ann).vote(0, "respond", payload=hidden)["votes"]
    reply = vote_on(bob, thread.batch["items"][0], action="respond", payload=vote["payload"])
    assert first_error(reply)[1] == "reveal_required"


def test_a_frameworks_copy_of_the_arguments_does_not_undo_an_unmask(play):
    arguments = {"token": "GOLDCOIN-2030-SERIES"}
    asked = approval("a", metadata={"call": {"arguments": arguments}})
    stream = [STARTED, *proposes("a", arguments=json.dumps(arguments)), paused(asked)]
    thread, _ = play(stream, tools={"deploy": {"unmask": ["token"]}})
    assert thread.batch["items"][0]["arguments"] == arguments


def test_a_secret_is_known_even_if_its_arguments_never_close(root, play):
    thread, _ = play([STARTED, *proposes("a", arguments=f'{{"token": "{KEY}'), *says(f"It is {KEY}!"), FINISHED])
    thread.rested()
    assert KEY not in str(root.all(f"threads/{thread.id}/messages/"))


def test_a_repeated_answer_is_masked_as_things_are_now(root, shop):
    agent = shop()
    thread = root.start(agent.slug, plan([{"iban": "XX00123456789012"}]))
    submission = thread.submission("approve")
    assert "XX001" in root.request(*submission, Idempotency_Key="once").text
    agent.change(tools={"refund": {"mask": ["iban"]}})
    again = root.request(*submission, Idempotency_Key="once")
    assert (again.status_code, "XX001" in again.text) == (202, False)
