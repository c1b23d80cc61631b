"""Creating a thread."""

import uuid

from approvals import access
from approvals.access import Actor
from approvals.common.errors import NoSuchAgent
from approvals.models import Agent, Thread, ThreadInput
from approvals.presenting import lookups


def create_thread(actor: Actor, agent: Agent, *, title: object, external_id: str = "") -> Thread:
    """Make an empty thread. Its first turn must follow in the same transaction."""
    access.require_asker(actor)
    if not access.may_use(actor, agent):
        raise NoSuchAgent
    thread = Thread.objects.create(
        agent=agent,
        external_id=external_id or str(uuid.uuid4()),
        requester=actor.person,
        on_behalf_of=actor.on_behalf_of,
        title=lookups.title_of(title),
    )
    ThreadInput.objects.create(thread=thread)
    return thread
