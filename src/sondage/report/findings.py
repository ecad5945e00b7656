"""All that one snapshot has found. Each part is worked out once, however many views show it."""

from sondage.analysis.snapshot import Snapshot
from sondage.decide.conclusions import Best, Conclusion, ParetoFront, Statement
from sondage.decide.stopping import Advice
from sondage.errors import NoneWithinLimits
from sondage.lazy import cached_property
from sondage.tables.cells import Columns


class Findings:
    def __init__(self, now: Snapshot) -> None:
        self.now, self.spec = now, now.spec
        self.conclusion: Conclusion | None = None  # until there is a result
        try:
            self.conclusion = now.spec.strategy.conclude(now.state) if now.done else None
        except NoneWithinLimits as obstacle:
            self.conclusion = Statement(str(obstacle))

    @property
    def best(self) -> Best | None:
        return self.conclusion if isinstance(self.conclusion, Best) else None

    @property
    def front(self) -> Columns | None:
        return self.conclusion.columns if isinstance(self.conclusion, ParetoFront) else None

    @cached_property
    def advice(self) -> Advice:
        return self.now.advice()
