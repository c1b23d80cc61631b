"""Finding what is new in a client's messages. Clients send the whole history every time, and cannot be trusted."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass

from approvals.core.calls import Call, CallStatus, EventRef
from approvals.core.runs import Origin
from approvals.core.values import Json, digest

from .. import history
from ..content import clean_content
from ..conversation import Conversation, Message
from ..dialects.base import Dialect
from ..run import RunFacts
from ..stream.evidence import EvidenceRecorder
from ..stream.snapshots import report_of
from .unique_ids import UniqueIds, original

_PLAIN_ROLES = ("assistant", "system", "developer")
_ANSWERED_EARLIER = {
    "id": "",
    "role": "assistant",
    "content": (
        f"{history.NOTE_PREFIX}The message above was answered earlier, and that answer is not recorded here. "
        "Its tool calls may have run, and must not be made again unless the user asks anew."
    ),
}


@dataclass
class ClientMessageIds:
    """The ids that a client gave to its own messages. Agents change those ids, and may reword the messages."""

    # These are by message number: the client's id, and the digest of the content as sent.
    by_number: dict[str, list[str]]

    def remember(self, message: Message, sent: Json) -> None:
        self.by_number[str(message.number)] = [sent["id"], digest(sent["content"])]

    def is_a_reviewers(self, message: Message, conversation: Conversation) -> bool:
        """Say whether a person sent the message who is not the requester, who always sends a thread's first."""
        if message.origin != Origin.USER or str(message.number) in self.by_number:
            return False
        first = next(each for each in conversation.messages if each.origin == Origin.USER)
        return message.author != first.author

    def ids(self, conversation: Conversation) -> dict[int, str]:
        """Give, by number, the id under which a client gets each message that must keep one."""
        ids = {}
        taken = {""}
        for message in sorted(conversation.messages, key=lambda message: message.number):
            own = self.by_number.get(str(message.number), [""])[0]
            if own not in taken or message.role == "user":
                if own in taken:
                    ids[message.number] = f"console-user-{message.number}"
                else:
                    ids[message.number] = own
                taken.add(own)
        return ids


@dataclass(frozen=True)
class Unseen:
    """The messages of a client's that the thread does not have."""

    history: list[Json]  # These are up to the last reply, so the agent must not act on them.
    new: list[Json]


def opening_messages(messages: list[Json]) -> Unseen:
    """Find what a new thread begins with: the user's messages, and the plain text around them."""
    answered = _last_answer(messages) + 1
    if not any(each["role"] == "user" for each in messages[:answered]):
        answered = 0  # A greeting answers nothing.
    return Unseen(_as_history(messages[:answered]), [each for each in messages[answered:] if _is_plain(each)])


def unseen_messages(
    messages: list[Json], conversation: Conversation, client_ids: ClientMessageIds, *, was_cut_short: bool
) -> Unseen:
    """Find the user's messages after the last one that the thread has.

    One that the client's own history shows as answered is never new. The thread lacks it after a restore. If its own
    last turn `was_cut_short` by that, it also lacks the rest of that turn.
    """
    places = _places_of_unknown(messages, conversation, client_ids)
    if not places:
        return Unseen([], [])
    known_ids = _ids_shown(conversation, client_ids)
    answered = _last_answer(messages, known_ids)
    past = _as_history(messages[places[0] : answered + 1])
    may_have_gone_on = was_cut_short or any(conversation.in_flight())
    if may_have_gone_on and _shows_lost_reply(messages[: places[0]], conversation, known_ids):
        past.insert(0, _ANSWERED_EARLIER)
    return Unseen(past, [messages[at] for at in places if at > answered])


def _shows_lost_reply(messages: list[Json], conversation: Conversation, known_ids: Container[str]) -> bool:
    has_reply = _last_answer(_since_last_message(messages), known_ids) >= 0
    is_unanswered = [each.role for each in conversation.messages[-1:]] == ["user"]
    return (has_reply and is_unanswered) or _shows_lost_calls(messages, conversation)


def _shows_lost_calls(messages: list[Json], conversation: Conversation) -> bool:
    """Say whether the client has, since its last message, the result of a call that the thread has never seen."""
    call_ids = [each["toolCallId"] for each in _since_last_message(messages) if each["role"] == "tool"]
    return any(not (conversation.latest(each) or conversation.latest(original(each))) for each in call_ids)


def _since_last_message(messages: list[Json]) -> list[Json]:
    spoke_at = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=-1)
    return messages[spoke_at + 1 :]


def _ids_shown(conversation: Conversation, client_ids: ClientMessageIds) -> set[str]:
    """Find the ids under which a client may hold the thread's messages: those of a snapshot, and those of a stream."""
    streamed = UniqueIds()
    in_snapshot = {each["id"] for each in history.render(conversation, for_agent=False)}
    in_stream = {streamed.take(message.message_id) for message in conversation.messages}
    return {*in_snapshot, *in_stream, *client_ids.ids(conversation).values()}


def _last_answer(messages: list[Json], known_ids: Container[str] = ()) -> int:
    """Find the place of the last reply: an assistant's text or call. A result alone may be a client's own.

    A reply that the thread has cannot be to a message that it lacks, though it may have streamed in after that one.
    """
    last = -1
    listed = set()
    for at, each in enumerate(messages):
        is_known = each["id"] in known_ids and each["id"] not in listed
        if each["role"] == "assistant" and (each["content"] or each["hasCalls"]) and not is_known:
            last = at
        listed.add(each["id"])
    return last


def _is_plain(message: Json) -> bool:
    return message["role"] == "user" or (message["role"] in _PLAIN_ROLES and bool(message["content"]))


def _as_history(messages: list[Json]) -> list[Json]:
    """Leave out the calls, which the console did not see. A note stands for a reply that had nothing else."""
    kept: list[Json] = []
    for each in messages:
        if _is_plain(each):
            kept.append(each)
        elif each.get("hasCalls") and kept and kept[-1]["role"] != "assistant":
            kept.append(_ANSWERED_EARLIER)
    return kept


def _places_of_unknown(messages: list[Json], conversation: Conversation, client_ids: ClientMessageIds) -> list[int]:
    """Find where the user's messages stand that come after the last one that the thread already has."""
    unmatched: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    shown = client_ids.ids(conversation)
    for message in conversation.messages:
        if message.role == "user":
            now = digest(clean_content(message.body.get("content")))
            own_id, as_sent = client_ids.by_number.get(str(message.number), [message.message_id, now])
            for key in {(own_id, as_sent), (shown[message.number], as_sent), (shown[message.number], now)}:
                unmatched[key].append(message.number)
    ids = {key[0] for key in unmatched} - {""}
    contents = {key[1] for key in unmatched}
    replied_at = max((at for at, each in enumerate(messages) if _is_reply(each)), default=-1)
    spoke_at = max((at for at, each in enumerate(messages) if each["role"] == "user"), default=-1)

    places: list[int] = []
    matched: set[int] = set()
    for at, each in enumerate(messages):
        if each["role"] != "user":
            continue
        key = (each["id"], digest(each["content"]))
        candidates = unmatched.get(key, deque())
        while candidates and candidates[0] in matched:
            candidates.popleft()
        if candidates:
            number = candidates[0]
        else:
            number = None
        # Further up, either half is enough: some clients tidy old text, and some make up ids for each request.
        tidied = key[0] in ids and at < max(spoke_at, replied_at)
        if number is not None or tidied or (key[1] in contents and at < replied_at):
            matched.add(number or 0)
            places.clear()
        else:
            places.append(at)
    return places


def _is_reply(message: Json) -> bool:
    return message["role"] == "tool" or (message["role"] == "assistant" and bool(message["content"]))


def new_results(
    messages: list[Json], conversation: Conversation, tools: Container[str], dialect: Dialect
) -> Iterator[tuple[Call, Json]]:
    """Give the client's results for the calls that wait for it, which are those of its own `tools`."""
    if _shows_lost_calls(messages, conversation):
        return  # The agent has had these results, and would do again what it did with them.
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
        finished = [each for each in conversation.occurrences(call.call_id) if not each.in_flight]
        earlier = [history.tool_message(each, for_agent=False) for each in finished]
        old = result["content"] in [each["content"] for each in earlier] or _is_note(result)
        if len(offered[call.call_id]) > len(earlier) or not old:
            yield call, result


def _is_note(result: Json) -> bool:
    return isinstance(result["content"], str) and result["content"].startswith(history.NOTE_PREFIX)


def record_result(conversation: Conversation, call: Call, result: Json) -> None:
    report = report_of(result, EventRef(call.run_number, source="client"), result["id"])
    EvidenceRecorder(conversation, RunFacts(0)).record(call, report)
