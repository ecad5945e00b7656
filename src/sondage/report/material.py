"""What all the figures of one snapshot draw on."""

from math import isfinite

import numpy as np

from sondage.errors import SondageError
from sondage.evenly import thinned
from sondage.lazy import cached_property
from sondage.report.findings import Findings
from sondage.report.hindsight import Hindsight, Stage
from sondage.report.sections import Sections
from sondage.report.views.figures import Readings
from sondage.report.views.panels import Quantity
from sondage.results import Result
from sondage.space.variables import Choice
from sondage.spec.specification import Spec
from sondage.surrogate.surrogate import Surrogate

DRAWN, PANELS = 3000, 12  # runs and panels in a figure, at most


class NothingToDraw(SondageError):  # noqa: N818
    """The figure does not suit this campaign, or not yet."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise NothingToDraw(message)


def quantity(spec: Spec, name: str) -> Quantity:
    given = spec.described[name]
    if isinstance(given, Choice):
        return Quantity(name, levels=given.choices)
    if isinstance(given, Result):  # its `log` is the model's: a reading of 0 must still be drawn
        return Quantity(name, given.unit)
    return Quantity(name, given.unit, given.log)


def across(panels: int) -> int:
    """How many to put in a row."""
    return {1: 1, 2: 2, 4: 4, 7: 4, 8: 4}.get(panels, 3 if panels < 10 else 4)


class Material:
    def __init__(self, found: Findings, hindsight: Hindsight) -> None:
        self.found, self.now, self.spec = found, found.now, found.spec
        self.sections, self._hindsight = Sections(found), hindsight

    def readings(self, name: str, most: int) -> tuple[Readings, np.ndarray]:
        """And their indices. Thinning spares the extremes and the suspicious."""
        seen = self.now.models.observed[name]
        require(seen.runs, f"There are no readings of {name} yet.")
        every = self.all_readings(name)
        odd = np.flatnonzero(every.suspicious)
        spared = [*odd[thinned(len(odd), most // 10)], seen.values.argmin(), seen.values.argmax()]
        kept = np.union1d(thinned(len(seen.runs), most), spared)
        return every.only(kept), kept

    def all_readings(self, name: str) -> Readings:
        seen, suspicious = self.now.models.observed[name], self.now.models.of(name).suspicious
        of = quantity(self.spec, name)
        return Readings(of, np.array(seen.runs), seen.values, seen.sides, suspicious)

    def points(self, name: str) -> np.ndarray:
        """Those of the runs that have a reading of this result."""
        runs = self.now.models.observed[name].runs
        return self.now.tried[np.isin([record.run for record in self.now.done], runs)]

    def model(self, name: str) -> Surrogate:
        """Nothing is drawn from a model whose readings are all alike."""
        has_signal = self.now.models.observed[name].has_signal
        require(has_signal, f"There is no signal yet: no two readings of {name} differ.")
        return self.now.models.of(name)

    def marks(self, name: str) -> dict[str, float]:
        """The levels that matter for a result."""
        result = self.spec.results[name]
        found = {"Lower limit": result.at_least, "Upper limit": result.at_most}
        for goal in self.spec.goals:
            if goal.result == name:
                found |= goal.marks
        return {word: level for word, level in found.items() if isfinite(level)}

    @cached_property
    def stages(self) -> list[Stage]:
        """The last is the present."""
        now = self.now
        models = {k: now.models.of(k) for k, seen in now.models.observed.items() if seen.has_signal}
        present = Stage(len(now.done), max(r.run for r in now.done), models, self.found.best)
        return [*self._hindsight.stages(now), present]

    def thinning(self, most: int) -> str:
        count = len(self.now.done)
        return f" About {most} of the {count} readings are drawn." if count > most else ""
