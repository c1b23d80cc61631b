"""Recounting open batches when someone's rights or an agent's settings change."""

from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Q
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.dispatch import receiver

from approvals.models import Agent, Batch, BatchStatus, User
from approvals.threads.locking import lock_thread

from . import assignments, tally


def recount_open_batches(which: Q) -> None:
    batches = Batch.objects.filter(which, status=BatchStatus.OPEN)
    for thread_id, batch_id in list(batches.values_list("thread", "pk").distinct()):
        with lock_thread(thread_id) as thread:
            batch = thread.batches.filter(pk=batch_id, status=BatchStatus.OPEN).first()
            if batch and tally.recount(list(batch.items.all())):
                batch.save_new_version()


# Signals, so that a change made from the shell counts too. A submit recounts in any case.
@receiver(post_save, sender=User)
@receiver(post_save, sender=Agent)
@receiver(post_save, sender=Group)
@receiver(post_delete, sender=Group)
@receiver(m2m_changed, sender=User.groups.through)
def _rights_changed(instance: object, action: str = "post_", update_fields: Any = None, **_: Any) -> None:
    if action.startswith("post_") and update_fields != {"last_login"}:
        which = Q(items__votes__isnull=False)
        if isinstance(instance, User):
            which = Q(items__votes__user=instance)
        elif isinstance(instance, Agent):
            # Each ruled item holds how many approvals it needs, and each other item has yet to meet any new rules.
            which = Q(thread__agent=instance) & (Q() if instance.rules else which | Q(items__ruling__isnull=False))
        transaction.on_commit(lambda: recount_open_batches(which), robust=True)
        transaction.on_commit(assignments.release_from_former_reviewers, robust=True)
