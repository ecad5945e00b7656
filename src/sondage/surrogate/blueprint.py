"""What a campaign models: each goal's result, and each limited result."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sondage import __version__, parts, references
from sondage.decide.goals import Maximize, Minimize
from sondage.gp.frame import Axis, Frame
from sondage.gp.kernels import TwoScale
from sondage.gp.means import MainEffects
from sondage.gp.noise import Counts, Learnt
from sondage.inference.likelihood import Likelihood
from sondage.inference.model import Model
from sondage.inference.readings import Readings, Scaling
from sondage.lazy import cached_property
from sondage.space.variables import Choice, Levels, Variable

if TYPE_CHECKING:
    from sondage.spec.specification import Spec


@dataclass(frozen=True)
class Modelled:
    name: str
    model: Model
    frame: Frame
    sought: bool = False
    mapped: bool = False

    def readings(self, x: np.ndarray, y: np.ndarray, variance: np.ndarray) -> Readings:
        linked = self.frame.link.readings(y, self.model.noise.stated(y, variance))
        return Readings(x, *linked, self.sought, self.mapped)

    def try_out(self) -> None:
        """Raises whatever is wrong with the model's names and functions."""
        one = Readings(np.zeros((1, len(self.frame.axes))), np.zeros(1), np.full(1, np.nan))
        trial = Likelihood(self.model, self.frame, one, Scaling(0.0, 1.0))
        trial.constraints.margins(trial.hyperparameters.start[None])

    @cached_property
    def key(self) -> str:
        """A saved belief serves only the same model, down to its functions' code, and variables."""
        priors = [own.options for own in parts.inside(self.model) if isinstance(own, parts.Own)]
        code = [references.fingerprint(function) for function in parts.functions(self.model)]
        model = parts.to_table(self.model)
        return f"{__version__} {self.name} {self.sought} {model} {priors} {code} {self.frame}"


def modelled(spec: "Spec") -> dict[str, Modelled]:
    """The first is the first goal's. The user's model is of that one, and in its units."""
    axes = tuple(map(_axis, spec.variables, spec.variables.values()))
    goals = {goal.result: goal for goal in spec.goals}
    found: dict[str, Modelled] = {}
    shared = Model(outliers=spec.model.outliers, inference=spec.model.inference)
    for name in dict.fromkeys([*goals, *spec.limited]):
        model, result = shared if found else spec.model, spec.results[name]
        model = _completed(model.with_usual(noise=Counts()) if result.noise else model, spec)
        frame = Frame(
            axes, result.unit, model.link(goals[name].sign if name in goals else 1), result.possible
        )
        sought = isinstance(goals.get(name), Maximize | Minimize)
        found[name] = Modelled(name, model, frame, sought, spec.maps)
    return found


def _completed(model: Model, spec: "Spec") -> Model:
    if spec.maps:
        return model.for_maps()
    if spec.candidates is not None and not model.kernel:
        # Rough detail blurs where a smooth optimum lies, but helps to rank the rows of a list.
        # It then takes over part of the scatter that would be put down to noise.
        rough = TwoScale(detail=0.25, fineness=16)
        model = model.with_usual(kernel=rough, mean=MainEffects(), noise=Learnt(typical=0.07))
    return model.completed()


def _axis(name: str, given: Variable) -> Axis:
    if isinstance(given, Choice):
        return Axis(name, levels=given.choices)
    real = given.range if isinstance(given, Levels) else given
    low, high = map(math.log if real.log else float, (real.low, real.high))
    return Axis(name, low, high - low, real.log, unit=real.unit)
