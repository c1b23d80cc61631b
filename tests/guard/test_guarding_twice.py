"""An application that is wrapped twice, and a tool that is protected twice."""

import functools
from types import SimpleNamespace

import pytest

from approval_guard import Guard, NotApproved

from .support import standing

ONCE = [("executed", "guard")]


def both(outer, inner):
    def middleware(app):
        return lambda scope, receive, send: app(dict(scope), receive, send)

    return SimpleNamespace(wrap=lambda app: outer.wrap(middleware(inner.wrap(app))))


def passing_on(tool):
    return functools.wraps(tool)(lambda *args, **kwargs: tool(*args, **kwargs))


@pytest.fixture(params=["the same guard", "another guard"])
def second(request, guard, console):
    return guard if request.param == "the same guard" else Guard(console.url)


@pytest.mark.parametrize("owner_is", ["outer", "inner"])
def test_an_application_that_is_wrapped_twice_runs_and_names_the_tools_of_both(guard, second, approve, root, owner_is):
    deploy = guard.protect(lambda: "ran", name="deploy")
    second.protect(lambda: "ran", name="refund")
    thread, outcome = approve(both(guard, second) if owner_is == "outer" else both(second, guard), deploy, {})
    assert (outcome, standing(thread), thread.findings) == ("ran", ONCE, set())
    assert root.get(f"agents/{thread.now()['agent']}/")["guarded_tools"] == ["deploy", "refund"]


def test_a_guard_that_wraps_nothing_borrows_no_grant(guard, console, approve):
    _, outcome = approve(guard, Guard(console.url).protect(lambda: "ran", name="deploy"), {})
    assert "not wrapped by this guard" in str(outcome)


@pytest.mark.parametrize("between", [lambda tool: tool, passing_on], ids=["directly", "with a decorator between"])
@pytest.mark.parametrize("is_async", [False, True], ids=["plain", "async"])
def test_a_tool_that_is_protected_twice_takes_one_permit(guard, second, approve, between, is_async):
    def plain(context, target, force=False):
        return guard.permit_id, second.permit_id

    async def later(context, target, force=False):
        return plain(context, target)

    deploy = second.protect(between(guard.protect(later if is_async else plain, name="deploy", ignore="context")))

    async def act():
        return await deploy(object(), "a") if is_async else deploy(object(), "a")

    thread, (first_id, second_id) = approve(both(guard, second), act, {"target": "a"}, {"target": "a"})
    assert (first_id, standing(thread)) == (second_id, [*ONCE, ("not_run", "guard")])


def test_the_outer_protection_may_give_the_tool_its_name(guard, approve):
    assert approve(guard, guard.protect(guard.protect(lambda: "ran"), name="deploy"), {})[1] == "ran"


def test_a_permit_covers_no_second_call_no_other_arguments_and_no_other_tool(guard, approve):
    ran = []
    inner = guard.protect(lambda target: ran.append(target), name="deploy")
    refund = guard.protect(lambda target: ran.append("refund"), name="refund")

    @guard.protect
    def deploy(target):
        for call in (lambda: inner("b"), lambda: refund(target), lambda: deploy(target)):
            with pytest.raises(NotApproved):
                call()
        inner(target)
        inner(target)

    _, outcome = approve(guard, lambda: deploy("a"), {"target": "a"})
    assert (ran, "already_used" in str(outcome)) == (["a"], True)
