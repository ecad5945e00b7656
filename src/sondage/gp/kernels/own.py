"""A user's own kernel is a function, which must prove symmetric and positive semi-definite."""

from typing import NamedTuple

import numpy as np

from sondage.errors import SondageError
from sondage.gp import own
from sondage.gp.frame import Axis, Frame
from sondage.gp.hyperparameters import (
    Evaluated,
    Formula,
    Hyperparameters,
    Parameter,
    Parameters,
    Theta,
)
from sondage.gp.kernels.algebra import SIGNAL, Kernel, with_signal
from sondage.gp.pairs import Diagonal, Grid, Pairs
from sondage.lazy import cached_property
from sondage.parts import Own

DRAWS = 8  # from the priors, under each of which it is tested
CLUSTERS = (1.0, 0.15, 0.02)  # widths: a fault may show only at some distances
CLUSTER_SIZE, CLUSTER_CENTRE = 16, 0.4  # points, and their place in each range
TOLERANCE = 1e-6  # of the largest entry
SHRINK = 1e-12  # the factor that takes a hyperparameter as good as to 0


class Size(NamedTuple):
    is_stated: bool  # is it in the square of the result's unit?
    divisor: float = 1.0  # what makes its typical variance 1, if it is not


class OwnKernel(Own, Kernel, role="kernel"):
    """`function(a, b, *, hyperparameters)` takes two mappings from the variables to values.

    It is a shape, and gets a learnt `signal`, unless it states a variance of its own. Then it is a
    covariance, in the square of the result's unit.
    """

    def parameters(self, frame: Frame) -> Parameters:
        if "signal" in self.options:
            raise SondageError(f'In {self.label}, "signal" is taken. Call it "amplitude", say.')
        if not self._size(frame).is_stated:
            return own.parameters(self) | {"signal": SIGNAL}
        if not frame.link.is_straight:
            raise SondageError(
                f"Counts are modelled by their square root, so the kernel {self.label} can state "
                "no variance. Make it a correlation: 1 wherever a equals b."
            )
        return own.parameters(self) | {"signal": Parameter(1 / frame.spread, amplitude=True)}

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        formula, divisor = self._formula(pairs, frame), self._size(frame).divisor

        def covariance(theta: Theta) -> Evaluated:
            values, vjp = formula(theta)
            shape = Evaluated(values / divisor, lambda gradient: vjp(gradient / divisor))
            return with_signal(shape, theta)

        return covariance

    def _formula(self, pairs: Pairs, frame: Frame) -> Formula:
        return own.formula(self, frame, [(pairs.a, pairs.rows), (pairs.b, pairs.columns)])

    @cached_property
    def _sizes(self) -> dict[tuple[Axis, ...], Size]:
        return {}

    def _size(self, frame: Frame) -> Size:
        if frame.axes not in self._sizes:
            self._sizes[frame.axes] = self._measured(frame)
        return self._sizes[frame.axes]

    def _measured(self, frame: Frame) -> Size:
        """A stated variance is one fixed number, or comes from hyperparameters that can make it 0.

        Any other, such as that of k(a, b) + k(a, −b), knows nothing of the result's unit.
        """
        x, theta, variances = self._probed(frame)
        if np.allclose(variances, 1, rtol=TOLERANCE):
            return Size(is_stated=False)
        is_fixed = np.ptp(variances) <= TOLERANCE * variances.max()
        if is_fixed or self._shrunk(x, theta, frame) < TOLERANCE * variances.max():
            return Size(is_stated=True)
        everywhere = variances[:, :CLUSTER_SIZE]
        return Size(is_stated=False, divisor=float(np.median(everywhere.mean(axis=1))) or 1.0)

    def _shrunk(self, x: np.ndarray, theta: Theta, frame: Frame) -> float:
        """Its largest variance as all its hyperparameters go to 0."""
        small = {name: SHRINK * values for name, values in theta.items()}
        try:
            return float(self._formula(Diagonal(x), frame)(small).values.max())
        except SondageError:  # it need not work so far outside its priors
            return np.inf

    def _probed(self, frame: Frame) -> tuple[np.ndarray, Theta, np.ndarray]:
        """Some points, draws from its priors, and its variances there. A faulty one is refused."""
        rng = np.random.default_rng(0)
        widths = np.repeat(CLUSTERS, CLUSTER_SIZE)[:, None]
        uniform = rng.random((len(widths), len(frame.axes)))
        clustered = CLUSTER_CENTRE + widths * (uniform - CLUSTER_CENTRE)
        x = np.where(frame.choices, np.floor(uniform * frame.choices), clustered)
        known = Hyperparameters(own.parameters(self) | {"signal": Parameter(1.0)}, frame, {}, {})
        z = rng.normal(size=(DRAWS, known.size))
        theta = known.theta(z)
        matrices = self._formula(Grid(x, x), frame)(theta).values.reshape(DRAWS, len(x), -1)
        for matrix, values in zip(matrices, known.in_units(z), strict=True):
            size = np.abs(matrix).max()
            at = "".join(f", {k} = {v:.4g}" for k, v in zip(self.options, values, strict=False))
            if (gap := np.abs(matrix - matrix.T).max()) > TOLERANCE * size:
                raise SondageError(
                    f"The kernel {self.label} is not symmetric: k(a, b) and k(b, a) differ by up "
                    f"to {gap:.3g}{at}."
                )
            if (least := np.linalg.eigvalsh(matrix)[0]) < -TOLERANCE * size:
                raise SondageError(
                    f"The kernel {self.label} is not positive semi-definite: on {len(x)} test "
                    f"points its matrix has the eigenvalue {least:.3g}{at}."
                )
        return x, theta, np.diagonal(matrices, axis1=1, axis2=2)
