import re

import pytest

from approvals.agui.protocol.stream.refusal_wordings import sounds_refused
from approvals.core.calls import Call

CALL = Call(number=1, call_id="call", name="deploy", run_number=1, reason="Not on a Friday.")


@pytest.mark.parametrize(
    "text",
    [
        "The user denied it.",
        "User rejected the tool call",
        "The reviewer declined this deployment.",
        "Rejected by user.",
        "Tool call was not approved by the reviewer.",
        "Cancelled by the user",
        '"The user denied it."',
        " Not on a Friday.\n",
        "skipped: 403",
        "The user rejected the deploy_v2 call.",
        "The user denied the request to run deploy in production.",
        "The deployment was rejected by the user.",
    ],
)
def test_a_note_of_refusal_is_expected(text):
    assert sounds_refused(CALL, text, r"^skipped: \d+$")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Order 17 cancelled, refund issued",
        "Order cancelled by user",
        "User cancelled the subscription",
        "The user denied it but it was deployed",
        "The user denied it. Deployed anyway.",
        "Payment declined by the bank",
        "Deployed despite being rejected by the user.",
        "User declined card was charged",
        "Not on a Friday. Deployed on Saturday.",
        "Deleted 3 accounts rejected by the reviewer",
    ],
)
def test_anything_else_may_be_the_output_of_a_call_that_ran(text):
    assert not sounds_refused(CALL, text, "")


@pytest.mark.parametrize(
    "pattern", ["held {id}", "held{s}", "held{e<=1}", r"held \{id", r"held\\{i}", "hel{1,2}d$", "^[{]", r"\N{HYPHEN}"]
)
def test_a_pattern_means_what_it_means_to_pythons_re(pattern):
    for text in ("held {id}", "held{s}", "helx", "helld", r"held\{i}", "{", "\u2010"):
        assert sounds_refused(CALL, text, pattern) == bool(re.search(pattern, text)), text
