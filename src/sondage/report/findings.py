"""All that one snapshot has found. Each part is worked out once, however many views show it."""

from sondage.analysis import answers
from sondage.analysis.advice import advise
from sondage.analysis.snapshot import Snapshot
from sondage.decide.goals import Region
from sondage.decide.stopping import Advice
from sondage.errors import NoneWithinLimits
from sondage.inference.belief import SUSPECT
from sondage.lazy import cached_property
from sondage.results import Best, FoundRegion
from sondage.tables.cells import Columns


class Findings:
    """At most one of `best`, `front` and `region` is set. An `obstacle` says why none is."""

    def __init__(self, now: Snapshot) -> None:
        self.now, self.spec, self.obstacle = now, now.spec, ""
        self.best: Best | None = None
        self.front: Columns | None = None
        self.region: FoundRegion | None = None
        try:
            if now.done and isinstance(goal := now.spec.goal, Region):
                self.region = answers.region(now, goal)
            elif now.done and len(now.spec.goals) > 1:
                self.front = answers.front(now)
            elif now.done and not now.spec.maps:
                self.best = answers.best(now)
        except NoneWithinLimits as error:
            self.obstacle = str(error)

    @cached_property
    def advice(self) -> Advice:
        return advise(self.now)

    @cached_property
    def suspicious(self) -> dict[int, float]:
        """Outlier probabilities, by run."""
        return {run: doubt for run, doubt in sorted(self.now.doubts.items()) if doubt >= SUSPECT}
