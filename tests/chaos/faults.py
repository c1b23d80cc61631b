"""What breaks, and when."""

import random
import time
from collections import Counter

from tests.operations.rig import drop_connections, locked_database, paused

LEASE_SECONDS = 4
SETTINGS = {"CONSOLE_LEASE_SECONDS": LEASE_SECONDS, "CONSOLE_TOKEN_REQUESTS_PER_MINUTE": 1_000_000}


class Faults:
    def __init__(self, consoles, redis, seed, *, lose_processes):
        """A process is lost if it is killed, or is paused for so long that the other one ends its runs."""
        self.consoles, self.redis, self.chance = consoles, redis, random.Random(seed)
        self.counts, self.lose_processes = Counter(), lose_processes

    def strike_until(self, done, cases):
        """Each round has every kind, in a seeded order. New threads set the pace, so that any machine gets as many."""
        faults = [self.kill_a_process] * 2 * self.lose_processes + [self.drop_database_connections] * 3
        faults += [self.restart_redis, self.pause_processes, self.lock_the_database]
        while True:
            for fault in self.chance.sample(faults, len(faults)):
                due = len(cases) + self.chance.randint(0, 12)
                while not done.wait(self.chance.uniform(0.3, 0.7)) and len(cases) < due:
                    pass
                if done.is_set():
                    return
                fault()
                self.counts[fault.__name__.replace("_", " ")] += 1

    def kill_a_process(self):
        console = self.chance.choice(self.consoles)
        console.kill()
        console.start()

    def drop_database_connections(self):
        for _ in range(self.chance.choice([1, 1, 3])):
            drop_connections(self.consoles[0])
            time.sleep(0.1)

    def pause_processes(self):
        with paused(*(some := self.chance.sample(self.consoles, self.chance.randint(1, 2)))):
            self._wait_leases(1.5 if self.lose_processes or len(some) == len(self.consoles) else 0.5)

    def lock_the_database(self):
        with locked_database(self.consoles[0]):
            self._wait_leases(1.5)

    def _wait_leases(self, most):
        time.sleep(self.chance.uniform(0.25, most) * LEASE_SECONDS)

    def restart_redis(self):
        self.redis.kill()
        time.sleep(self.chance.uniform(0, 1.5))
        self.redis.start()
