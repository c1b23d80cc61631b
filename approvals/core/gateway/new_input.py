"""Finding what is new in a client's messages. Clients send the whole history every time, and cannot be trusted."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass

from ..calls import Call, CallStatus, EventRef
from ..conversation import Conversation, Message
from ..dialects.base import Dialect
from ..outcome.evidence import EvidenceRecorder
from ..resume import history
from ..runs import Run
from ..stream.content import clean_content
from ..stream.snapshots import report_of
from ..values import Json, digest
from .unique_ids import original

_PLAIN_ROLES = ("assistant", "system", "developer")


@dataclass
class ClientMessageIds:
    """The ids that a client gave to its own messages. Agents change those ids, and may reword the messages."""

    by_number: dict[str, list[str]]  # by message number: the client's id, and the digest of the content as sent

    def remember(self, message: Message, sent: Json) -> None:
        self.by_number[str(message.number)] = [sent["id"], digest(sent["content"])]

    def ids(self, conversation: Conversation) -> dict[int, str]:
        """By number, the id under which a client gets each message that must keep one."""
        ids, taken = {}, {""}
        for message in sorted(conversation.messages, key=lambda message: message.number):
            own = self.by_number.get(str(message.number), [""])[0]
            if own not in taken or message.role == "user":
                ids[message.number] = f"console-user-{message.number}" if own in taken else own
                taken.add(own)
        return ids


def opening_history(messages: list[Json]) -> list[Json]:
    """What a new thread begins with: the user's messages, and the plain text around them."""
    return [each for each in messages if each["role"] == "user" or (each["role"] in _PLAIN_ROLES and each["content"])]


def new_messages(messages: list[Json], conversation: Conversation, client_ids: ClientMessageIds) -> list[Json]:
    """The user messages that come after the last one that the thread already has."""
    unmatched: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    shown = client_ids.ids(conversation)
    for message in conversation.messages:
        if message.role == "user":
            now = digest(clean_content(message.body.get("content")))
            own_id, as_sent = client_ids.by_number.get(str(message.number), [message.message_id, now])
            for key in {(own_id, as_sent), (shown[message.number], as_sent), (shown[message.number], now)}:
                unmatched[key].append(message.number)
    ids, contents = {key[0] for key in unmatched} - {""}, {key[1] for key in unmatched}
    replied_at = max((at for at, each in enumerate(messages) if _is_reply(each)), default=-1)
    spoke_at = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=-1)

    new: list[Json] = []
    matched: set[int] = set()
    for at, each in enumerate(messages):
        if each["role"] != "user":
            continue
        key = (each["id"], digest(each["content"]))
        candidates = unmatched.get(key, deque())
        while candidates and candidates[0] in matched:
            candidates.popleft()
        number = candidates[0] if candidates else None
        # Further up, either half is enough: some clients tidy old text, and some make up ids for each request.
        tidied = key[0] in ids and at < max(spoke_at, replied_at)
        if number is not None or tidied or (key[1] in contents and at < replied_at):
            matched.add(number or 0)
            new.clear()
        else:
            new.append(each)
    return new


def _is_reply(message: Json) -> bool:
    return message["role"] == "tool" or (message["role"] == "assistant" and bool(message["content"]))


def new_results(
    messages: list[Json], conversation: Conversation, tools: Container[str], dialect: Dialect
) -> Iterator[tuple[Call, Json]]:
    """The client's results for the calls that wait for it, which are those of its own `tools`."""
    offered: dict[str, list[Json]] = defaultdict(list)
    for each in messages:
        if each["role"] == "tool":
            known = conversation.latest(each["toolCallId"])
            offered[each["toolCallId"] if known else original(each["toolCallId"])].append(each)
    for call in conversation.in_flight():
        if call.status != CallStatus.WAITING or call.name not in tools or not offered[call.call_id]:
            continue
        result = offered[call.call_id][-1]
        result = {**result, "content": dialect.client_result(result["content"])}
        # An agent may use an id again, and the history still holds the result of its earlier call.
        earlier = [history.tool_message(each) for each in conversation.occurrences(call.call_id) if not each.in_flight]
        old = result["content"] in [each["content"] for each in earlier] or _is_note(result)
        if len(offered[call.call_id]) > len(earlier) or not old:
            yield call, result


def _is_note(result: Json) -> bool:
    return isinstance(result["content"], str) and result["content"].startswith(history.NOTE_PREFIX)


def record_result(conversation: Conversation, call: Call, result: Json) -> None:
    report = report_of(result, EventRef(call.run_number, source="client"), result["id"])
    EvidenceRecorder(conversation, Run(0)).record(call, report)
