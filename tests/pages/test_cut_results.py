"""The chip of a call whose receipt was cut."""

import pytest

START = "x" * 100_000


@pytest.mark.parametrize(
    ("reported", "words"),
    [(None, "this is only the start"), (START + " and its end", "this is what the agent reported")],
    ids=["no result", "the whole result"],
)
def test_a_chip_says_that_its_receipt_was_cut(client, stock, reported, words):
    """The receipt is as earlier releases stored it, with no `cut`."""
    thread = stock(waiting=False)
    thread.messages.update(role="assistant", origin="agent", calls=[1])
    thread.calls.update(receipt={"status": "executed", "result": START}, result=reported)
    page = client.get(f"/threads/{thread.pk}/").text
    assert f"receipt was cut, so {words}." in page
    assert ("and its end" in page) == bool(reported)
