"""Ageing is how a response changes as the runs go by: by a steady drift, or in steps.

Each change has a size and a course in time, and their products add up to a progress P(t). Then

    f(x, t) = fading^P(t) f(x) + Σ size × course(t) × (level + reshaping × g(x)),

where each level is standard normal and each g is a fresh draw like f. So the whole response may
shrink, shift, or take another shape. A drift's course is a line plus a random walk.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sondage.gp.hyperparameters import Evaluated, Theta

HORIZON, OVERRUN = 40.0, 1.25  # runs, at first. It doubles once they are so many times as many
WANDERING = 0.05  # the random walk's variance over the horizon, relative to the line's
FADING_LIMITS = (-4.0, 1.0)  # of the logarithm of one change's factor

Times = tuple[np.ndarray, np.ndarray]  # of the two points of each pair. They broadcast


@dataclass(frozen=True)
class Ageing:
    horizon: float  # the runs over which a drift reaches its size
    steps: tuple[tuple[str, float], ...] = ()  # each one's name, and its first run's time

    @classmethod
    def until(cls, times: np.ndarray, steps: Mapping[str, float]) -> "Ageing":
        doublings = np.ceil(np.log2(max(times.max(initial=0) / HORIZON / OVERRUN, 1)))
        return cls(HORIZON * 2.0**doublings, tuple(steps.items()))

    @property
    def names(self) -> list[str]:
        """Of the changes' sizes."""
        return ["drift", *(name for name, _ in self.steps)]

    def over(self, times: Times) -> Callable[[Theta, Evaluated], Evaluated]:
        """What ages a covariance. Its values are (members, *pairs), and are overwritten."""
        a, b = times
        shape = np.broadcast_shapes(a.shape, b.shape)
        count = math.prod(shape)
        products = [(a * b / self.horizon + WANDERING * np.minimum(a, b)) / self.horizon]
        products += [(a >= time) & (b >= time) for _, time in self.steps]
        sums = [(a + b) / self.horizon]
        sums += [1.0 * (a >= time) + (b >= time) for _, time in self.steps]
        courses, progress = (np.reshape(each, (len(each), count)) for each in (products, sums))

        def aged(theta: Theta, fresh: Evaluated) -> Evaluated:
            sizes = np.concatenate([theta[name] for name in self.names], axis=1)
            ageing = np.flatnonzero(sizes.any(axis=1))
            if not (count and len(ageing)):
                return fresh
            sizes, reshaping = sizes[ageing], theta["reshaping"][ageing]
            fading = np.log(theta["fading"][ageing])
            levels = sizes**2 @ courses
            gains = np.exp(np.clip(fading * sizes, *FADING_LIMITS) @ progress)
            factors = gains + reshaping**2 * levels
            before = fresh.values[ageing]
            fresh.values[ageing] = before * factors.reshape(-1, *shape) + levels.reshape(-1, *shape)

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                by_factor = gradient * before[0]
                by_progress = progress @ (by_factor * gains[0])
                by_level = courses @ (gradient + reshaping[0] ** 2 * by_factor)
                by_size = 2 * sizes[0] * by_level + fading[0] * by_progress
                by_shape = {
                    "fading": sizes[0] @ by_progress / theta["fading"][0],
                    "reshaping": 2 * reshaping[0] * (by_factor @ levels[0]),
                }
                by_name = dict(zip(self.names, by_size, strict=True))
                return fresh.vjp(gradient * factors[0]) | by_name | by_shape

            return Evaluated(fresh.values, vjp)

        return aged
