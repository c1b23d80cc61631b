import json
from socket import SO_REUSEADDR, SOL_SOCKET
from socket import socket as Socket
from types import SimpleNamespace

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.agent import Plain
from tests.support.client import Client
from tests.support.streams import STARTED, approval, asking_for, executing, paused, proposes
from tests.team.support import in_seconds, listen, wait_past

LOSSES = {
    "role": lambda case: case.staff.change(case.voter, "requester", [case.group]),
    "disabled": lambda case: case.staff.change(case.voter, groups=[case.group], active=False),
    "left the group": lambda case: case.staff.change(case.voter),
    "taken out of the group": lambda case: case.staff.browser.save(case.group.page, name=case.group.name),
    "agent's groups": lambda case: case.root.ok("PATCH", f"agents/{case.slug}/", {"reviewer_groups": ["elsewhere"]}),
}


@pytest.fixture
def case(staff, root, play):
    """Starts a thread with an agent that is reviewed by a group of one, the `voter`."""

    def start(*replies, **settings):
        group = staff.group()
        voter = staff.hire("reviewer", group)
        thread, server = play(*replies, reviewer_groups=[group.name], **settings)
        return SimpleNamespace(
            staff=staff, root=root, group=group, voter=voter, thread=thread, server=server, slug=thread.now()["agent"]
        )

    return start


def until_closed(socket):
    with pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
        while True:
            socket.recv(30)
    return closed.value.rcvd.code


@pytest.mark.parametrize("loss", LOSSES)
def test_a_vote_stops_counting_when_its_voter_loses_the_right(console, root, case, loss):
    case = case(asking_for("a"))
    thread = case.thread
    thread.seen_by(case.voter).vote(0, "approve")
    as_seen = thread.submission()
    with (
        listen(console, f"threads/{thread.id}", root.headers) as watching,
        listen(console, f"threads/{thread.id}", case.voter.headers) as own,
    ):
        watching.recv(30), own.recv(30)
        LOSSES[loss](case)
        while json.loads(watching.recv(30)).get("thread", {}).get("undecided") != 1:
            pass
        assert until_closed(own) == (4401 if loss == "disabled" else 4403)
    (item,) = thread.batch["items"]
    assert (item["decision"], item["votes"][0]["counts"]) == (None, False)
    assert root.refusal(*as_seen) == (409, "stale_batch")
    assert root.refusal(*thread.submission()) == (409, "undecided_items")
    assert case.voter.request("GET", f"threads/{thread.id}/").status_code == (401 if loss == "disabled" else 404)
    assert len(case.server.requests) == 1


def test_a_lapsed_rejection_does_not_turn_into_an_approval_that_the_submitter_did_not_see(root, case):
    case = case(asking_for("a"))
    case.thread.vote(0, "approve")
    case.thread.seen_by(case.voter).vote(0, "reject")
    as_a_rejection = case.thread.submission()
    LOSSES["role"](case)
    assert root.refusal(*as_a_rejection) == (409, "stale_batch")


def test_a_submit_counts_again_even_if_no_signal_told_of_the_change(console, root, case):
    case = case(asking_for("a"))
    case.thread.seen_by(case.voter).vote(0, "approve")
    console.shell(f"User.objects.filter(username={case.voter.name!r}).update(is_active=False)")
    assert root.refusal(*case.thread.submission()) == (409, "undecided_items")


def test_a_vote_counts_again_when_the_right_returns(staff, case):
    case = case(asking_for("a"))
    case.thread.seen_by(case.voter).vote(0, "approve")
    staff.change(case.voter)
    staff.change(case.voter, groups=[case.group])
    assert case.thread.batch["items"][0]["decision"]["by"] == [case.voter.name]


def test_lists_and_the_inbox_socket_leave_out_agents_beyond_a_reviewers_scope(console, root, ann, agent, case):
    with listen(console, "inbox", ann.headers) as socket:
        socket.recv(30)
        case = case(asking_for("a"), Plain(503))
        case.thread.submit("approve")
        in_scope, seen = root.start(agent().slug, "a"), []
        while in_scope.id not in seen:
            seen.append(json.loads(socket.recv(30))["thread"]["id"])
    assert case.thread.id not in seen
    assert ann.all(f"threads/?agent={case.slug}") == []
    for resource in ("batches", "tool-calls", "findings", "runs", "audit"):
        assert case.thread.seen_by(case.voter).rows(resource)
        assert case.thread.seen_by(ann).rows(resource) == []
    assert ann.request("GET", f"audit/export/?thread={case.thread.id}").text == ""


def test_a_revoked_token_stops_working_at_once_and_its_votes_stand(console, root, case):
    case = case(asking_for("a"))
    case.thread.seen_by(case.voter).vote(0, "approve")
    with listen(console, "inbox", case.voter.headers) as socket:
        assert root.ok("POST", f"tokens/{case.voter.token_id}/revoke/")["revoked"]
        assert case.voter.refusal("GET", "threads/") == (401, "authentication_failed")
        assert case.thread.seen_by(root).vote(0, "approve")["decision"]["by"] == [case.voter.name, "root"]
        assert until_closed(socket) == 4401


def test_a_token_stops_working_when_it_expires(console, root, ann):
    token = root.ok("POST", "tokens/", {"user": ann.name, "name": "brief", "expires_at": in_seconds(2)})
    wait_past(token["expires_at"])
    assert Client(console.url, ann.name, token["secret"]).refusal("GET", "threads/") == (401, "authentication_failed")


@pytest.mark.parametrize("loss", ["role", "agent's groups"])
def test_a_resend_does_not_deliver_an_approval_whose_voter_has_lost_the_right(root, case, loss):
    case = case(asking_for("a"), Plain(401))
    case.thread.seen_by(case.voter).submit("approve")
    assert case.thread.batch["recovery"]["action"] == "resend"
    LOSSES[loss](case)
    batch = case.thread.batch
    assert batch["recovery"] is None
    assert root.refusal("POST", f"batches/{batch['id']}/recover/", {}) == (409, "no_recovery")
    case.thread.close()
    assert (case.thread.chips, len(case.server.requests)) == ([("a", "not_run")], 2)


@pytest.mark.parametrize("lapse", ["disabled", "expiry"])
def test_a_queued_resume_is_not_sent_once_its_approval_has_lapsed(console, case, scripted, lapse):
    case = case(asking_for("a"))
    thread = case.thread
    thread.rested()
    case.server.stop()
    with Socket() as deaf:  # keeps the agent's port, and refuses connections
        deaf.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
        deaf.bind(case.server.server_address)
        case.voter.ok(*thread.submission("approve"))
        console.expire(thread, 0) if lapse == "expiry" else LOSSES[lapse](case)
    back = scripted(executing("a"), port=case.server.server_port)
    assert (thread.status, thread.chips, back.requests) == ("blocked", [("a", "not_run")], [])
    assert thread.batch["recovery"] is None


def test_a_resend_still_delivers_a_rejection_whose_voter_has_lost_the_right(case):
    case = case(asking_for("a"), Plain(401), executing())
    case.thread.seen_by(case.voter).submit("reject")
    LOSSES["disabled"](case)
    assert case.thread.recover()["status"] == "idle"
    assert case.server.requests[2]["resume"][0]["payload"] == {"approved": False}


@pytest.mark.parametrize("lapse", [None, "role", "expiry"])
def test_a_reask_carries_over_only_an_approval_that_still_stands(console, case, lapse):
    reissued = [STARTED, paused(approval("b"))]
    repeated = [STARTED, *proposes("a", call_id="call-again"), paused(approval("again"))]
    case = case(asking_for("a", "b"), reissued, executing(), repeated, executing("again"), dialect="agent-framework")
    case.thread.seen_by(case.voter).submit("approve", "reject")
    assert case.thread.batch["recovery"]["action"] == "reask"
    if lapse == "expiry":
        console.expire(case.thread, 0)
    elif lapse:
        LOSSES[lapse](case)
    assert case.thread.recover()["status"] == ("waiting" if lapse else "idle")
    assert len(case.server.requests) == (4 if lapse else 5)
    if lapse:
        assert case.thread.batch["items"][0]["votes"] == []


def test_resend_remaining_does_not_deliver_an_approval_whose_voter_has_lost_the_right(case):
    case = case(asking_for("a", "b"), executing("a"), dialect="agent-framework-1.0")
    case.thread.seen_by(case.voter).submit("approve", "approve")
    assert case.thread.batch["recovery"]["action"] == "resend_remaining"
    LOSSES["left the group"](case)
    assert case.thread.batch["recovery"] is None
