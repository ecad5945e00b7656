"""How one result is to be modelled, before there are any readings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sondage import __version__, parts
from sondage.gp.frame import Axis, Frame
from sondage.inference import saving
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood
from sondage.inference.model import ROLES, Model
from sondage.inference.readings import Readings, Scaling
from sondage.lazy import cached_property
from sondage.results import Result
from sondage.space.variables import Choice, Levels, Variable
from sondage.surrogate import telling
from sondage.surrogate.telling import Told


@dataclass(frozen=True)
class Purpose:
    """What a result is modelled for."""

    model: Model
    sign: int = 1  # −1 if less of it is better
    sought: bool = False  # are the runs chosen in the hope of extreme readings?
    mapped: bool = False  # or to cover the space?
    may_bend: bool = False  # do the readings decide its scale?


@dataclass(frozen=True)
class Blueprint:
    name: str
    purpose: Purpose
    frame: Frame

    @classmethod
    def of(
        cls, name: str, result: Result, purpose: Purpose, variables: Mapping[str, Variable]
    ) -> "Blueprint":
        axes = tuple(map(_axis, variables, variables.values()))
        link = purpose.model.link(purpose.sign, result.log)
        may_bend = purpose.may_bend and result.log is None
        return cls(
            name, purpose, Frame(axes, result.unit, link, result.possible, may_bend=may_bend)
        )

    @property
    def model(self) -> Model:
        return self.purpose.model

    @property
    def part_names(self) -> dict[str, str]:
        spelt = {role: parts.spelling(getattr(self.model, role)) for role in ROLES}
        return {k: v.get("name", "its own") if isinstance(v, dict) else v for k, v in spelt.items()}

    def readings(self, told: Told) -> Readings:
        purpose, link = self.purpose, self.frame.link
        is_flag = purpose.mapped and purpose.may_bend and link.is_straight and telling.is_flag(told)
        y, sides = telling.bounded(told, self.frame.as_read(is_flag=is_flag))
        variances = self.model.noise.stated(y, told.variances)
        may_be_counts = link.is_straight and not self.model.is_in_units
        quantum = telling.quantum(y, variances) if may_be_counts else 0.0
        link = self.frame.as_read(quantum).link
        linked = told.codes, *link.readings(y, variances), purpose.sought, purpose.mapped
        return Readings(*linked, telling.times(told), link.sign * sides, quantum, is_flag)

    def restored(self, saved: bytes) -> Belief:
        return saving.from_bytes(saved, self.model, self.frame)

    def try_out(self) -> None:
        """Raises whatever is wrong with the model's names and functions."""
        one = Readings(np.zeros((1, len(self.frame.axes))), np.zeros(1), np.full(1, np.nan))
        trial = Likelihood(self.model, self.frame, one, Scaling(0.0, 1.0))
        trial.constraints.margins(trial.unknowns.start[None])

    @cached_property
    def key(self) -> str:
        """A saved belief serves only the same model, down to its functions' code, and variables."""
        priors = [own.options for own in parts.inside(self.model) if isinstance(own, parts.Own)]
        model = f"{parts.to_table(self.model)} {priors} {parts.fingerprints(self.model)}"
        return (
            f"{__version__} {saving.LAYOUT} {self.name} {self.purpose.sought} {model} {self.frame}"
        )


def _axis(name: str, given: Variable) -> Axis:
    if isinstance(given, Choice):
        return Axis(name, levels=given.choices)
    real = given.range if isinstance(given, Levels) else given
    low, high = map(math.log if real.log else float, (real.low, real.high))
    return Axis(name, low, high - low, real.log, unit=real.unit)
