"""`approval-console apply`."""

import io

import pytest
from django.core.management import CommandError, call_command

from approvals.models import Agent, AuditEntry, encryption

FILE = """
[agents.support]
url = "http://127.0.0.1:9/"
required_approvals = 2
headers = { Authorization = "Bearer ${SUPPORT_TOKEN}" }

[[agents.support.rules]]
name = "small"
when = "args.amount <= 50"
then = "approve"
limit = { count = 5, per_seconds = 60 }

[agents.billing]
url = "http://127.0.0.1:9/billing"
reviewer_groups = ["finance"]
"""


@pytest.fixture
def apply(db, tmp_path, monkeypatch):
    monkeypatch.setenv("SUPPORT_TOKEN", "s3cret\n")
    monkeypatch.setattr("approvals.management.base.prepare_database", lambda: None)

    def run(text, *flags, encoding="utf-8"):
        (file := tmp_path / "agents.toml").write_bytes(text.encode(encoding))
        return call_command("apply", file, *flags, stdout=io.StringIO())

    return run


def test_check_prints_the_changes_without_secrets_and_stores_nothing(apply):
    printed = apply(FILE, "--check")
    assert all(
        each in printed for each in ("support: new", "required_approvals: 1 -> 2", "rule added", "Authorization")
    )
    assert "new group, with no members: finance" in printed
    assert ("s3cret" in printed, Agent.objects.count(), AuditEntry.objects.count()) == (False, 0, 0)


def test_the_file_sets_everything_once_however_windows_saved_it(apply):
    apply(FILE)
    support, entries = Agent.objects.get(slug="support"), AuditEntry.objects.count()
    assert encryption.decrypt(support.sealed_headers, "") == {"Authorization": "Bearer s3cret"}
    assert support.rules[0]["limit"] == {"count": 5, "per_seconds": 60}
    assert "already" in apply(FILE.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert AuditEntry.objects.count() == entries


def test_what_is_left_out_goes_back_to_its_default_but_for_headers_and_other_agents(apply):
    apply(FILE)
    assert "rule removed" in apply('[agents.support]\nurl = "http://127.0.0.1:9/"')
    support = Agent.objects.get(slug="support")
    assert (support.required_approvals, support.rules, bool(support.sealed_headers)) == (1, [], True)
    assert Agent.objects.count() == 2


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("args.amount", "amount", "agents.support, rule 1, when: .*args.amount"),
        ("SUPPORT_TOKEN", "NO_SUCH_TOKEN", "NO_SUCH_TOKEN is not set"),
        ("required_approvals", "required_aprovals", "agents.support.required_aprovals: Unknown field"),
        ("[[agents.support.rules]]", "[[rules]]", "'rules' belongs to no agent"),
        ('"approve"', "approve", "not valid TOML.*line 10"),
        ("[[agents.support.rules]]", "[agents.support.rules]", "double brackets"),
        ("9/billing", "9/${PATH}", "agents.billing.url: Only secrets take variables"),
        ("= 2", "= 2026-01-01", "agents.support.required_approvals"),
        ('"small"', "2026-01-01", "agents.support"),
    ],
)
def test_one_mistake_is_named_and_no_agent_changes(apply, right, wrong, message):
    with pytest.raises(CommandError, match=message):
        apply(FILE.replace(right, wrong))
    assert not Agent.objects.exists()


def test_a_new_agent_gets_the_defaults_and_one_that_exists_keeps_what_it_has(apply):
    Agent.objects.create(slug="billing", url="http://127.0.0.1:9/", recovery="manual", on_client_stop="note")
    apply(FILE)
    assert list(Agent.objects.order_by("slug").values_list("recovery", "on_client_stop")) == [
        ("manual", "note"),
        ("automatic", "withdraw"),
    ]
