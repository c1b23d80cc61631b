"""Only a stream's last run is news. What the runs before it merely repeated is taken out again."""

from .calls import Call, Sign
from .conversation import Conversation, Origin

_SECOND_RESULTS = (Sign.RESULT_AGAIN, Sign.RESULT_UNDER_NEW_ID)


def undo_repeats(conversation: Conversation, run_number: int) -> dict[str, Call]:
    """Returns, by call id, the old calls that the replay announced."""
    originals = {}
    for call in list(conversation.calls.values()):
        call.evidence = [e for e in call.evidence if e["run"] != run_number or e["kind"] not in _SECOND_RESULTS]
        if call.run_number == run_number:
            older = (each for each in conversation.occurrences(call.call_id) if each.run_number < run_number)
            if original := next(filter(call.repeats, older), None):
                originals[call.call_id] = original
                conversation.drop_call(call)
    old = {"", *(message.text for message in conversation.messages if message.run_number < run_number)}
    kept = []
    for message in conversation.messages:
        message.calls = [each for each in message.calls if each in conversation.calls]
        streamed_now = message.run_number == run_number and message.origin == Origin.AGENT
        if not streamed_now or message.calls or message.text not in old:
            kept.append(message)
    conversation.arrange(kept)
    return originals
