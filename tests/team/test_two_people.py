import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.client import Client
from tests.support.streams import STARTED, executing, paused, question

EDIT = {"edited_arguments": {"target": "safer"}}


def test_one_approval_of_two_sends_nothing_however_often_it_is_given(console, root, ann, agent):
    server = agent(required_approvals=2)
    thread = root.start(server.slug, "a").seen_by(ann)
    second_token = root.ok("POST", "tokens/", {"user": "ann", "name": "another"})["secret"]
    thread.vote(0, "approve")
    item = thread.seen_by(Client(console.url, "ann", second_token)).vote(0, "approve")
    assert (len(item["votes"]), item["decision"]) == (1, None)
    assert ann.refusal(*thread.submission("approve")) == (409, "undecided_items")
    assert len(server.requests) == 1


def test_an_edit_needs_the_others_again(root, ann, bob, agent):
    server = agent(required_approvals=2)
    thread = root.start(server.slug, "a")
    thread.seen_by(ann).vote(0, "approve")
    assert thread.seen_by(bob).vote(0, "approve")["decision"]["by"] == ["ann", "bob"]
    assert thread.seen_by(bob).vote(0, "approve", **EDIT)["decision"] is None
    assert root.refusal(*thread.submission()) == (409, "undecided_items")
    thread.seen_by(ann).submit({"action": "approve", **EDIT})
    assert server.requests[1]["resume"][0]["payload"] == {"approved": True, "editedArgs": {"target": "safer"}}


def test_arguments_agree_by_value_and_not_by_spelling(root, ann, bob, agent):
    thread = root.start(agent(required_approvals=2).slug, "a")
    thread.seen_by(ann).vote(0, "approve", edited_arguments={"n": 1, "m": 2})
    assert thread.seen_by(bob).vote(0, "approve", edited_arguments={"m": 2, "n": True})["decision"] is None
    assert thread.seen_by(bob).vote(0, "approve", edited_arguments={"m": 2.0, "n": 1})["decision"]


def test_one_rejection_beats_a_full_quorum(root, ann, bob, agent):
    thread = root.start(agent(required_approvals=2).slug, "a")
    thread.vote(0, "reject", reason="Not today.")
    thread.seen_by(ann).vote(0, "approve")
    assert bob.refusal(*thread.submission("approve")) == (409, "conflicting_decision")
    assert thread.seen_by(bob).vote(0, "approve")["decision"]["action"] == "reject"
    thread.submit()
    assert thread.chips == [("a", "rejected")]


def test_a_question_needs_the_same_answer_from_both(play, ann, bob):
    thread, server = play([STARTED, paused(question())], executing(), required_approvals=2)
    thread.seen_by(ann).vote(0, "respond", payload="red")
    assert thread.seen_by(bob).vote(0, "respond", payload="blue")["decision"] is None
    thread.seen_by(bob).submit({"action": "respond", "payload": "red"})
    assert server.requests[1]["resume"][0]["payload"] == "red"


def test_approvals_given_at_the_same_moment_both_count(root, ann, bob, agent):
    thread = root.start(agent(required_approvals=2).slug, "a b c d")
    thread.rested()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: thread.seen_by([ann, bob][n % 2]).vote(n // 2, "approve"), range(8)))
    assert [sorted(item["decision"]["by"]) for item in thread.batch["items"]] == [["ann", "bob"]] * 4


def test_raising_the_quorum_undoes_a_decision(root, ann, agent):
    slug = agent().slug
    thread = root.start(slug, "a").seen_by(ann)
    thread.vote(0, "approve")
    as_seen = thread.submission()
    root.ok("PATCH", f"agents/{slug}/", {"required_approvals": 2})
    assert thread.now()["undecided"] == 1
    assert ann.refusal(*as_seen) == (409, "stale_batch")


def test_whoever_asked_can_refuse_but_not_approve_even_as_an_admin(root, ann, agent):
    thread = root.start(agent(allow_self_approval=False).slug, "a b")
    route = f"items/{thread.batch['items'][0]['id']}/vote/"
    assert root.refusal("PUT", route, {"action": "approve"}) == (403, "self_approval")
    assert root.refusal(*thread.submission("reject", "approve")) == (403, "self_approval")
    assert not any(item["votes"] for item in thread.batch["items"])
    thread.vote(0, "reject")
    thread.seen_by(ann).vote(1, "approve")
    thread.submit()
    assert thread.chips == [("a", "rejected"), ("b", "executed")]


def test_a_reviewer_who_asks_in_someone_elses_thread_cannot_approve_it(app, ann, bob, agent):
    thread = app.start(agent(allow_self_approval=False).slug, "a").seen_by(ann)
    thread.submit("approve")
    thread.say("b")
    assert ann.refusal(*thread.submission("approve")) == (403, "self_approval")
    thread.seen_by(bob).submit("approve")
    assert thread.chips == [("a", "executed"), ("b", "executed")]


def test_forbidding_self_approval_discounts_one_already_given(root, agent):
    slug = agent().slug
    thread = root.start(slug, "a")
    thread.vote(0, "approve")
    root.ok("PATCH", f"agents/{slug}/", {"allow_self_approval": False})
    assert root.refusal(*thread.submission()) == (409, "undecided_items")


def test_only_an_admin_clears_an_absent_colleagues_vote_and_it_is_on_the_record(root, ann, bob, agent):
    thread = root.start(agent().slug, "a")
    route = f"items/{thread.seen_by(ann).vote(0, 'approve', **EDIT)['id']}/votes/ann/"
    assert thread.seen_by(bob).vote(0, "approve")["decision"] is None
    assert bob.refusal("DELETE", route) == (403, "permission_denied")
    assert root.ok("DELETE", route)["decision"]["by"] == ["bob"]
    assert root.refusal("DELETE", route) == (404, "not_found")
    cleared = thread.rows("audit")[-1]
    assert (cleared["actor"], cleared["action"], cleared["data"]["voter"]) == ("root", "item.vote_cleared", "ann")
    assert "safer" in json.dumps(cleared["data"]["arguments"])
    thread.submit()
    assert root.refusal("DELETE", route.replace("ann", "bob")) == (409, "already_submitted")
