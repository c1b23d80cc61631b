"""What the console sends, and what its tests pretend to receive, against the `openai` package's own types."""

from openai.types.responses import ResponseInputItem, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from tests.gateway.chat import Chat, user

from .streams import asking, failing, mcp_call, message, output, request, response

ATTACHMENTS = [
    {"type": kind, "source": {"type": source, "value": "AAAA", "mimeType": "x/y"}}
    for kind in ("image", "document", "audio")
    for source in ("url", "data", "file")
]


def test_the_scripted_streams_are_what_a_host_sends():
    items = [message("Hello"), request("a"), mcp_call("a", output="done"), output("a")]
    for event in [*asking("a"), *response(*items), *failing("Down.")]:
        TypeAdapter(ResponseStreamEvent).validate_python(event)


def test_each_body_is_what_a_host_takes(console, root, scripted):
    replies = [asking("a", "b", before=[message("May I?")]), asking("c"), response(output("c")), response()]
    server = scripted(*replies)
    rules = [{"name": "No b", "tool": "deploy", "when": "args.target == 'b'", "then": "reject", "reason": "Not b."}]
    chat = Chat(console, f"{server.url}responses", rules=[*rules, {"name": "All", "tool": "deploy", "then": "approve"}])
    chat.messages.append(user([{"type": "text", "text": "See these."}, *ATTACHMENTS]))
    chat.run()
    chat.run("thanks")

    assert len(server.requests) == len(replies)
    for body in server.requests:
        assert body.keys() <= ResponseCreateParamsStreaming.__annotations__.keys()
        for item in body["input"]:
            read = TypeAdapter(ResponseInputItem).validate_python(item)
            assert (read.model_extra, read.model_dump(exclude_unset=True)) == ({}, item)
