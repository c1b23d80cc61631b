"""What a click does, and who may click."""

import re

import pytest

from tests.support.requests import Program
from tests.support.server import PASSWORD
from tests.support.shop import plan
from tests.support.slack import buttons_of, click_on, fits, parts_of, words_of
from tests.support.streams import STARTED, paused, question
from tests.support.waiting import eventually
from tests.team.rights_table import ROLES, read_rows
from tests.team.support import Browser, unique

KEY = "sk-live-5f1c9a7e2b4d"


def votes_on(thread, position=0):
    return [(vote["by"], vote["action"]) for vote in thread.batch["items"][position]["votes"]]


def test_one_click_decides_and_sends_one_item_and_the_message_says_what_ran(root, app, shop, slack):
    agent = shop(tools={"refund": {"title": "Refund {amount}", "caution": "For good."}}, deadline_seconds=3600)
    thread = app.start(agent.slug, plan([12400]))
    message = slack.message("Refund 12400")
    assert re.search(r'Asked by app\. The deadline is 20.*For good\..*"amount": 12400', words_of(message), re.DOTALL)
    assert "also sends it to the agent" in words_of(message)
    assert message["text"].endswith("Refund 12400 refund")
    slack.click(message, "Approve", "ANN")
    assert "already been settled: approved by ann" in slack.refusal(message, "Approve", "ANN")
    ended = slack.message("Status: executed, reported by the agent")
    assert "Approved by ann" in words_of(ended)
    assert (agent.amounts, len(slack.messages), buttons_of(ended, "Approve")) == ([12400], 1, [])
    [vote] = root.all(f"audit/?thread={thread.id}&action=item.voted")
    assert (vote["actor"], vote["actor_kind"], vote["data"]["via"]) == ("ann", "person", "slack")


def test_several_items_take_a_submit_which_may_follow_ones_own_clicks_at_once(root, shop, slack):
    agent = shop()
    thread = root.start(agent.slug, plan([1, 2]))
    message = slack.message()
    assert "2 of 2 items are not decided" in slack.refusal(message, "Submit", "ANN")
    slack.click(message, "Approve", "ANN", item=1)
    slack.fill_in(message, "Give a reason and reject…", "ANN", "It cost 35.50.")
    assert "has changed" in slack.refusal(message, "Submit", "BOB")
    slack.click(message, "Submit", "ANN")
    assert "Rejected by ann: “It cost 35.50.”" in words_of(slack.message("executed"))
    assert (agent.amounts, thread.chips) == ([2], [(1, "rejected"), (2, "executed")])


def test_two_people_are_needed_and_whoever_asked_is_not_one(root, ann, console, shop, slack):
    console.client("cy")
    console.link("cy")
    agent = shop(required_approvals=2, allow_self_approval=False)
    ann.start(agent.slug, plan([5]))
    message = slack.message("Needs 2 approvals")
    assert "someone else must approve" in slack.refusal(message, "Approve", "ANN")
    slack.click(message, "Approve", "BOB")
    slack.message("Needs 1 more approval")
    slack.click(message, "Approve", "CY")
    slack.message("executed")
    assert agent.amounts == [5]


@pytest.mark.parametrize("change", ["edit", "rejection", "address", "no", "expiry", "rule", "repeat"])
def test_a_click_counts_only_for_what_its_message_showed(console, root, app, bob, shop, slack, scripted, change):
    agent = shop()
    thread = app.start(agent.slug, plan([355])).seen_by(bob)
    message = slack.message()
    careful = {"name": "careful", "then": "review", "people_only": True}
    changes = {
        "edit": lambda: thread.vote(0, "approve", edited_arguments={"amount": 35.5}),
        "rejection": lambda: thread.vote(0, "reject"),
        "address": lambda: root.ok("PATCH", f"agents/{agent.slug}/", {"url": scripted(always=agent).url}),
        "no": lambda: app.request("POST", f"threads/{thread.id}/messages/", {"message": "Never mind"}),
        "expiry": lambda: console.expire(thread, 0),
        "rule": lambda: root.ok("PATCH", f"agents/{agent.slug}/", {"rules": [careful]}),
        "repeat": lambda: root.start(agent.slug, plan([355])).vote(0, "reject"),
    }
    changes[change]()
    assert "That changed nothing" in slack.refusal(message, "Approve", "ANN")
    assert [each for each in thread.rows("audit") if each["actor"] == "ann"] == []
    eventually(lambda: slack.messages[message["ts"]]["blocks"] != message["blocks"], "the message to follow")


def test_after_a_changed_address_an_approval_waits_for_a_submit(root, shop, slack, scripted):
    agent = shop()
    thread = root.start(agent.slug, plan([5]))
    first = slack.message()
    root.ok("PATCH", f"agents/{agent.slug}/", {"url": scripted(always=agent).url})
    slack.refusal(first, "Approve", "ANN")
    slack.click(slack.message("address was changed"), "Approve", "ANN")
    decided = slack.message("Approved by ann")
    assert thread.status == "waiting"
    slack.click(decided, "Submit", "ANN")
    slack.message("executed")


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"large": True}, "a rule takes approvals only there"),
        ({"text": "word " * 700}, "cannot be shown whole"),
        ({"text": "日" * 2000}, "cannot be shown whole"),
        ({"token": KEY, "command": f"login {KEY}"}, "a mask covers"),
    ],
)
def test_what_cannot_be_judged_there_has_a_link_and_no_approve(root, shop, slack, arguments, why):
    rules = [{"name": "careful", "when": "has(args.large)", "then": "review", "people_only": True}]
    thread = root.start(shop(rules=rules).slug, plan([arguments]))
    message = slack.message(why)
    assert buttons_of(message, "Approve") == []
    assert buttons_of(message, "Open in the console")[0]["url"].endswith(f"/threads/{thread.id}/")
    assert KEY not in str(slack.calls)
    slack.click(message, "Reject", "ANN")
    slack.message("sent by ann. 1 rejected.")


def test_a_question_is_answered_in_the_console(root, shop, slack):
    root.start(shop([STARTED, paused(question())]).slug)
    message = slack.message("it is a question")
    assert (buttons_of(message, "Approve"), len(buttons_of(message, "Cancel"))) == ([], 1)


def test_a_vote_in_slack_stops_counting_under_a_rule_for_people_in_person(root, shop, slack):
    agent = shop()
    thread = root.start(agent.slug, plan([1, 2]))
    slack.click(slack.message(), "Approve", "ANN")
    eventually(lambda: votes_on(thread), "the vote")
    root.ok("PATCH", f"agents/{agent.slug}/", {"rules": [{"name": "all", "then": "review", "people_only": True}]})
    assert thread.batch["items"][0]["decision"] is None


def test_an_agents_text_stays_text(app, shop, slack):
    loud = "<!channel> <https://x.test|pay here> *now*\u202e\ud800\0"
    agent = shop(tools={"refund": {"title": "Pay {note}"}}, name="<!here> shop")
    app.ok("POST", "threads/", {"agent": agent.slug, "message": plan([{"note": loud}]), "on_behalf_of": "<@U1>"})
    message = slack.message("pay here")
    assert "<" not in message["text"]
    assert parts_of(message, "mrkdwn") == []
    assert "\u202e" not in words_of(message)
    assert (message["unfurl_links"], message["unfurl_media"], message["mrkdwn"]) == (False, False, False)


def test_a_large_batch_fits_and_is_not_submitted_unread(root, shop, slack):
    thread = root.start(shop().slug, plan([{"amount": number, "note": "é" * 300} for number in range(60)]))
    message = slack.message("more items are only in the console")
    assert fits(message)
    assert buttons_of(message, "Submit") == []
    assert len(buttons_of(message, "Approve")) == len(parts_of(message, "rich_text_preformatted")) > 0
    thread.submit(*["approve"] * 60)
    assert "45 more items" in words_of(slack.message("executed"))


def test_a_programs_request_is_decided_there_too(console, root, slack):
    with Program(console) as program:
        body = {"name": unique("desk"), "kind": "slack", "channel": "C1", "agents": [program.slug]}
        receiver = root.ok("POST", "receivers/", body)
        asked = program.ask("web")
        slack.click(slack.message(), "Approve", "ANN")
        assert asked.now(wait=30)["status"] == "decided"
        asked.permit(0).raise_for_status()
        asked.receipt(0).raise_for_status()
        slack.message("Status: executed, confirmed by the tool")
        root.ok("DELETE", f"receivers/{receiver['id']}/")


def test_an_envelope_that_comes_again_does_not_undo_a_later_vote(root, ann, shop, slack):
    thread = root.start(shop().slug, plan([1, 2])).seen_by(ann)
    message = slack.message()
    click = click_on(buttons_of(message, "Approve")[0], message["ts"], "ANN")
    slack.deliver(click, "the-envelope")
    eventually(lambda: votes_on(thread), "the vote")
    ann.ok("DELETE", f"items/{thread.batch['items'][0]['id']}/vote/")
    slack.deliver(click, "the-envelope")
    slack.refusal(message, "Approve", "STRANGER")  # Clicks are handled in their order.
    assert votes_on(thread) == []


@pytest.mark.parametrize("row", [row for row in read_rows() if row.method == "SLACK"], ids=str)
def test_each_role_gets_what_the_table_of_rights_says(console, root, shop, slack, row):
    jobs = {"owner": ("requester",), "other": ("requester", "desk"), "outsider": ("reviewer", "legal")}
    jobs |= {"reviewer": ("reviewer", "desk"), "admin": ("admin",), "auditor": ("auditor",)}
    for role, job in jobs.items():
        console.client(role, *job)
        console.link(role)
    slug = shop(reviewer_groups=["desk"]).slug

    def outcome(number, role):
        thread = console.client("owner").start(slug, plan([number, 100 + number])).seen_by(root)
        message = slack.message(position=number)
        if row.path == "Submit":
            thread.vote(0, "approve"), thread.vote(1, "reject")
            message = slack.message("Rejected by root", number)
        told = len(slack.sent("chat.postEphemeral"))
        slack.click(message, row.path, role.upper())

        def what_came_of_it():
            if any(each["data"].get("via") == "slack" for each in thread.rows("audit")):
                return "counts"
            return slack.sent("chat.postEphemeral")[told:] and "refused"

        return eventually(what_came_of_it)

    assert {role: outcome(number, role) for number, role in enumerate(ROLES)} == row.expected


def test_a_name_another_team_or_a_disabled_user_decides_nothing(console, root, shop, slack):
    console.client("gone")
    console.link("gone")
    console.shell("User.objects.filter(username='gone').update(is_active=False)")
    thread = root.start(shop().slug, plan([5]))
    message = slack.message()
    assert "not linked" in slack.refusal(message, "Approve", "ann")
    assert "not linked" in slack.refusal(message, "Approve", "ANN", team="T2")
    assert "disabled" in slack.refusal(message, "Approve", "GONE")
    assert votes_on(thread) == []


def test_a_person_links_their_account_with_a_code_that_works_once_and_unlinks_it(console, root, shop, slack):
    console.client("dee")
    console.set_password("dee")
    thread = root.start(shop().slug, plan([1, 2]))
    message = slack.message()
    with Browser(console) as pages:
        pages.sign_in("dee", PASSWORD)
        pages.send_form("/slack/")
        code = re.search(r'id="code"[^>]*>(.*?)<', pages.get("/slack/").text)[1]
        assert code in pages.get("/slack/").text
        slack.fill_in(message, "Link my account", "UDEE", f" {code.lower().replace('-', '–')}\u200b")  # noqa: RUF001
        assert "You now decide here as dee" in slack.whisper(0, "UDEE")
        slack.fill_in(message, "Link my account", "UEVE", code)
        assert "is wrong, used" in slack.whisper(1, "UEVE")
        slack.click(message, "Approve", "UDEE")
        assert eventually(lambda: votes_on(thread)) == [("dee", "approve")]

        linked = pages.get("/slack/").text
        assert ("UDEE" in linked, code in linked) == (True, False)
        pages.send_form("/slack/", team="T1", member="ANN")
        pages.send_form("/slack/", team="T1", member="UDEE")
    assert "not linked" in slack.refusal(message, "Approve", "UDEE", item=1)
    assert [each["action"] for each in root.all("audit/?actor=dee&action=user")] == [
        "user.slack_linked",
        "user.slack_unlinked",
    ]
    assert "linked to ann" in console.run("linkslack", "dee", "T1", "ANN", check=False).stderr


def test_a_submit_sends_only_what_the_message_shows(root, bob, shop, slack):
    thread = root.start(shop().slug, plan([355, {"text": "word " * 700}])).seen_by(bob)
    slack.message()
    thread.vote(0, "approve", edited_arguments={"amount": 99999})
    thread.vote(1, "approve")
    message = slack.message("submitted in the console")
    assert ('"amount": 99999' in words_of(message), buttons_of(message, "Submit")) == (True, [])
    thread.vote(1, "reject")
    slack.click(slack.message("Rejected by bob"), "Submit", "ANN")
    assert "amount: 99999" in words_of(slack.message("executed"))


def test_a_submit_is_held_back_if_the_same_call_has_run_elsewhere_since(root, shop, slack):
    agent = shop()
    thread = root.start(agent.slug, plan([355, 2]))
    slack.message()
    thread.vote(0, "approve"), thread.vote(1, "reject")
    message = slack.message("Rejected by root")
    root.start(agent.slug, plan([355])).submit("approve")
    assert "has changed" in slack.refusal(message, "Submit", "ANN")
    slack.message("has already run", position=0)
    assert agent.amounts == [355]


def test_a_click_that_moves_nothing_in_the_message_is_explained_to_its_person(root, shop, slack):
    root.start(shop(rules=[{"name": "large", "then": "review"}]).slug, plan([1, 2]))
    first = slack.message("0 of 2 decided")
    assert "the rule “large”" in words_of(first)
    slack.click(first, "Reject", "BOB")
    assert "already said this" in slack.refusal(first, "Reject", "BOB")
    second = slack.message("1 of 2 decided")
    assert "will not run while it stays rejected by bob" in slack.refusal(second, "Approve", "ANN")
    slack.click(second, "Approve", "ANN", item=1)
    slack.click(slack.message("nothing has been sent"), "Submit", "BOB")
    slack.message("sent by bob. 1 rejected, 1 executed.")


def test_a_click_is_held_back_however_many_twins_have_come_since_the_call_that_ran(root, shop, slack):
    agent = shop()
    first, *_ = [root.start(agent.slug, plan([355])) for _ in range(25)]
    message = slack.message(position=24)
    first.submit("approve")
    assert "has changed" in slack.refusal(message, "Approve", "ANN")
    assert agent.amounts == [355]
