"""Items that a `requester` rule leaves to the person in the chat."""

import pytest

from tests.support.streams import STARTED, asking_for, executing, gate, gating, obedient, paused, proposes
from tests.support.waiting import eventually
from tests.team.forms import at_once

from .chat import END_USER, REVIEW, results, user

OWN = {"name": "own", "when": "args.target.startsWith('own')", "then": "requester"}
YES, NO = {"approved": True}, {"approved": False, "reason": "Not today"}


@pytest.fixture
def confirming(chat_with):
    def start(message, *replies, **settings):
        settings = {"end_user": "Ann", "rules": [OWN], "hold_seconds": 0} | settings
        chat, agent = chat_with(*replies, always=obedient, **settings)
        chat.run(message)
        return chat, agent

    return start


def decided(chat):
    return [item["decision"] and item["decision"]["action"] for item in chat.thread.batch["items"]]


def set_rules(chat, *rules):
    chat.admin.ok("PATCH", f"agents/{chat.slug}/", {"rules": rules})


def test_it_is_asked_at_once_and_a_yes_runs_it_with_no_reviewer(confirming):
    chat, agent = confirming("own", hold_seconds=600, required_approvals=2, allow_self_approval=False)
    assert [(each["reason"], each["toolCallId"]) for each in chat.interrupts] == [("tool_call", "call-own")]
    yes = chat.answering(YES)
    for _ in range(2):
        chat.run(resume=yes)
    assert (results(chat.messages), len(agent.requests)) == ([("call-own", "deployed own")], 2)
    assert chat.thread.rows("batches")[0]["items"][0]["decision"]["by"] == ["Ann, through app"]


@pytest.mark.parametrize(("answer", "status"), [((NO,), "rejected"), ((None, "cancelled"), "cancelled")])
def test_a_no_is_their_vote_too(confirming, answer, status):
    chat, _ = confirming("own")
    chat.run(resume=chat.answering(*answer))
    assert chat.thread.chips == [("own", status)]


def test_only_a_plain_yes_confirms(confirming):
    chat, agent = confirming("own")
    assert chat.run()[-1]["outcome"]["interrupts"][0]["reason"] == "tool_call"
    for payload in ({"approved": "yes"}, {"approved": 1}, "true", [True]):
        assert chat.refusal(resume=chat.answering(payload)) == (400, "invalid")
    edit = YES | {"editedArgs": {"target": "other"}}
    assert chat.refusal(resume=chat.answering(edit)) == (403, "client_cannot_decide")
    assert (decided(chat), len(agent.requests)) == ([None], 1)


def test_a_client_that_puts_it_off_is_held_and_does_not_spin(confirming):
    chat, _ = confirming("own", hold_seconds=600)
    stream = chat.start().held()
    chat.thread.submit("reject")
    assert stream.result()[-1]["outcome"] == {"type": "success"}


def test_a_client_decides_no_other_item_and_submits_no_reviewers_vote(confirming):
    chat, agent = confirming("own b")
    own, other = (item["id"] for item in chat.thread.batch["items"])
    (yes,) = chat.answering(YES)
    chat.run(resume=[yes | {"interruptId": yes["interruptId"].replace(own, other)}])
    assert decided(chat) == [None, None]
    chat.thread.vote(1, "approve")
    chat.run(resume=[yes])
    assert (decided(chat), chat.interrupts[0]["reason"], len(agent.requests)) == (["approve"] * 2, REVIEW, 1)
    chat.thread.submit("approve", "approve")
    assert chat.thread.chips == [("own", "executed"), ("b", "executed")]


def test_reviewers_can_reject_it_and_cannot_confirm_it(confirming, ann):
    chat, _ = confirming("own b")
    assert ann.refusal(*chat.thread.submission("approve", "approve")) == (403, "forbidden_by_rule")
    chat.run(resume=chat.answering(YES))
    chat.thread.seen_by(ann).submit("reject", "approve")
    assert chat.thread.chips == [("own", "rejected"), ("b", "executed")]


def test_a_no_takes_back_a_yes_and_no_repeat_brings_it_back(confirming):
    chat, _ = confirming("own b")
    yes, no = chat.answering(YES), chat.answering(NO)
    for resume in (yes, no, yes):
        chat.run(resume=resume)
    assert decided(chat) == ["reject", None]


def test_a_yes_beside_a_new_message_confirms_nothing(confirming):
    chat, _ = confirming("own", on_client_stop="withdraw")
    chat.run("b", resume=chat.answering(YES))
    assert chat.thread.chips == [("own", "cancelled"), ("b", "waiting")]


def test_one_person_cannot_confirm_for_another(confirming):
    chat, _ = confirming("own")
    hers, yes = chat.thread, chat.answering(YES)
    chat.headers[END_USER] = "Bob"
    assert chat.refusal(resume=yes) == (404, "not_found")
    chat.thread_id, chat.messages, chat.interrupts = f"{chat.thread_id}-bob", [], []
    chat.run("own")
    assert chat.refusal(resume=yes) == (403, "client_cannot_decide")
    chat.run(resume=[yes[0] | {"interruptId": yes[0]["interruptId"].replace(hers.id, chat.thread.id)}])
    assert hers.chips == chat.thread.chips == [("own", "waiting")]


def test_a_confirmation_races_a_rejection_and_never_overrides_it(confirming, ann):
    for _ in range(6):
        chat, agent = confirming("own")
        vote = "PUT", f"items/{chat.thread.batch['items'][0]['id']}/vote/", {"action": "reject"}
        _, rejection = at_once(lambda c=chat: c.post(resume=c.answering(YES)), lambda v=vote: ann.request(*v))
        expected = ("waiting", 1) if rejection.is_success else ("executed", 2)
        assert (chat.thread.chips[0][1], len(agent.requests)) == expected


@pytest.mark.parametrize("then", ["review", "reject"])
def test_a_confirmation_races_a_change_of_rules_and_the_chip_stays_true(confirming, then):
    for _ in range(4):
        chat, agent = confirming("own")
        at_once(lambda c=chat: c.post(resume=c.answering(YES)), lambda c=chat: set_rules(c, OWN | {"then": then}))
        ((_, status),) = chat.thread.chips
        sent = [entry.get("payload") for request in agent.requests for entry in request.get("resume", ())]
        assert (status == "executed") == (YES in sent)


def test_a_confirmation_lapses_with_its_rule_and_a_new_rule_gives_none(confirming):
    chat, _ = confirming("own b")
    yes = chat.answering(YES)
    chat.run(resume=yes)
    set_rules(chat, {"name": "all", "then": "requester"})
    eventually(lambda: decided(chat) == [None, None], "the recount")
    assert [each["reason"] for each in chat.run(resume=yes)[-1]["outcome"]["interrupts"]] == [REVIEW]
    assert decided(chat) == [None, None]
    chat.thread.submit("approve", "approve")
    assert chat.thread.chips == [("own", "executed"), ("b", "executed")]


def test_what_a_reviewer_rejected_is_not_put_to_the_requester_again(confirming):
    again = [STARTED, *proposes("own", call_id="call-2"), paused(gate("own", "2"))]
    chat, _ = confirming("own", asking_for("own"), again)
    chat.thread.submit("reject")
    assert chat.run()[-1]["outcome"]["interrupts"][0]["reason"] == REVIEW


def test_with_no_chat_it_goes_to_the_review_that_follows(root, app, scripted):
    rules = [OWN, {"name": "two", "then": "review", "approvals": 2}]
    thread = app.start(root.register(scripted(always=obedient).url, rules=rules), "own").seen_by(root)
    assert thread.vote(0, "approve")
    assert [(item["required_approvals"], item["decision"]) for item in thread.batch["items"]] == [(2, None)]


def test_a_confirmation_carries_over_a_reask(confirming):
    replies = gating("own", "b"), [STARTED, paused(gate("b"))], executing(), gating("own"), executing("own")
    chat, _ = confirming("own b", *replies, recovery="automatic")
    chat.run(resume=chat.answering(YES))
    chat.thread.submit("approve", "reject")
    assert chat.thread.chips == [("own", "not_run"), ("b", "rejected"), ("own", "executed")]


def test_a_withdrawal_does_not_let_the_requester_overturn_a_reviewers_rejection(confirming):
    again = [STARTED, *proposes("own", call_id="call-2"), paused(gate("own", "2"))]
    chat, _ = confirming("own", asking_for("own"), again, on_client_stop="withdraw")
    chat.thread.vote(0, "reject")
    assert chat.run(resume=chat.answering(status="cancelled"))[-1]["outcome"]["interrupts"][0]["reason"] == REVIEW


def test_a_no_is_not_lost_when_its_rule_has_changed(confirming):
    chat, _ = confirming("own", on_client_stop="withdraw")
    set_rules(chat, OWN | {"name": "renamed"})
    chat.run(resume=chat.answering(NO))
    assert chat.thread.chips == [("own", "cancelled")]


def test_what_a_rule_approved_does_not_run_on_a_request_that_says_no(confirming):
    rules = [OWN, {"name": "rest", "then": "approve"}]
    chat, agent = confirming("own b", rules=rules)
    chat.refusal(messages=[*chat.messages, user("none of it")], resume=chat.answering(status="cancelled"))
    assert ([note["text"] for note in chat.thread.batch["notes"]], len(agent.requests)) == (["none of it"], 1)
    chat, _ = confirming("own b", rules=rules, on_client_stop="withdraw")
    chat.run(resume=chat.answering(status="cancelled"))
    assert chat.thread.chips == [("own", "cancelled"), ("b", "cancelled")]


def test_expiry_submits_no_confirmation_after_a_no(confirming, console):
    chat, agent = confirming("own b")
    chat.run(resume=chat.answering(YES))
    chat.run(resume=chat.answering(NO))
    console.expire(chat.thread, 1)
    eventually(lambda: decided(chat) == ["approve", "expire"], "the expiry")
    assert (chat.thread.status, len(agent.requests)) == ("waiting", 1)


def test_a_held_client_is_asked_again_when_an_admin_clears_its_answer(confirming, root):
    chat, _ = confirming("own b", hold_seconds=600)
    stream = chat.start(resume=chat.answering(YES)).held()
    root.ok("DELETE", f"items/{chat.thread.batch['items'][0]['id']}/votes/app/")
    assert stream.result()[-1]["outcome"]["interrupts"][0]["toolCallId"] == "call-own"
