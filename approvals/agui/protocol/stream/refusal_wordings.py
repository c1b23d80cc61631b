"""Telling an agent's note that a call was refused from the output of a call that ran anyway."""

import re

import regex

from approvals.core.calls import Call
from approvals.core.values import Json, as_dict, as_text, parsed

_WHO = r"(?:the |a )?(?:user|reviewer|approver|operator|human)"
_REFUSED = r"(?:denied|rejected|declined|refused)"
# "Cancelled" is also what tools say of orders, so it counts only for the call itself.
_CALL = r"(?:it|(?:(?:the|this|that) )?(?:(?:tool |function )?(?:call|execution)|tool|action|request|operation))"
# With none of these words, the sentence cannot go on to report an effect.
_GOING_ON = "and|but|so|yet|(?:al)?though|however|anyway|still|after|then|not|never|no|nothing|was|were|is|are|has"
_WORD = rf"(?!(?:{_GOING_ON})\b)[\w'`\"-]+"
_SUBJECT = rf"(?:(?:{_CALL}|permission|approval) |(?:(?!\S*\d+\b){_WORD} ){{1,4}}(?:was|has been) )?"
_SENTENCE = re.compile(
    "|".join(
        [
            rf"{_WHO} (?:has )?(?:{_REFUSED}|did not approve|didn't approve)(?:(?: {_WORD}){{1,10}}(?<!ed))?",
            rf"{_SUBJECT}(?:{_REFUSED}|not approved) by {_WHO}",
            rf"{_WHO} (?:has )?cancell?ed(?: {_CALL})?",
            rf"(?:{_CALL} (?:was |has been )?)?cancell?ed by {_WHO}",
        ]
    )
)
_DENIED = re.compile(rf"denied|(?:(?:execution|output|tool|call|user|approval|permission)[-_ .]?)+{_REFUSED}")
_LABELS = ("type", "state", "status", "outcome")
_EXPLANATIONS = ("error", "message", "reason")
_ONLY_ABOUT_THE_REFUSAL = frozenset(
    {*_LABELS, *_EXPLANATIONS, "denied", "rejected", "tool", "toolCallId", "toolName", "tool_call_id", "tool_name"}
)
_LONGEST = 2000
_PATTERN_SECONDS = 0.25
_ESCAPE_OR_PLAIN_BRACE = re.compile(r"(\\N\{|\\.)|\{(?!\d*,?\d*\})", re.DOTALL)


def sounds_refused(call: Call, text: str, refusal_pattern: str) -> bool:
    if len(text) > max(_LONGEST, 2 * len(call.reason)):
        return False
    value = parsed(text)
    text = (value if isinstance(value, str) else text).strip()
    return bool(
        (call.reason and text == call.reason.strip())
        or (refusal_pattern and _finds(refusal_pattern, text))
        or _is_refusal_sentence(text)
        or _is_typed_denial(as_dict(value))
    )


def opens_as_refusal(text: str) -> bool:
    """A match makes it doubtful that a call ran, and no more, because the rest may report a success."""
    opening = text[:_LONGEST].strip().lstrip('"').lower().removeprefix("error:")
    return _is_refusal_sentence(re.split(r"[.:;,!](?:\s|$)|\n", opening, maxsplit=1)[0])


def _is_refusal_sentence(text: str) -> bool:
    return bool(_SENTENCE.fullmatch(text.strip().lower().rstrip(".!")))


def _is_typed_denial(value: Json) -> bool:
    said = {key: as_text(value.get(key)).lower() for key in _LABELS}
    if any(_DENIED.fullmatch(said[key]) for key in ("type", "state")):
        return True
    # Tools also say "rejected" of orders and payments, so that counts only where nothing else is reported.
    labelled = any(_DENIED.fullmatch(word) or word == "rejected" for word in said.values())
    explained = any(_is_refusal_sentence(as_text(value.get(key))) for key in _EXPLANATIONS)
    flagged = any(value.get(key) is True for key in ("denied", "rejected"))
    return value.keys() <= _ONLY_ABOUT_THE_REFUSAL and (labelled or explained or flagged)


def _finds(pattern: str, text: str) -> bool:
    """This uses `regex` for its timeout. The agent chooses the text, and `re` could backtrack on it for ever."""
    # Patterns are written for `re`, in which `{id}` is only text. To `regex` it would ask for a fuzzy match.
    pattern = _ESCAPE_OR_PLAIN_BRACE.sub(lambda found: found[1] or r"\{", pattern)
    try:
        return bool(regex.search(pattern, text, timeout=_PATTERN_SECONDS))
    except (TimeoutError, regex.error):
        return False
