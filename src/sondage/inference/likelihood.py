"""A likelihood binds a model to scaled readings, and gives the densities that a sampler needs.

A particle is a vector `z` of hyperparameters and a grade for each run absorbed so far. The number
of grades says how many of the readings a density covers.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sondage.errors import SondageError
from sondage.gp import noise
from sondage.gp.ageing import Ageing
from sondage.gp.bends import Bend, Span, Straight
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Formula, Hyperparameters, Theta
from sondage.gp.peaks import Peak
from sondage.gp.process import Conditioning, Members, Outlook, Posterior, Process
from sondage.inference.constraints import Constraints
from sondage.inference.explanations import BENDS, Explanations, Incident
from sondage.inference.methods import SMC, Auto, Method, Mode
from sondage.inference.model import Model
from sondage.inference.readings import Readings, Scaling
from sondage.inference.stated import StatedNoise
from sondage.inference.unknowns import Unknowns
from sondage.lazy import cached_property

LIMIT = 3000.0  # spreads: an overflow code such as 9.9e37 need be no more absurd than this
PEAK_ROOM = 10  # times the tallest peak's height, which is added to that limit
MAX_EXACT = 5000  # runs: memory grows with the square, and time with the cube
ALIASING_FROM = 8  # gaps along a variable, from which the least of them bounds its period
FIRST_NOISE = 0.04  # the ordinary variance, in squared spreads, before any is learnt


def log_normal(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -0.5 * (error**2 / variance + np.log(2 * np.pi * variance))


def log_sum(logs: np.ndarray) -> np.ndarray:
    """log Σ exp over the last axis. SciPy's takes ten times as long on arrays this small."""
    return np.logaddexp.reduce(logs, axis=-1)


def _excess(name: str, least: float, values: Mapping[str, float]) -> float:
    return values[name] - least


class Latent(NamedTuple):
    """These are readings on the scaled and bent problem: (members, runs), or one row for all."""

    y: np.ndarray
    noise: np.ndarray  # the ordinary variance
    log_jacobian: np.ndarray  # from the density of `y` to that of the linked reading


class NextReadings(NamedTuple):
    """This is the outlook at some new runs, and what each grade would mean for them."""

    at: Outlook
    y: np.ndarray  # latent
    noise: np.ndarray  # (members, runs, grades)
    log_joint: np.ndarray  # log p(y, grade), in the same shape

    def noise_at(self, grades: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.noise, grades[..., None], axis=2)[..., 0]


class Hidden(NamedTuple):
    """A censored reading counts as a plain one, `depth` past its bound and with `blur` more noise.

    These are expectation propagation's sites. Both are 0 for a reading that is plain.
    """

    depth: np.ndarray
    blur: np.ndarray


class Likelihood:
    """This is a model bound to readings, with the `incidents` that might explain some of them."""

    def __init__(
        self,
        model: Model,
        frame: Frame,
        readings: Readings,
        scaling: Scaling,
        incidents: tuple[Incident, ...] = (),
        hidden: Hidden | None = None,
    ) -> None:
        self.model, self.readings, self.scaling = model, readings, scaling
        self.incidents, self.hidden = incidents, hidden or Hidden(*np.zeros((2, len(readings))))
        self.x = readings.x
        self._unbounded = (readings.y - scaling.centre) / scaling.spread
        frame = replace(frame, centre=scaling.centre, spread=scaling.spread)
        frame = frame.as_read(readings.quantum, readings.is_flag)
        peaks = tuple(
            Peak(i.name, self.x[i.reading], i.height, i.width) for i in incidents if i.height
        )
        self._limit = LIMIT + PEAK_ROOM * max((peak.height for peak in peaks), default=0)
        self.y = np.clip(self._unbounded, -self._limit, self._limit)
        self.stated = readings.credible_variance / scaling.spread / scaling.spread
        self.process = Process(model.kernel, model.mean, frame, peaks)
        of_noise = model.noise.parameters(frame)
        # Where every run states its noise, nothing can be learnt of any other.
        idle = [] if np.isnan(self.stated).any() else list(of_noise)
        self.hyperparameters = Hyperparameters(
            self.process.parameters() | of_noise, frame, model.priors, model.bounds, idle
        )
        may_change = model.drift is not False and not self.is_large
        if may_change:
            steps = {i.name: readings.times[i.reading] for i in incidents if i.kind == "step"}
            self.process = replace(self.process, ageing=Ageing.until(readings.times, steps))
        explanations = Explanations.of(frame.may_bend, may_change and model.drift, incidents)
        self.unknowns = Unknowns(self.hyperparameters, explanations)

    @property
    def cut_off(self) -> np.ndarray:
        """What `y` lacks of each reading that is absurd."""
        return self._unbounded - self.y

    def but(self, **changes: Any) -> "Likelihood":
        same = {name: getattr(self, name) for name in ("scaling", "incidents", "hidden")}
        return Likelihood(self.model, self.process.frame, self.readings, **same | changes)

    def holding(self, z: np.ndarray) -> "Likelihood":
        """With the explanations as they are at this z."""
        held = copy(self)
        held.unknowns = self.unknowns.holding(z)
        vars(held).pop("constraints", None)
        return held

    def shift_from(self, old: "Likelihood") -> np.ndarray:
        """The change in z that keeps the amplitudes as they were in the user's units."""
        return self.unknowns.shift_for(old.scaling.spread / self.scaling.spread)

    @cached_property
    def constraints(self) -> Constraints:
        """The user's; and no learnt period is so short that evenly spaced runs would alias it."""
        functions = list(self.model.constraints)
        if not isinstance(self.method, SMC):
            for name, axis in self.hyperparameters.learnt_periods:
                codes = self.x[:, self.process.frame.axes.index(axis)]
                gaps = np.diff(np.unique(codes.round(6)))
                if len(gaps) >= ALIASING_FROM:
                    functions.append(partial(_excess, name, 2 * gaps.min() * axis.width))
        return Constraints(functions, self.hyperparameters, self.unknowns.size)

    @cached_property
    def method(self) -> Method:
        given = self.model.inference
        rugged = len(self.hyperparameters.rugged) > 0 or isinstance(self.model.noise, noise.Field)
        return given.choice(len(self.y), rugged) if isinstance(given, Auto) else given

    @property
    def is_large(self) -> bool:
        """Whether its posterior is approximate."""
        return self.readings.are_many and isinstance(self.method, Mode)

    def require_exact(self) -> None:
        if (runs := len(self.y)) > MAX_EXACT:
            raise SondageError(
                f"This takes an exact Gaussian process, and so at most {MAX_EXACT} readings, not "
                f"{runs}. With their default inference, maps, regions and fits predict from more."
            )

    def on(self, runs: np.ndarray) -> "Likelihood":
        """Of only these runs, with the same hyperparameters."""
        part = copy(self)
        part.readings, part.hidden = self.readings.on(runs), Hidden(*np.array(self.hidden)[:, runs])
        part.x, part.y, part.stated = self.x[runs], self.y[runs], self.stated[runs]
        part._unbounded = self._unbounded[runs]
        for stale in ("mostly_stated", "_is_bound"):
            vars(part).pop(stale, None)
        part.grade_prior, part.constraints = self.grade_prior[runs], self.constraints
        return part

    @cached_property
    def grade_prior(self) -> np.ndarray:
        """The log prior of each run's grades: (runs, grades)."""
        outliers = self.model.outliers
        if_trusted = np.where(outliers.is_outlier, -np.inf, outliers.log_prior)
        logs = np.array([outliers.log_prior, if_trusted])
        trusted = self.readings.trusted(bool(self.model.local_outliers))
        return (logs - log_sum(logs)[:, None])[trusted.astype(int)]

    @property
    def link_jacobian(self) -> float:
        return self.process.frame.link.log_jacobian(self.readings.y[self.readings.sides == 0])

    @property
    def first_grades(self) -> np.ndarray:
        """Ordinary, but for readings that are absurd on their face."""
        outliers = self.model.outliers
        variances = outliers.variances(np.array(FIRST_NOISE))
        misfit = np.abs(np.log(variances / (1 + self.y[:, None] ** 2)))
        return np.where(self.readings.believable, outliers.log_prior.argmax(), misfit.argmin(1))

    def allowed(self, grades: np.ndarray) -> np.ndarray:
        """A repeat can confirm an earlier run, and so bar the grades that doubted it."""
        runs = grades.shape[-1]
        barred = np.isinf(self.grade_prior[np.arange(runs), grades])
        return np.where(barred, self.grade_prior[:runs].argmax(axis=1), grades)

    def continues(self, old: "Likelihood") -> bool:
        """Whether the old one's readings have the same density here, given their grades."""
        if (self.scaling, self.process.ageing) != (old.scaling, old.process.ageing):
            return False
        new, before = ([each.stated, *each.hidden] for each in (self, old))
        return np.array_equal(np.array(new)[:, : len(old.y)], before, equal_nan=True)

    def theta(self, z: np.ndarray) -> Theta:
        return self.unknowns.theta(z)

    def bend(self, theta: Theta) -> Straight:
        sizes = [theta[name] for name in BENDS if name in theta]
        if self._span is None or not any(size.any() for size in sizes):
            return Straight()
        return Bend(self._span, *sizes)

    @cached_property
    def _span(self) -> Span | None:
        centre, spread, span = self.scaling
        return span and span.scaled(centre, spread)

    @cached_property
    def _is_bound(self) -> np.ndarray:
        """The readings whose density no bend stretches.

        A censored one has a chance and no density. And the poles are placed by the two extremes,
        which would otherwise count as evidence for any bend that is sharp enough.
        """
        extremes = self.scaling.span[:2] if self.scaling.span else ()
        return (self.readings.sides != 0) | np.isin(self.readings.y, extremes)

    def latent(self, theta: Theta, runs: slice = slice(None)) -> Latent:
        """The readings as each member's process sees them."""
        bend, y = self.bend(theta), self._unbounded[None, runs]
        bent, slope = bend.forward(y), bend.slope(y)
        depth, blur = (values[runs] for values in self.hidden)
        stated = self.stated[runs] * slope**2
        unstated = self.unstated_noise(self.x[runs])(theta).values
        is_bound = self._is_bound[runs] | (np.abs(bent) > self._limit)
        log_slope = np.log(slope)
        if self._span:  # past a pole the bend is only continued, and is no evidence for itself
            is_past = (y < self._span.low) | (y > self._span.high)
            log_slope[is_past & (log_slope > 0)] = 0
        return Latent(
            y=np.clip(bent, -self._limit, self._limit) + depth,
            noise=np.where(np.isnan(stated), unstated, stated) + blur,
            log_jacobian=np.where(is_bound, 0, log_slope) - np.log(self.scaling.spread),
        )

    def unstated_noise(self, x: np.ndarray) -> Formula:
        return self.model.noise.at(x, self.process.frame)

    def ordinary_noise(self, theta: Theta, runs: slice = slice(None)) -> np.ndarray:
        return self.latent(theta, runs).noise

    def graded(self, ordinary: np.ndarray, grades: np.ndarray) -> np.ndarray:
        return ordinary * self.model.outliers.inflation[grades] + self.model.outliers.added[grades]

    def noise(self, theta: Theta, grades: np.ndarray) -> np.ndarray:
        return self.graded(self.ordinary_noise(theta, slice(grades.shape[1])), grades)

    def expected_noise(self, members: Members, x: np.ndarray) -> np.ndarray:
        """A new run is expected to be like most so far: with its noise stated, or not."""
        if self.mostly_stated is None:
            return self.unstated_noise(x)(members.theta).values
        return self.mostly_stated.at(members, self.bend(members.theta), x)

    @cached_property
    def mostly_stated(self) -> StatedNoise | None:
        states = ~np.isnan(self.stated)
        is_usual = 2 * states.sum() > len(states)
        return (
            StatedNoise(self.x[states], self.y[states], self.stated[states]) if is_usual else None
        )

    def conditioning(self, runs: int) -> Conditioning:
        self.require_exact()
        return Conditioning(self.process, self.x[:runs], self.readings.times[:runs])

    def log_density(self, prior: Conditioning, z: np.ndarray, grades: np.ndarray) -> np.ndarray:
        """log p(readings | z, grades), in the user's units."""
        return self.log_density_at(prior, self.theta(z), grades)

    def log_density_at(self, prior: Conditioning, theta: Theta, grades: np.ndarray) -> np.ndarray:
        y, ordinary, log_jacobian = self.latent(theta, slice(grades.shape[1]))
        return prior.log_likelihood(theta, y, self.graded(ordinary, grades)) + log_jacobian.sum(1)

    def log_density_of(self, members: Posterior) -> np.ndarray:
        """The same, once it is factorised."""
        log_jacobian = self.latent(members.theta, slice(len(members.x))).log_jacobian
        return members.log_likelihood() + log_jacobian.sum(axis=1)

    def posterior(self, z: np.ndarray, grades: np.ndarray) -> Posterior:
        theta, runs = self.theta(z), grades.shape[1]
        y, ordinary, _ = self.latent(theta, slice(runs))
        return self.conditioning(runs).posterior(theta, y, self.graded(ordinary, grades))

    def next_readings(self, members: Posterior, count: int) -> NextReadings:
        runs = slice(len(members.x), len(members.x) + count)
        at = members.at(self.x[runs], self.readings.times[runs])
        y, ordinary, log_jacobian = self.latent(members.theta, runs)
        variances = self.model.outliers.variances(ordinary)
        response = (at.variance + members.jitter(at.x))[..., None]
        density = log_normal((y - at.mean)[..., None], response + variances)
        log_joint = density + self.grade_prior[runs] + log_jacobian[..., None]
        return NextReadings(at, y, variances, log_joint)
