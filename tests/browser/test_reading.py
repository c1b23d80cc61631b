"""Agents' prose, diffs of long text, and batches too large to draw at once."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import approvals
from tests.support.streams import EDITABLE, FINISHED, STARTED, approval, paused, proposes, says

PROSE = """# Plan
| Order | Amount |
|---|--:|
| A-1\u202e | **12** |

7. [your bank](https://bank.example@evil.invalid/login)
9. ![logo](https://pictures.invalid/a.png) <img src=x> [run](javascript:alert(1))"""


def test_markdown_is_rendered_with_nothing_loaded_and_nothing_hidden(play, ann, review):
    thread, _ = play([STARTED, *says(PROSE), FINISHED])
    message = review(ann, thread).page.locator(".message").last
    expect(message.locator("td")).to_have_text(["A-1U+202E", "12"])
    expect(message.locator("a")).to_have_text(["your bank (evil.invalid)", "logo (pictures.invalid)"])
    expect(message.locator("li").last).to_have_attribute("value", "9")
    expect(message.locator("img, h1")).to_have_count(0)
    message.get_by_text("Source").click()
    expect(message.locator(".code")).to_contain_text("| Order | Amount |")


@pytest.mark.parametrize(
    "said",
    [
        pytest.param("Delete __pycache__ **now**", id="an argument"),
        pytest.param("Delete [this](https://a.invalid/__pycache__)", id="an argument in an address"),
        pytest.param("| a |\n|---|\n| 1 | and the rest |", id="a cell too many"),
        pytest.param('[x](https://a.invalid "and a title")', id="a link's title"),
        pytest.param("Delete __init__.py first", id="a file's name"),
        pytest.param("Refund 2*50*3 euros", id="a product"),
        pytest.param("Clear /srv/*/cache/* today", id="a pattern"),
        pytest.param("Clear C:\\Users\\.ssh", id="a path"),
        pytest.param("> 500 orders", id="a comparison"),
        pytest.param("*" * 600 + "a" + "*" * 600, id="deep"),
        pytest.param("|a" * 200 + "\n" + "|-" * 200 + "\nb" * 200, id="many cells"),
    ],
)
def test_prose_that_rendering_would_change_or_cut_is_shown_as_written(play, ann, review, said):
    thread, _ = play([STARTED, *proposes("__pycache__"), paused(approval("__pycache__", message=said))])
    expect(review(ann, thread).card(1).locator(".prose")).to_have_text(said)


def test_a_diff_of_long_text_marks_the_words_that_changed(play, ann, review):
    letter = "Dear customer, we will refund {} euros to your card within five days."
    asking = paused(approval("a", responseSchema=EDITABLE))
    thread, _ = play([STARTED, *proposes(letter.format(120), call_id="call-a"), asking])
    thread.vote(0, "approve", edited_arguments={"target": letter.format(12)})
    expect(review(ann, thread).page.locator(".decided .diff mark")).to_have_text(["120", "12"])


def test_a_large_batch_is_drawn_where_the_reviewer_is_and_decided_whole(ask, agent, ann, review):
    view = review(ann, ask(" ".join(map(str, range(160)))))
    expect(view.page.locator("[data-stub]")).to_have_count(110)
    view.card(160).scroll_into_view_if_needed()
    view.button("Reject", 160).click()
    view.button("Approve remaining").click()
    expect(view.summary).to_have_text("159 approve, 1 reject")
    view.submit.click()
    expect(view.summary).to_contain_text("159 executed")
    assert approvals(agent) == [[True] * 159 + [False]]
