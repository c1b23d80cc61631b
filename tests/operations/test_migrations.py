"""What the migrations derive for data that the first release stored."""

from tests.gateway.chat import Chat
from tests.support.server import Console
from tests.support.streams import (
    FINISHED,
    STARTED,
    answering,
    asking_for,
    calling,
    executing,
    reports,
    snapshot,
)


def test_gated_tools_and_urls_are_noted_and_credentials_of_past_turns_are_deleted(tmp_path, scripted):
    with Console(tmp_path) as console:
        agent = scripted(executing(), asking_for("a"))
        over, waiting = (Chat(console, agent.url, forward_headers=["X-User"], hold_seconds=0) for _ in range(2))
        for chat in (over, waiting):
            chat.headers["X-User"] = "secret"
            chat.run("go")
        console.kill()
        console.shell("ThreadInput.objects.filter(sealed_headers='').update(sealed_headers='kept')")
        console.run("migrate", "approvals", "0001")
        console.start()
        stored = console.shell(
            "print([bool(each.sealed_headers) for each in ThreadInput.objects.order_by('thread')])\n"
            "print(*GatedTool.objects.values_list('agent__slug', 'name').get())\n"
            "print(Batch.objects.get().run.agent_url)"
        )
        assert stored.splitlines() == ["[False, True]", f"{waiting.slug} deploy", agent.url]


def test_an_echo_that_was_stored_without_the_payload_it_repeats_stays_an_echo(console, play):
    echo = '{"approved":true,"reason":"Fine."}'
    schema = {"properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}}}
    again = [STARTED, snapshot(calling("a"), answering("a", echo)), FINISHED]
    thread, _ = play(asking_for("a", responseSchema=schema), [STARTED, reports("a", echo), FINISHED], again)
    thread.submit({"action": "approve", "reason": "Fine."})
    console.shell(f"ToolCall.objects.filter(thread={thread.id!r}).update(sent_payloads=[])")
    thread.say("well?")
    assert thread.chips == [("a", "unconfirmed")]
