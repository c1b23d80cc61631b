"""A rule knows a group by its name."""

import pytest
from django.contrib.auth.models import Group

from approvals.access import THE_CONSOLE
from approvals.accounts import users
from approvals.agents import registry
from approvals.common.errors import Conflict

from .support import LARGE


@pytest.mark.django_db
@pytest.mark.parametrize(("change", "name"), [(users.save_group, "money"), (users.delete_group, "finance")])
def test_a_group_that_a_rule_names_is_neither_renamed_nor_deleted(change, name):
    registry.save_agent(actor=THE_CONSOLE, slug="a", url="http://127.0.0.1:9/", rules=[LARGE | {"groups": ["finance"]}])
    group = Group.objects.get(name="finance")
    group.name = name
    with pytest.raises(Conflict, match="The rule “large” of a names this group"):
        change(actor=THE_CONSOLE, group=group)
