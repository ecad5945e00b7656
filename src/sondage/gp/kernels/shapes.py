"""These kernels suit a response of known shape: one that repeats, and one that is straight."""

from dataclasses import dataclass

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Parameters, Theta
from sondage.gp.kernels.algebra import SIGNAL, Kernel, clipped_exp, variables, with_signal
from sondage.gp.means import centred
from sondage.gp.pairs import Pairs
from sondage.gp.priors import LogNormal, Prior
from sondage.parts import named, number_or_prior

PERIOD = LogNormal(0.15, 1.0)  # of the range
SMOOTHNESS = LogNormal(1.5, 0.7)  # the length scale within a period
INTERCEPT = LogNormal(1.0, 1.0)  # relative to the signal


@named("kernel", "periodic")
@dataclass(frozen=True)
class Periodic(Kernel):
    """The periodic kernel is exp(−2 Σ sin²(π gap / period) / smoothness²).

    `period` is a number or a prior in the variables' units. By default it is learnt.
    """

    on: tuple[str | int, ...] = ()
    period: Prior | float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "on", variables(self.on))
        if self.period is not None:
            object.__setattr__(self, "period", number_or_prior(self.period, "period"))
        if isinstance(self.period, float):
            checks.positive(self.period, "period")

    def parameters(self, frame: Frame) -> Parameters:
        axes = tuple(frame.axes[i] for i in frame.numbers(self.on, "A periodic kernel"))
        if logged := [axis.name for axis in axes if axis.log]:
            raise SondageError(f"A periodic kernel needs an even scale, but {logged[0]} has log.")
        names = tuple(axis.name for axis in axes)
        return {
            "signal": SIGNAL,
            "period": Parameter(PERIOD, len(axes), axes, given=self.period, rugged=True),
            "smoothness": Parameter(SMOOTHNESS, len(axes), labels=names),
        }

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        numbers = frame.numbers(self.on, "A periodic kernel")

        def covariance(theta: Theta) -> Evaluated:
            # 2 sin²(u − v) = 1 − cos(2u − 2v), which needs sines of the points and not the pairs.
            turn = 2 * np.pi / theta["period"][..., None]
            weights = theta["smoothness"] ** -2
            u, v = turn * pairs.a.T[numbers], turn * pairs.b.T[numbers]
            cos_a, sin_a = pairs.left(np.cos(u)), pairs.left(np.sin(u))
            cos_b, sin_b = pairs.right(np.cos(v)), pairs.right(np.sin(v))
            nearness = cos_a * cos_b + sin_a * sin_b - 1
            values = clipped_exp((weights[:, None] @ nearness)[:, 0])

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                by_exponent = gradient * values[0]
                sines = (sin_a * cos_b - cos_a * sin_b)[0]
                by_turn = -weights[0] * ((sines * pairs.gaps(numbers)) @ by_exponent)
                return {
                    "period": -by_turn * turn[0, :, 0] / theta["period"][0],
                    "smoothness": -2 * weights[0] ** 1.5 * (nearness[0] @ by_exponent),
                }

            return with_signal(Evaluated(values, vjp), theta)

        return covariance


@named("kernel", "linear")
@dataclass(frozen=True)
class Linear(Kernel):
    """The linear kernel is intercept² + the mean of the centred variables' products."""

    on: tuple[str | int, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "on", variables(self.on))

    def parameters(self, frame: Frame) -> Parameters:
        frame.numbers(self.on, "A linear kernel")
        return {"signal": SIGNAL, "intercept": Parameter(INTERCEPT)}

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        numbers = frame.numbers(self.on, "A linear kernel")
        products = pairs.dot(centred(pairs.a[:, numbers]), centred(pairs.b[:, numbers]))

        def covariance(theta: Theta) -> Evaluated:
            shape = Evaluated(
                theta["intercept"] ** 2 + products / len(numbers),
                lambda gradient: {"intercept": 2 * theta["intercept"][0] * gradient.sum()},
            )
            return with_signal(shape, theta)

        return covariance
