import pytest

from tests.support.requests import Program


@pytest.fixture
def program(console):
    with Program(console) as program:
        yield program
