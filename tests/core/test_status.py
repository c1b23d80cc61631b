"""The table of statuses."""

import ast
import contextlib
import itertools
from pathlib import Path

import pytest

from approvals.calls import status
from approvals.calls.status import IllegalMove, News, Proof
from approvals.core.calls import Call, CallStatus, EventRef, Sign

ROOT = Path(__file__).parents[2]


def call_that_is(state):
    return Call(call_id="a", name="deploy", number=1, run_number=1, status=state, decision="reject")


def after(call, cause):
    with contextlib.suppress(IllegalMove):
        (status.rule_out if isinstance(cause, Proof) else status.move)(call, cause)
    return call.status


@pytest.mark.parametrize("state", CallStatus)
def test_no_news_makes_a_finished_call_wait_or_undoes_what_ran(state):
    reached = {after(call_that_is(state), cause) for cause in (*News, *Proof)}
    assert ("waiting" in reached) == (state in ("waiting", "running"))
    if state in ("executed", "failed"):
        assert reached <= {"executed", "failed"}


def test_only_a_proof_leads_to_not_run():
    for state, news in itertools.product(set(CallStatus) - {"not_run"}, News):
        assert after(call_that_is(state), news) != "not_run"


@pytest.mark.parametrize("proof", Proof)
def test_only_a_reviewer_rules_out_a_call_that_has_a_permit(proof):
    call = call_that_is("unconfirmed")
    call.note(Sign.PERMIT, EventRef(1))
    assert (after(call, proof) == "not_run") == (proof == Proof.CHECKED)


def test_an_illegal_move_raises_and_changes_nothing():
    call = call_that_is("executed")
    with pytest.raises(IllegalMove, match="NEVER_LEFT cannot happen to call 1, which is executed"):
        status.rule_out(call, Proof.NEVER_LEFT)
    assert call.status == "executed"


def test_no_other_module_gives_a_call_a_status():
    def gives_a_status(node):
        if isinstance(node, ast.Assign):
            targets = [ast.unparse(target) for target in node.targets]
            is_of_a_call = "CallStatus." in ast.unparse(node.value) or "call.status" in targets
            return is_of_a_call and any(target.endswith(".status") for target in targets)
        return isinstance(node, ast.Call) and ".update(status=CallStatus." in ast.unparse(node)

    modules = [path for path in (ROOT / "approvals").rglob("*.py") if "migrations" not in path.parts]
    setters = [path.name for path in modules if any(map(gives_a_status, ast.walk(ast.parse(path.read_text()))))]
    assert setters == ["status.py"]
