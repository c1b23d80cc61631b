"""What breaks, and when."""

import random
import time
from collections import Counter

from tests.operations.rig import drop_connections, locked_database, paused

LEASE_SECONDS = 4


class Faults:
    def __init__(self, consoles, redis, seed, kills):
        self.consoles, self.redis, self.chance = consoles, redis, random.Random(seed)
        self.counts, self.kills = Counter(), kills

    def strike_until(self, done):
        """Every kind comes once in each round, in a seeded order."""
        faults = [self.kill_a_process] * self.kills + [self.drop_database_connections] * 3 + [self.restart_redis]
        faults += [self.pause_processes, self.lock_the_database]
        while True:
            for fault in self.chance.sample(faults, len(faults)):
                if done.wait(self.chance.uniform(0.5, 2.5)):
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
        with paused(*self.chance.sample(self.consoles, self.chance.randint(1, 2))):
            self._wait_around_a_lease()

    def lock_the_database(self):
        with locked_database(self.consoles[0]):
            self._wait_around_a_lease()

    def _wait_around_a_lease(self):
        time.sleep(self.chance.uniform(0.25, 1.5) * LEASE_SECONDS)

    def restart_redis(self):
        self.redis.kill()
        time.sleep(self.chance.uniform(0, 1.5))
        self.redis.start()
