from hypothesis import given
from hypothesis import strategies as st

from approvals.agui.runs.slots import Owner, share
from approvals.core.runs import QueuedBecause

_SOURCES = st.builds(Owner, st.integers(0, 3), st.integers(0, 3), st.booleans())


def flooded(total, *sources):
    under_way = []
    for source in sources:
        under_way += share(total, under_way, {source: total}).starting.elements()
    return under_way


@given(st.integers(1, 60), st.lists(_SOURCES, max_size=5), st.dictionaries(_SOURCES, st.integers(1, 80)))
def test_every_queued_run_starts_or_has_a_reason_and_the_total_holds(total, earlier, queued):
    under_way = flooded(total, *earlier)
    shares = share(total, under_way, queued)
    assert len(under_way) + shares.starting.total() <= total
    assert all((shares.starting[source] < count) == (source in shares.held_back) for source, count in queued.items())
    assert under_way or not queued or shares.starting


@given(st.integers(5, 500), st.booleans(), _SOURCES)
def test_one_flood_keeps_nobody_else_waiting(total, is_resume, other):
    flood = Owner(0, 0, is_resume)
    is_the_same = (other.agent, other.requester) == (0, 0) and (is_resume or not other.is_resume)
    is_behind_its_agents_resumes = is_resume and other.agent == 0 and not other.is_resume
    assert (
        is_the_same or is_behind_its_agents_resumes or share(total, flooded(total, flood), {other: 1}).starting[other]
    )


@given(st.integers(2, 500))
def test_no_number_of_messages_takes_the_room_for_resumes(total):
    under_way = flooded(total, *(Owner(each, each, False) for each in range(20)))
    resume, message = Owner(0, 0, True), Owner("new", "new", False)
    shares = share(total, under_way, {message: 1, resume: 1})
    assert (shares.starting, shares.held_back) == ({resume: 1}, {message: QueuedBecause.CONSOLE_BUSY})
