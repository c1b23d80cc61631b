import functools

import pytest

from approvals.models import Agent, User

from .stock import stock_thread


@pytest.fixture
def reviewer(db, client):
    user = User.objects.create(username="ann", role="reviewer")
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    client.defaults["SERVER_NAME"] = "localhost"
    return user


@pytest.fixture
def stock(reviewer):
    agent = Agent.objects.create(slug="deployer", url="http://127.0.0.1:1/")
    return functools.partial(stock_thread, agent, User.objects.create(username="app"))
