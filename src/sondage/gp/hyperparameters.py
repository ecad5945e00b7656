"""A model's hyperparameters: their names, their units, and their values at a vector z."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.frame import Axis, Frame
from sondage.gp.priors import Bounded, LogNormal, Prior

Theta = Mapping[str, np.ndarray]  # each hyperparameter by name: (members, its size)
Vjp = Callable[[np.ndarray], dict[str, np.ndarray]]

BLOCK = 2**15  # matrix entries handled at once, so that they stay in the processor's cache


class Evaluated(NamedTuple):
    """Values, (members, entries), which the caller must not change.

    With one member, `vjp` takes a function's gradient by the values to its gradient by theta.
    """

    values: np.ndarray
    vjp: Vjp


Formula = Callable[[Theta], Evaluated]


@dataclass(frozen=True)
class Parameter:
    """One or several hyperparameters that share a name and a prior on the scaled problem."""

    prior: Prior | float
    size: int = 1
    axes: tuple[Axis, ...] = ()  # one for each, if it is measured in that variable's range
    labels: tuple[str, ...] = ()  # by default the axes' names, or numbers
    amplitude: bool = False  # is it measured in spreads of the readings?
    given: Prior | float | None = None  # in the user's units, and in place of `prior`
    start: float = 0.0  # the z from which a search begins
    rugged: bool = False  # may the likelihood have many narrow maxima along it?


Parameters = dict[str, Parameter]


class _Run(NamedTuple):
    """Neighbours that share a prior. Dividing its values by `scale` gives theta."""

    prior: Prior | Bounded
    scale: float
    entries: slice
    z: slice
    parameter: Parameter


class Hyperparameters:
    """`priors` and `bounds` are in the user's units, each under a full name or a shared one.

    Those that are `idle` affect nothing, and are held at their priors' medians.
    """

    def __init__(
        self,
        parameters: Parameters,
        frame: Frame,
        priors: Mapping[str, Prior | float],
        bounds: Mapping[str, tuple[float, float]],
        idle: Collection[str] = (),
    ) -> None:
        self.names: list[str] = []
        self.units: list[str] = []
        self.learnt_periods: list[tuple[str, Axis]] = []  # those that have no prior of the user's
        self.size = 0  # of z, which leaves out those that are fixed
        self._slices: dict[str, slice] = {}
        self._runs: list[_Run] = []
        scales: list[float] = []
        fixed: list[float] = []
        for shared, parameter in parameters.items():
            first = len(self.names)
            self._slices[shared] = slice(first, first + parameter.size)
            for name, scale, unit in _described(shared, parameter, frame):
                given = priors.get(name, priors.get(shared, parameter.given))
                ends = bounds.get(name, bounds.get(shared))
                prior, divisor = (parameter.prior, 1.0) if given is None else (given, scale)
                if given is not None and isinstance(parameter.prior, LogNormal):
                    _require_positive(given, ends, name)
                if given is None and parameter.rugged and parameter.axes:
                    self.learnt_periods.append((name, parameter.axes[len(self.names) - first]))
                if isinstance(given, float) and ends and not ends[0] <= given <= ends[1]:
                    raise SondageError(
                        f"{name} is fixed at {given:g}, which is outside its bounds."
                    )
                if isinstance(prior, Prior) and shared in idle:
                    prior = float(prior.value(np.zeros(())))
                if isinstance(prior, Prior):
                    cut = _cut(prior, ends, scale / divisor, name) if ends else prior
                    self._add(cut, divisor, parameter, len(self.names) > first)
                fixed.append(math.nan if isinstance(prior, Prior) else prior / divisor)
                self.names.append(name)
                self.units.append(unit)
                scales.append(scale)
        for name in [*priors, *bounds]:
            checks.among(name, dict.fromkeys([*parameters, *self.names]), "The hyperparameter")
        self._positive = {k for k, p in parameters.items() if isinstance(p.prior, LogNormal)}
        self._scales, self._fixed = np.array(scales), np.array(fixed)
        self.free = np.flatnonzero(np.isnan(self._fixed))

    def _add(
        self, prior: Prior | Bounded, scale: float, parameter: Parameter, follows: bool
    ) -> None:
        entry, z, last = len(self.names), self.size, self._runs[-1] if self._runs else None
        if follows and last and last.entries.stop == entry and last[:2] == (prior, scale):
            entry, z = last.entries.start, self._runs.pop().z.start
        self.size += 1
        entries = slice(entry, len(self.names) + 1)
        self._runs.append(_Run(prior, scale, entries, slice(z, self.size), parameter))

    @property
    def free_names(self) -> list[str]:
        return [self.names[i] for i in self.free]

    def _values(self, z: np.ndarray) -> np.ndarray:
        values = np.empty((len(z), len(self._fixed)))
        values[:] = self._fixed
        for run in self._runs:
            values[:, run.entries] = run.prior.value(z[:, run.z]) / run.scale
        return values

    def _named(self, values: np.ndarray) -> Theta:
        return {name: values[:, entries] for name, entries in self._slices.items()}

    def theta(self, z: np.ndarray) -> Theta:
        return self._named(self._values(z))

    def in_units(self, z: np.ndarray) -> np.ndarray:
        """(members, names), as the user would state them."""
        return self._values(z) * self._scales

    def theta_with(self, z: np.ndarray, changes: Mapping[str, float]) -> Theta:
        """With some values replaced, in the user's units."""
        values = self._values(z)
        for name, value in changes.items():
            entry = self.names.index(checks.among(name, self.names, "The hyperparameter"))
            check = checks.positive if name.split("[")[0] in self._positive else checks.finite
            values[:, entry] = check(value, name) / self._scales[entry]
        return self._named(values)

    def vjp(self, z: np.ndarray, by_theta: Mapping[str, np.ndarray]) -> np.ndarray:
        """A gradient by z, from one by theta. Each value depends on its own z alone."""
        by_value = np.zeros(len(self.names))
        for name, gradient in by_theta.items():
            by_value[self._slices[name]] = gradient
        above, below = self._values(np.array([z + 1e-4, z - 1e-4]))
        return (by_value * (above - below) / 2e-4)[self.free]

    def _each(self, of: Callable[[_Run], float]) -> np.ndarray:
        return np.array([of(run) for run in self._runs for _ in range(run.z.start, run.z.stop)])

    @property
    def start(self) -> np.ndarray:
        return self._each(lambda run: run.parameter.start)

    @property
    def rugged(self) -> np.ndarray:
        return np.flatnonzero(self._each(lambda run: run.parameter.rugged))

    @property
    def has_field(self) -> bool:
        return any(
            run.parameter.size > 1 and not run.parameter.axes + run.parameter.labels
            for run in self._runs
        )

    def shift_for(self, factor: float) -> np.ndarray:
        """The change in z that multiplies the amplitudes by `factor`."""

        def shift(run: _Run) -> float:
            if run.parameter.amplitude and run.scale == 1 and isinstance(run.prior, LogNormal):
                return math.log(factor) / run.prior.sd
            return 0.0

        return self._each(shift)


def _described(shared: str, parameter: Parameter, frame: Frame) -> list[tuple[str, float, str]]:
    """Each one's full name, its factor to the user's units, and that unit."""
    if parameter.axes:
        return [
            (f"{shared}[{axis.name}]", axis.width or 1.0, "ln units" if axis.log else axis.unit)
            for axis in parameter.axes
        ]
    scale, unit = (frame.spread, frame.link.unit(frame.unit)) if parameter.amplitude else (1.0, "")
    labels = parameter.labels or (range(parameter.size) if parameter.size != 1 else [None])
    return [(shared if label is None else f"{shared}[{label}]", scale, unit) for label in labels]


def _require_positive(given: Prior | float, ends: tuple[float, float] | None, name: str) -> None:
    least = given.value(np.array(-30.0)) if isinstance(given, Prior) else given
    if least <= 0 and not (isinstance(given, Prior) and (least == 0 or (ends and ends[0] >= 0))):
        raise SondageError(f"{name} must be above 0, but {given} is not always. Try a log-normal.")


def _cut(prior: Prior, ends: tuple[float, float], scale: float, name: str) -> Bounded:
    low, high = prior.standard(np.array(ends) / scale).tolist()
    if not low < high:
        raise SondageError(f"The bounds of {name}, {ends[0]:g} to {ends[1]:g}, leave it no value.")
    return Bounded(prior, low, high)


def select(theta: Theta, members: np.ndarray | slice) -> Theta:
    return {name: values[members] for name, values in theta.items()}


def count(theta: Theta) -> int:
    """The number of members."""
    return len(next(iter(theta.values())))


def blocks(members: int, entries_each: int) -> list[slice]:
    step = max(1, BLOCK // max(entries_each, 1))
    return [slice(start, start + step) for start in range(0, members, step)]
