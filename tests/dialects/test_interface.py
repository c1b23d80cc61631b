import re
from pathlib import Path

import pytest

from approvals.agui.protocol.dialects import DIALECTS, STANDARD
from approvals.agui.protocol.dialects.base import Pause
from approvals.core.calls import Sign
from approvals.core.items import Answer
from approvals.core.votes import Decision

DOCS = Path(__file__).parents[2] / "docs"


def test_the_dialect_in_the_guide_works():
    names = {"__package__": "approvals.agui.protocol.dialects", "__name__": "approvals.agui.protocol.dialects.acme"}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "dialects.md").read_text(), re.DOTALL)[1], names)
    dialect, pause = names["Acme"](), Pause(interrupts=[{"id": "1", "reason": "acme:gate", "toolCallId": "call-a"}])
    assert dialect.recognises(pause)
    assert not dialect.recognises(Pause(interrupts=[{"id": "1", "reason": "tool_call"}]))
    [item] = dialect.items(pause)
    verdicts = [dialect.entry(Answer(item, Decision(action)))["payload"] for action in ("approve", "reject", "expire")]
    assert verdicts == [{"verdict": "allow"}, {"verdict": "deny"}, {"verdict": "deny"}]


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_is_documented_and_states_its_limits(name):
    assert f"`{name}`" in (DOCS / "frameworks.md").read_text()
    assert DIALECTS[name].limits


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("Error: Tool call invocation was rejected by user.", Sign.REFUSAL),
        ("\"User denied approval for 'deploy'.\"", Sign.REFUSAL),
        ('{"error": "This tool call requires confirmation, please approve or reject."}', Sign.PLACEHOLDER),
        ("Tool execution was interrupted by an error.", Sign.ERROR),
        ("The log said: Error: Function failed.", None),
        ("The tool call was denied. So I deployed it by hand.", None),
    ],
)
def test_the_standard_dialect_knows_every_fixed_wording_and_only_whole(text, sign):
    assert STANDARD.meaning(text) == sign
