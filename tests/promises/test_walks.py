"""Whatever ran was approved by those whom the rules demand, nothing ran twice, and the chips and the trail are true.

WALKS is the number of walks of each kind, and FIRST_SEED the seed of the first.
"""

import os

import pytest

from .request_walk import RequestWalk
from .run_walk import RunWalk

FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
WALKS = int(os.environ.get("WALKS", 20))
STEPS = 60


@pytest.mark.django_db
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + WALKS))
@pytest.mark.parametrize("kind", [RunWalk, RequestWalk])
def test_the_promises_hold_at_each_step(kind, seed):
    walk = kind(seed)
    try:
        walk.take(STEPS)
    except Exception as error:
        error.add_note(f"The steps were: {', '.join(walk.steps)}")
        raise
