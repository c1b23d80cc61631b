"""Whatever ran was approved by those whom the rules demand, nothing ran twice, and the chips and the trail are true.

WALKS is the number of walks, and FIRST_SEED the seed of the first.
"""

import os

import pytest

from .walk import Walk

FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
WALKS = int(os.environ.get("WALKS", 20))
STEPS = 60


@pytest.mark.django_db
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + WALKS))
def test_the_promises_hold_at_each_step(seed):
    walk = Walk(seed)
    try:
        walk.take(STEPS)
    except Exception as error:
        error.add_note(f"The steps were: {', '.join(walk.steps)}")
        raise
