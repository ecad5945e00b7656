"""In a non-stationary kernel, the size or the length scale of the response varies with place."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from sondage import evenly
from sondage.errors import SondageError
from sondage.gp import fields
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Parameters, Theta
from sondage.gp.kernels.algebra import Kernel, clipped_exp
from sondage.gp.kernels.stationary import Matern, Stationary, inverse_squared_lengths, lengths_vjp
from sondage.gp.pairs import Pairs
from sondage.gp.priors import LogNormal, Normal, Prior
from sondage.parts import named, part

# With no heights at all the likelihood is at a saddle, which is no place to start.
HEIGHT, HEIGHT_START = Normal(0, 0.5), 0.4
WIDTH_SD = 0.3  # of the log, about the width at which neighbouring bumps overlap


@dataclass(frozen=True)
class _Varying(Kernel):
    of: Kernel = field(default_factory=lambda: Matern(1.5))
    size: int | None = None  # the number of basis functions
    usual_size = 48

    def __post_init__(self) -> None:
        object.__setattr__(self, "of", part(self.of, "kernel"))
        object.__setattr__(self, "size", fields.checked_size(self.size))

    @property
    def label(self) -> str:
        return self.of.label

    def _size(self, frame: Frame) -> int:
        return fields.sized(self.size, self.usual_size, frame)

    @abstractmethod
    def _added(self, frame: Frame) -> Parameters: ...

    def parameters(self, frame: Frame) -> Parameters:
        inner, added = self.of.parameters(frame), self._added(frame)
        if twice := inner.keys() & added:
            raise SondageError(f'The kernel has two hyperparameters called "{min(twice)}".')
        return inner | added


def _at_both_ends(of: Callable[[np.ndarray], Formula], pairs: Pairs) -> "Callable[[Theta], _Ends]":
    first = of(pairs.a)
    if pairs.b is pairs.a:
        return lambda theta: _Ends(pairs, first(theta), None)
    second = of(pairs.b)
    return lambda theta: _Ends(pairs, first(theta), second(theta))


class _Ends:
    """This holds a function of the points at the two ends of each pair."""

    def __init__(self, pairs: Pairs, at_a: Evaluated, at_b: Evaluated | None) -> None:
        self.pairs, self.at_a, self.at_b = pairs, at_a, at_b
        self.left, self.right = pairs.left(at_a.values), pairs.right((at_b or at_a).values)

    def vjp(self, by_left: np.ndarray, by_right: np.ndarray) -> dict[str, np.ndarray]:
        by_a, by_b = self.pairs.sum_left(by_left), self.pairs.sum_right(by_right)
        if self.at_b is None:
            return self.at_a.vjp(by_a + by_b)
        of_b = self.at_b.vjp(by_b)
        return {name: by + of_b[name] for name, by in self.at_a.vjp(by_a).items()}


class _Modulated(_Varying):
    """A modulated kernel is f(a) f(b) k(a, b)."""

    @abstractmethod
    def _height(self, x: np.ndarray, frame: Frame) -> Formula: ...

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        inner = self.of.between(pairs, frame)
        heights = _at_both_ends(lambda x: self._height(x, frame), pairs)

        def covariance(theta: Theta) -> Evaluated:
            base, f = inner(theta), heights(theta)
            both = f.left * f.right

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                by_both = gradient * base.values[0]
                by_height = f.vjp(by_both * f.right[0], by_both * f.left[0])
                return base.vjp(gradient * both[0]) | by_height

            return Evaluated(both * base.values, vjp)

        return covariance


@named("kernel", "nonstationary")
class Nonstationary(_Modulated):
    """This is Noack and Reyes' (2023) equations 9 and 10: f(x) = Σ height_i exp(−‖x_i − x‖ width²).

    The `size` centres x_i are spread evenly, and distances are in shares of each range.
    """

    def parameters(self, frame: Frame) -> Parameters:
        # The heights set the size. A free signal would grow without end, and so undo their prior.
        every = super().parameters(frame)
        return every | {
            k: replace(p, prior=1.0)
            for k, p in every.items()
            if p.amplitude and isinstance(p.prior, Prior)
        }

    def _added(self, frame: Frame) -> Parameters:
        dimensions = len(frame.numbers((), "The non-stationary kernel"))
        size = self._size(frame)
        width = LogNormal(math.sqrt(size ** (1 / dimensions)), WIDTH_SD)
        return {"width": Parameter(width), "height": Parameter(HEIGHT, size, start=HEIGHT_START)}

    def _height(self, x: np.ndarray, frame: Frame) -> Formula:
        numbers, _ = frame.columns(())
        distances = scipy.spatial.distance.cdist(
            x[:, numbers], evenly.sequence(len(numbers), self._size(frame))
        )

        def height(theta: Theta) -> Evaluated:
            bumps = clipped_exp(-(theta["width"][..., None] ** 2) * distances)

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                fading = gradient @ (bumps[0] * distances) @ theta["height"][0]
                return {"height": gradient @ bumps[0], "width": -2 * theta["width"][0] * fading}

            return Evaluated((bumps @ theta["height"][..., None])[..., 0], vjp)

        return height


@named("kernel", "varying-signal")
@dataclass(frozen=True)
class VaryingSignal(_Modulated):
    """This is `Nonstationary` regularised: f = exp(field), which is 1 unless the data object.

    `sd` is the prior spread of log f.
    """

    sd: float = 0.8

    def _added(self, frame: Frame) -> Parameters:
        return {"signal_field": fields.parameter(frame, self._size(frame), self.sd)}

    def _height(self, x: np.ndarray, frame: Frame) -> Formula:
        return fields.factor(x, frame, self._size(frame), "signal_field")


@named("kernel", "varying-length")
@dataclass(frozen=True)
class VaryingLength(_Varying):
    """In Paciorek and Schervish's (2004) kernel, the numbers' lengths are scaled by f = exp(field).

    With m the mean of f² at the two points, it is (f_a f_b / m)^(d/2) k(r² / m).
    """

    of: Stationary = field(default_factory=lambda: Matern(1.5))
    sd: float = 0.7
    usual_size = 24  # more make it overconfident

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.of, Stationary):
            raise SondageError("A varying length needs a Matérn or a two-scale kernel to vary.")

    def _added(self, frame: Frame) -> Parameters:
        return {"length_field": fields.parameter(frame, self._size(frame), self.sd)}

    def variance(self, theta: Theta, x: np.ndarray, frame: Frame) -> np.ndarray:
        return self.of.variance(theta, x, frame)

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        gaps = self.of.squared_gaps(pairs, frame)
        numbers, _ = frame.columns(self.of.on)
        d = len(numbers)
        factors = _at_both_ends(
            lambda x: fields.factor(x, frame, self._size(frame), "length_field"), pairs
        )

        def covariance(theta: Theta) -> Evaluated:
            weights, f = inverse_squared_lengths(theta), factors(theta)
            mean = (f.left**2 + f.right**2) / 2
            stretched = weights[:, :d] @ gaps[:d] / mean
            squared = stretched + weights[:, d:] @ gaps[d:]
            overlap = (f.left * f.right / mean) ** (d / 2)
            values = overlap * self.of.profile(squared, theta)

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                by_squared, by_theta = self.of.profile_vjp(squared[0], theta, gradient * overlap[0])
                by_weight = np.append(gaps[:d] @ (by_squared / mean[0]), gaps[d:] @ by_squared)
                by_log = gradient * values[0]
                by_mean = -(by_squared * stretched[0] + d / 2 * by_log) / mean[0]
                by_ends = [d / 2 * by_log / end[0] + by_mean * end[0] for end in (f.left, f.right)]
                by_theta |= f.vjp(*by_ends)
                by_theta["signal"] = 2 * by_log.sum() / theta["signal"][0]
                return by_theta | lengths_vjp(theta, by_weight)

            return Evaluated(values, vjp)

        return covariance
