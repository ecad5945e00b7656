"""A model's hyperparameters have names, units, and values at each standard normal vector z."""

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
STEP = 1e-4  # in z, for a prior's slope by central differences


class Evaluated(NamedTuple):
    """These are a formula's values, (members, entries), which the caller must not change.

    With one member, `vjp` takes a function's gradient by the values to its gradient by theta.
    """

    values: np.ndarray
    vjp: Vjp


Formula = Callable[[Theta], Evaluated]


@dataclass(frozen=True)
class Parameter:
    """This is one or more hyperparameters that share a name and a prior on the scaled problem."""

    prior: Prior | float
    size: int = 1
    axes: tuple[Axis, ...] = ()  # one for each, if it is measured in that variable's range
    labels: tuple[str, ...] = ()  # by default the axes' names, or numbers
    amplitude: bool = False  # is it measured in spreads of the readings?
    given: Prior | float | None = None  # in the user's units, and in place of `prior`
    start: float = 0.0  # the z from which a search begins
    correlation: float = 0.0  # between the standard normal numbers of any two, under `prior`
    rugged: bool = False  # may the likelihood have many narrow maxima along it?


Parameters = dict[str, Parameter]


class _Span(NamedTuple):
    """A span is consecutive entries that share a prior. Its values over `scale` are theta."""

    prior: Prior | Bounded
    scale: float
    entries: slice
    z: slice
    parameter: Parameter


class Hyperparameters:
    """This is the map from z to theta, and to values in the user's units.

    `priors` and `bounds` are in the user's units, each under a full name or a shared one. Those
    that are `idle` affect nothing, and are held at their priors' medians.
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
        self._spans: list[_Span] = []
        scales: list[float] = []
        fixed: list[float] = []
        for shared, parameter in parameters.items():
            self._slices[shared] = slice(len(self.names), len(self.names) + parameter.size)
            for i, (name, scale, unit) in enumerate(_described(shared, parameter, frame)):
                given = priors.get(name, priors.get(shared, parameter.given))
                ends = bounds.get(name, bounds.get(shared))
                prior, divisor = (parameter.prior, 1.0) if given is None else (given, scale)
                if given is not None:
                    _check_given(given, ends, name, positive=isinstance(parameter.prior, LogNormal))
                elif parameter.rugged and parameter.axes:
                    self.learnt_periods.append((name, parameter.axes[i]))
                if isinstance(prior, Prior) and shared in idle:
                    prior = float(prior.value(np.zeros(())))
                if isinstance(prior, Prior):
                    cut = _cut(prior, ends, scale / divisor, name) if ends else prior
                    self._add(cut, divisor, parameter, follows=i > 0)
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
        entry, z = len(self.names), self.size
        if follows and self._spans:
            last = self._spans[-1]
            if last.entries.stop == entry and (last.prior, last.scale) == (prior, scale):
                entry, z = last.entries.start, last.z.start
                self._spans.pop()
        self.size += 1
        entries = slice(entry, len(self.names) + 1)
        self._spans.append(_Span(prior, scale, entries, slice(z, self.size), parameter))

    @property
    def free_names(self) -> list[str]:
        return [self.names[i] for i in self.free]

    def coupled(self, z: np.ndarray) -> np.ndarray:
        """Each one's own standard normal number. The map is linear and symmetric."""
        own = z.copy()
        for span in self._spans:
            correlation = span.parameter.correlation
            if correlation and span.prior is span.parameter.prior:
                apart = z[..., span.z]
                common = np.sqrt(1 + (apart.shape[-1] - 1) * correlation)
                mean = apart.mean(axis=-1, keepdims=True)
                own[..., span.z] = common * mean + np.sqrt(1 - correlation) * (apart - mean)
        return own

    def _values(self, z: np.ndarray) -> np.ndarray:
        return self._marginal_values(self.coupled(z))

    def _marginal_values(self, z: np.ndarray) -> np.ndarray:
        values = np.empty((len(z), len(self._fixed)))
        values[:] = self._fixed
        for span in self._spans:
            values[:, span.entries] = span.prior.value(z[:, span.z]) / span.scale
        return values

    def _named(self, values: np.ndarray) -> Theta:
        return {name: values[:, entries] for name, entries in self._slices.items()}

    def theta(self, z: np.ndarray) -> Theta:
        return self._named(self._values(z))

    def in_units(self, z: np.ndarray) -> np.ndarray:
        """(members, names), as the user would state them."""
        return self._values(z) * self._scales

    def quantiles(self, own: np.ndarray) -> np.ndarray:
        """The same, at numbers that are `coupled` already."""
        return self._marginal_values(own) * self._scales

    def theta_with(self, z: np.ndarray, changes: Mapping[str, float]) -> Theta:
        """With some values replaced, in the user's units."""
        values = self._values(z)
        for name, value in changes.items():
            entry = self.names.index(checks.among(name, self.names, "The hyperparameter"))
            check = checks.positive if name.split("[")[0] in self._positive else checks.finite
            values[:, entry] = check(value, name) / self._scales[entry]
        return self._named(values)

    def vjp(self, z: np.ndarray, by_theta: Mapping[str, np.ndarray]) -> np.ndarray:
        """A gradient by z, from one by theta."""
        by_value = np.zeros(len(self.names))
        for name, gradient in by_theta.items():
            by_value[self._slices[name]] = gradient
        above, below = self._marginal_values(self.coupled(z) + np.array([[STEP], [-STEP]]))
        return self.coupled((by_value * (above - below) / (2 * STEP))[self.free])

    def _each(self, of: Callable[[_Span], float]) -> np.ndarray:
        sizes = [span.z.stop - span.z.start for span in self._spans]
        return np.repeat([of(span) for span in self._spans], sizes)

    @property
    def start(self) -> np.ndarray:
        return self._each(lambda span: span.parameter.start)

    @property
    def rugged(self) -> np.ndarray:
        return np.flatnonzero(self._each(lambda span: span.parameter.rugged))

    @property
    def has_field(self) -> bool:
        return any(
            span.parameter.size > 1 and not span.parameter.axes + span.parameter.labels
            for span in self._spans
        )

    def shift_for(self, factor: float) -> np.ndarray:
        """The change in z that multiplies the amplitudes by `factor`."""

        def shift(span: _Span) -> float:
            if span.parameter.amplitude and span.scale == 1 and isinstance(span.prior, LogNormal):
                return math.log(factor) / span.prior.sd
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


def _check_given(
    given: Prior | float, ends: tuple[float, float] | None, name: str, positive: bool
) -> None:
    if isinstance(given, Prior):
        is_bounded_above_0 = ends is not None and ends[0] >= 0
        has_wrong_sign = positive and given.value(np.array(-30.0)) < 0 and not is_bounded_above_0
    else:
        has_wrong_sign = positive and given <= 0
    if has_wrong_sign:
        raise SondageError(f"{name} must be above 0, but {given} is not always. Try a log-normal.")
    if isinstance(given, float) and ends and not ends[0] <= given <= ends[1]:
        raise SondageError(f"{name} is fixed at {given:g}, which is outside its bounds.")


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
