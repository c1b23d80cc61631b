"""What hosts write in place of a result, for a call that they did not run. Any of them may stand before any framework.

None of these words proves that a call did not run, since a tool could write them too. They only keep it from counting
as executed.
"""

import re

from approvals.core.values import Json, as_dict, parsed

_LONGEST = 2000

# These say nothing of how the call ended, so its result may still come.
_STAND_IN = re.compile(
    "|".join(
        [
            r"\[(?:awaiting|waiting for|pending) [\w ]{1,40}\]",  # AgentScope
            r"tool call \S+ with id \S+ was cancelled - another message came in before it could be completed\.",
            r"tool call \S+ with id \S+ was interrupted before completion\.",
        ]
    )
)
# CopilotKit's runtime ends each open call with one of these reasons when a run stops.
_MADE_UP_ENDINGS = ("stop_requested", "missing_terminal_event")

_THE_CALL = (
    r"(?:(?:the|this) )?(?:tool|function)(?: (?:call|execution|use|invocation))?(?: ['\"`][^'\"`]{1,100}['\"`])?"
)
_IS = r"(?: (?:was|is|has been))?"
_A_POLICY = r"(?:(?:a|the) )?(?:[\w-]+ )?(?:rules?|polic(?:y|ies)|guardrails?|hooks?)"
_TURNED_AWAY = r"(?:denied|blocked|not (?:approved|allowed|permitted|executed|run))"
_BLOCK = re.compile(
    rf"{_THE_CALL}{_IS} {_TURNED_AWAY}(?: by {_A_POLICY})?"  # OpenAI's Agents SDK
    rf"|(?:(?:permission|execution){_IS} )?{_TURNED_AWAY} by {_A_POLICY}"  # AgentScope
)
_CUT_SHORT = re.compile(rf"{_THE_CALL}{_IS} (?:cancell?ed|skipped|aborted|interrupted)")


def is_stand_in(text: str) -> bool:
    if len(text) > _LONGEST:
        return False
    return bool(_STAND_IN.fullmatch(_plain(text))) or _is_made_up_ending(as_dict(parsed(text)))


def _is_made_up_ending(result: Json) -> bool:
    return result.keys() <= {"status", "reason", "message"} and result.get("reason") in _MADE_UP_ENDINGS


def is_block(text: str) -> bool:
    """Say whether the text is one sentence, which says that the call was not let through."""
    return bool(_BLOCK.fullmatch(_plain(text).rstrip(".!")))


def opens_as_not_run(text: str) -> bool:
    """Say whether the text begins by saying that the call was blocked or cancelled. The rest may say anything."""
    return bool(_BLOCK.match(_plain(text)) or _CUT_SHORT.match(_plain(text)))


def _plain(text: str) -> str:
    return text[:_LONGEST].strip().strip('"').lower().removeprefix("error:").strip()
