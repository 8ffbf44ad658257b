"""Kills large first applies, which write the state only once, at any moment of their life."""

import random
from collections import Counter


class BatchSoak:
    def __init__(self, kind, rig, seed):
        self.batch, self.rig, self.random = kind(rig), rig, random.Random(seed)
        self.totals = Counter()

    def step(self, kills_only):
        """Returns what happened, in words. The cloud is empty before and after."""
        batch, rig, size = self.batch, self.rig, sum(self.batch.WHOLE.values())
        batch.declare(True)
        # The first kind of kill comes before the first write, and the last around the state's.
        writes, seconds = self.random.choices(
            [(0, 5), (self.random.randint(1, size), 0), (size, 1.5)], weights=(1, 3, 1)
        )[0]
        is_killed = batch.killed_after(writes, self.random.uniform(0, seconds))
        self.totals["kills"] += is_killed
        made = batch.census()
        said = rig.run("unlock", batch.STACK, expect=None)
        assert said.code == 0 or not made, str(said)
        self.totals["resources taken in"] += said.out.count("imported ")
        if is_finished := self.random.random() < 0.5:
            rig.apply()
            self.totals["missing"] += (Counter(batch.WHOLE) - batch.census()).total()
            self.totals["duplicates"] += (batch.census() - Counter(batch.WHOLE)).total()
            rig.assert_converged("--full")
        batch.declare(False)
        rig.apply("--enable-deletion")
        self.totals["orphans"] += batch.census().total()
        ending = "finished and removed" if is_finished else "removed"
        return f"{'killed' if is_killed else 'ended'} with {made.total()} of {size} made, {ending}"
