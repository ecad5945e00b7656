"""The built-in prior means are trends: sums of simple shapes, with normal coefficients.

A trend F(x)β with β ~ N(0, S) adds F(a) S F(b)ᵀ to the covariance, so no β is ever sampled. The
size of each kind of coefficient is a hyperparameter.
"""

from dataclasses import dataclass

import numpy as np

from sondage.gp import own
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Parameters, Theta
from sondage.gp.priors import LogNormal
from sondage.parts import Own, base, named

# The prior size of each kind of coefficient, in spreads of the readings.
OFFSET = Parameter(LogNormal(0.3, 1.0), amplitude=True)
EFFECTS = {"effect": LogNormal(0.015, 1.8), "bowl": LogNormal(0.1, 1.4)}
STRONG_EFFECTS = {"effect": LogNormal(0.18, 1.0), "bowl": LogNormal(0.3, 1.0)}
SLOPE = CURVATURE = Parameter(LogNormal(0.5, 1.0), amplitude=True)
HARMONICS = np.array([1, 1, 0.7, 0.5, 0.3])  # the sizes of cos(πx), cos(2πx), ... in an effect
TURNS = np.pi * np.arange(1, len(HARMONICS) + 1)


@base("mean")
class Mean:
    level_variance = 1.5  # of the constant term's prior, in squared spreads

    def parameters(self, choices: np.ndarray) -> Parameters:
        return {}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of F beyond the level, under the hyperparameter that scales them."""
        return {}


@named("mean", "constant")
@dataclass(frozen=True)
class Constant(Mean):
    """The mean is an unknown level."""


class OwnMean(Own, Mean, role="mean"):
    """`function(x, *, hyperparameters)` gives what physics expects, in the result's unit."""

    level_variance = 0.0

    def parameters(self, choices: np.ndarray) -> Parameters:
        return own.parameters(self, "mean.")

    def at(self, x: np.ndarray, frame: Frame) -> Formula:
        expected = own.formula(self, frame, [(x, np.arange(len(x)))], "mean.")

        def scaled(theta: Theta) -> Evaluated:
            found = expected(theta)
            values = frame.scaled(found.values)
            return Evaluated(
                values, lambda by: found.vjp(frame.link.sign * by / frame.slope(values[0]))
            )

        return scaled


@dataclass(frozen=True)
class _WithOffsets(Mean):
    """Each level of a choice raises or lowers the whole response."""

    def parameters(self, choices: np.ndarray) -> Parameters:
        return {"offset": OFFSET} if choices.any() else {}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        levels = [x[:, [i]] == np.arange(n) for i, n in enumerate(choices.tolist()) if n]
        return {"offset": np.hstack(levels).astype(float)} if levels else {}


@named("mean", "main-effects")
@dataclass(frozen=True)
class MainEffects(_WithOffsets):
    """The trend is a smooth effect of each number alone, and one curvature about the centre.

    Every run informs each effect, and through the curvature a few poor corners speak for the rest.
    Unless they are expected to be `strong`, the readings must show that there are any.
    """

    strong: bool = False

    def parameters(self, choices: np.ndarray) -> Parameters:
        priors = STRONG_EFFECTS if self.strong else EFFECTS
        effects = {name: Parameter(prior, amplitude=True) for name, prior in priors.items()}
        return super().parameters(choices) | effects

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        numbers = x[:, choices == 0]
        count = numbers.shape[1] or 1
        waves = np.cos(numbers[..., None] * TURNS)
        waves *= HARMONICS * np.sqrt(2 / count / (HARMONICS @ HARMONICS))
        bowl = ((numbers - 0.5) ** 2 - 1 / 12).sum(axis=1, keepdims=True) * np.sqrt(180 / count)
        effects = waves.reshape(len(x), numbers.shape[1] * len(HARMONICS))
        return super().features(x, choices) | {"effect": effects, "bowl": bowl}


@named("mean", "linear")
@dataclass(frozen=True)
class Linear(_WithOffsets):
    """The trend has a slope for each number."""

    def parameters(self, choices: np.ndarray) -> Parameters:
        return super().parameters(choices) | {"slope": SLOPE}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        slopes = centred(x[:, choices == 0]) / np.sqrt(len(choices))
        return super().features(x, choices) | {"slope": slopes}


@named("mean", "quadratic")
@dataclass(frozen=True)
class Quadratic(Linear):
    """The trend is linear, plus every square and product of the numbers."""

    def parameters(self, choices: np.ndarray) -> Parameters:
        return super().parameters(choices) | {"curvature": CURVATURE}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        numbers = centred(x[:, choices == 0])
        first, second = np.triu_indices(numbers.shape[1])
        products = numbers[:, first] * numbers[:, second] - (first == second)
        return super().features(x, choices) | {"curvature": products / np.sqrt(len(first) or 1)}


def centred(numbers: np.ndarray) -> np.ndarray:
    """With mean 0 and variance 1 across their ranges."""
    return np.sqrt(12) * (numbers - 0.5)
