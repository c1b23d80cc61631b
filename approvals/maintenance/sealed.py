"""Finding stored secrets that the secret key cannot open."""

from collections.abc import Iterator

from approvals.models import Agent, Receiver, ThreadStatus, Turn, encryption


def unreadable() -> Iterator[str]:
    """Describe each secret that cannot be read, in words for an operator."""
    for agent in Agent.objects.order_by("slug"):
        if not _opens(agent.sealed_headers):
            yield f"the headers of the agent {agent.slug}"
        if not _opens(agent.sealed_auth, agent.sealed_client_certificate, agent.sealed_request_fields):
            yield f"the credentials of the agent {agent.slug}"
    for receiver in Receiver.objects.order_by("name"):
        if not _opens(receiver.sealed_url, receiver.sealed_secret):
            yield f"the URL or secret of the receiver {receiver.name}"
    busy = [status for status in ThreadStatus if status != ThreadStatus.IDLE]
    forwarded = Turn.objects.filter(thread__status__in=busy).exclude(sealed_headers="")
    if count := sum(not _opens(sealed) for sealed in forwarded.values_list("sealed_headers", flat=True)):
        yield f"the client's headers in {count} of the threads that are under way"


def _opens(*sealed: str) -> bool:
    try:
        for each in sealed:
            encryption.decrypt(each, "")
    except encryption.Unreadable:
        return False
    return True
