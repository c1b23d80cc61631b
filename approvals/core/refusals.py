"""Telling an agent's note that a call was refused from the output of a call that ran anyway."""

import re

from .calls import Call
from .values import parsed

_WHO = r"(?:the |a )?(?:user|reviewer|approver|operator|human)"
_REFUSED = r"(?:denied|rejected|declined|refused)"
# Words that leave no room for the sentence to go on and report an effect.
_WORD = r"(?!(?:and|but|so|yet|though|although|however|anyway|still|after|then|not|never|no|nothing)\b)[a-z_'`]+"
# "Cancelled" is also what tools say of orders, so it counts only for the call itself.
_CALL = r"(?:it|(?:(?:the|this|that) )?(?:tool call|function call|call|tool|action|request|operation|execution))"
_SENTENCE = re.compile(
    "|".join(
        [
            rf"{_WHO} (?:has )?(?:{_REFUSED}|did not approve|didn't approve)(?: {_WORD}){{0,6}}",
            rf"(?:{_WORD} ){{0,5}}(?:{_REFUSED}|not approved) by {_WHO}",
            rf"{_WHO} (?:has )?cancell?ed(?: {_CALL})?",
            rf"(?:{_CALL} (?:was |has been )?)?cancell?ed by {_WHO}",
        ]
    )
)
_LONGEST = 2000


def sounds_refused(call: Call, text: str, refusal_pattern: str) -> bool:
    if len(text) > max(_LONGEST, 2 * len(call.reason)):
        return False
    unquoted = parsed(text)
    text = (unquoted if isinstance(unquoted, str) else text).strip()
    return bool(
        (call.reason and text == call.reason.strip())
        or (refusal_pattern and re.search(refusal_pattern, text))
        or _SENTENCE.fullmatch(text.lower().rstrip(".!"))
    )
