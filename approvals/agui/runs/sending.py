"""The last steps before a run's request leaves: its headers, a last count of the votes, and marking it as sent."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from approvals import audit
from approvals.access import THE_CONSOLE
from approvals.calls import findings, store
from approvals.core.calls import Call
from approvals.core.items import Answer
from approvals.core.runs import RESENDS, Protocol
from approvals.core.values import Json
from approvals.models import Run, RunStatus, Thread, encryption
from approvals.review import usable_approvals
from approvals.review.usable_approvals import Use
from approvals.threads.locking import lock_thread, locked_threads, saving_progress

from ..protocol.outcome.warnings import agent_url_changed
from . import claims, grants
from .claims import Claim

_LONGEST_WAIT_SECONDS = 15
_THREAD_ID = re.compile(r"\{\{\s*thread_id\s*\}\}")


class Undeliverable(Exception):
    """The request must not, or cannot, be sent. The message says why."""


class TooLate(Exception):
    """The database took so long that the connection to the agent may be dead, so the run needs a new one."""


@dataclass(frozen=True, repr=False)
class Credentials:
    headers: dict[str, str]  # These are the turn's forwarded ones, and over those the agent's own.
    auth: Json | None
    client_certificate: str
    request_fields: Json  # These are added to the stored request as it leaves.


def prepare(run: Run, answers: Sequence[Answer]) -> Credentials:
    # `mark_sent` counts in any case. A run that has waited is counted now too, so that it does not even connect.
    if run.attempts > 1 or timezone.now() - run.created_at > timedelta(seconds=1):
        _require_deliverable(run.thread, run, answers)
    if run.request is None:
        raise Undeliverable("its request is no longer stored")
    agent = run.thread.agent
    try:
        own = encryption.decrypt(agent.sealed_headers, "the agent's headers") or {}
        if agent.forward_headers:
            sealed = run.thread.current_turn().sealed_headers
        else:
            sealed = ""
        stored = encryption.decrypt(sealed, "the client's headers") or {}
        auth = encryption.decrypt(agent.sealed_auth, "the agent's credentials")
        certificate = encryption.decrypt(agent.sealed_client_certificate, "the agent's credentials") or ""
        request_fields: Json = {}
        if run.protocol == Protocol.RESPONSES:
            request_fields = encryption.decrypt(agent.sealed_request_fields, "the agent's request fields") or {}
    except encryption.Unreadable as error:
        raise Undeliverable(str(error)) from None
    forwarded = {name: stored[name] for name in map(str.lower, agent.forward_headers) if name in stored}
    own = {name.lower(): _THREAD_ID.sub(str(run.thread_id), value) for name, value in own.items()}
    return Credentials(forwarded | own, auth, certificate, request_fields)


def mark_sent(
    claim: Claim, run: Run, answers: Sequence[Answer], grant: str, starting: list[Call], deadline: float
) -> None:
    """Count the votes for the last time and mark the run as sent, after which nothing sends it again.

    The runner calls this when it has connected, and sends the request's body only once this has committed. From then
    on, the calls in `starting` are running. `deadline` is by `time.monotonic`.
    """
    url = run.agent_url = run.thread.agent.url
    with transaction.atomic(), saving_progress([thread := locked_threads().get(pk=claim.thread_id)]):
        sent = {"status": RunStatus.SENT, "sent_at": timezone.now(), "agent_url": url, "error": ""}
        sent["grant_hash"] = grants.hashed(grant)
        if not claims.claimed_runs([claim]).filter(sent_at=None).update(**sent, due_at=claims.lease_end()):
            claims.update_claimed([claim])  # This raises `ClaimLost`, unless an earlier try marked it as sent.
        elif run.batch_id:
            audit.record(THE_CONSOLE, "resume.sent", thread, batch=str(run.batch_id), run=str(run.pk), kind=run.kind)
            store.save_statuses(thread, starting)
        if run.batch:
            _require_deliverable(thread, run, answers)
            if run.batch.has_agent_url_changed(url):
                findings.raise_new(thread, run.pk, None, [agent_url_changed(f"run-{run.number}")])
        if time.monotonic() > deadline:
            raise TooLate


def _require_deliverable(thread: Thread, run: Run, answers: Sequence[Answer]) -> None:
    approved = [answer.item.id for answer in answers if not answer.decision.refuses]
    use = Use.SEND
    if run.kind in RESENDS:
        use = Use.RECOVER
    if approved and not usable_approvals.are_usable(thread, approved, use):
        raise Undeliverable(usable_approvals.LAPSED)


def try_again_later(claim: Claim, run: Run, cause: str) -> bool:
    """Put back a run whose attempt sent nothing. False if it is time to give up, or the run is marked as sent."""
    # The waits are added up, because time in the queue or a clock that steps says nothing about the agent.
    *earlier, wait = (min(0.25 * 2 ** min(each, 10), _LONGEST_WAIT_SECONDS) for each in range(1, run.attempts + 1))
    if (left := settings.CONNECT_PATIENCE_SECONDS - sum(earlier)) <= 0:
        return False
    due_at = timezone.now() + timedelta(seconds=min(wait, left))
    with lock_thread(claim.thread_id) as thread:
        claims.note_error_on_agent(thread, cause)
        return put_back(claim, due_at=due_at, error=cause)


def put_back(claim: Claim, **fields: object) -> bool:
    """Give up the claim to a run that was not sent. False if it is marked as sent, after which it never is again."""
    return bool(
        claims.claimed_runs([claim]).filter(sent_at=None).update(claim=None, **{"due_at": timezone.now()} | fields)
    )
