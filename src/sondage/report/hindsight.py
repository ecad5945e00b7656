"""What was believed on the way. It is replayed, so it serves imported runs too."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sondage.analysis.snapshot import Snapshot
from sondage.decide.conclusions import Best
from sondage.errors import NoneWithinLimits
from sondage.store.records import Record
from sondage.store.run_table import RunTable
from sondage.surrogate.models import Known
from sondage.surrogate.surrogate import HAND_OVER, Surrogate

EVERY_RUN = 48  # up to so many runs there is a stage for each
SOUGHT_EVERY = 3  # of those stages has its best settings sought, which is the slow part
LONGEST = 1100  # runs in a stage: fitting more again would take longer than all the rest


class Stage(NamedTuple):
    """After the first `size` finished runs, the latest of which is `run`."""

    size: int
    run: int
    models: dict[str, Surrogate]
    best: Best | None


def checkpoints(runs: int) -> list[int]:
    """The counts below `runs` to stop at. More runs mostly just add to them."""
    if runs <= EVERY_RUN:
        ratio = 1.0
    elif runs <= HAND_OVER:
        ratio = 1.12
    else:
        ratio = 1.6
    counts = [2]
    while (count := max(counts[-1] + 1, math.floor(ratio * counts[-1]))) <= min(runs, LONGEST):
        counts.append(count)
    # Particles are slow to carry far, and of no use to the stages that come after them.
    skipped = range(EVERY_RUN, HAND_OVER + 1) if runs > HAND_OVER else ()
    return [count for count in counts if count < runs and count not in skipped]


def context_of(now: Snapshot) -> Mapping[str, Any]:
    """The context that its answers are for."""
    return now.context


class Hindsight:
    """It keeps its stages, so that following a campaign costs only the new ones."""

    def __init__(self) -> None:
        self._problem: object = None
        self._done: list[Record] = []
        self._stages: list[Stage] = []

    def stages(self, now: Snapshot) -> list[Stage]:
        problem, stages = (now.spec, context_of(now)), list[Stage]()
        kept = self._stages if problem == self._problem else []
        for i, count in enumerate(checkpoints(len(now.done))):
            holds = i < len(kept) and kept[i].size == count
            if not (holds and self._done[:count] == now.done[:count]):
                kept = [*stages, _stage(now, count, stages[-1].models if stages else {})]
            stages.append(kept[i])
        self._problem, self._done, self._stages = problem, now.done, stages
        return stages


def _stage(now: Snapshot, count: int, before: dict[str, Surrogate]) -> Stage:
    spec, records = now.spec, {record.run: record for record in now.done[:count]}
    earlier = Known.of(before)
    then = Snapshot(spec, RunTable(count, records), earlier).in_context(context_of(now) or None)
    names = then.models.measured if then.models.has_signal else []
    best, is_due = None, count >= EVERY_RUN or count % SOUGHT_EVERY == 0
    if names and is_due and spec.strategy.has_best:
        with suppress(NoneWithinLimits):
            best = spec.strategy.best(then.state)
    return Stage(count, max(records), {name: then.models.of(name) for name in names}, best)
