"""A run's life: it is queued, claimed by a runner, recorded as it streams, and finished."""
