"""A user's own kernel is a function, which must prove symmetric and positive semi-definite."""

import numpy as np

from sondage.errors import SondageError
from sondage.gp import own
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Formula, Hyperparameters, Parameter, Parameters
from sondage.gp.kernels.algebra import SIGNAL, Kernel, with_signal
from sondage.gp.pairs import Grid, Pairs
from sondage.parts import Own

DRAWS = 8  # from the priors, under each of which it is tested
CLUSTERS = (1.0, 0.15, 0.02)  # widths: a fault may show only at some distances
CLUSTER_SIZE, CLUSTER_CENTRE = 16, 0.4  # points, and their place in each range
TOLERANCE = 1e-6  # of the largest entry


class OwnKernel(Own, Kernel, role="kernel"):
    """`function(a, b, *, hyperparameters)` takes two mappings from the variables to values.

    If it is 1 wherever a equals b it is a correlation, and gets a learnt `signal`. Otherwise it is
    a covariance, in the square of the result's unit.
    """

    def parameters(self, frame: Frame) -> Parameters:
        if "signal" in self.options:
            raise SondageError(f'In {self.label}, "signal" is taken. Call it "amplitude", say.')
        matrices = self._probed(frame)
        if np.allclose(np.diagonal(matrices, axis1=1, axis2=2), 1, rtol=TOLERANCE):
            return own.parameters(self) | {"signal": SIGNAL}
        if not frame.link.is_straight:
            raise SondageError(
                f"Counts are modelled by their square root, so the kernel {self.label} must be a "
                "correlation: 1 wherever a equals b."
            )
        return own.parameters(self) | {"signal": Parameter(1 / frame.spread, amplitude=True)}

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        shape = own.formula(self, frame, [(pairs.a, pairs.rows), (pairs.b, pairs.columns)])
        return lambda theta: with_signal(shape(theta), theta)

    def _probed(self, frame: Frame) -> np.ndarray:
        """Its matrices on some points, under draws from its priors. A faulty one is refused."""
        rng = np.random.default_rng(0)
        widths = np.repeat(CLUSTERS, CLUSTER_SIZE)[:, None]
        uniform = rng.random((len(widths), len(frame.axes)))
        clustered = CLUSTER_CENTRE + widths * (uniform - CLUSTER_CENTRE)
        x = np.where(frame.choices, np.floor(uniform * frame.choices), clustered)
        known = Hyperparameters(own.parameters(self) | {"signal": Parameter(1.0)}, frame, {}, {})
        z = rng.normal(size=(DRAWS, known.size))
        matrices = self.between(Grid(x, x), frame)(known.theta(z)).values.reshape(DRAWS, len(x), -1)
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
        return matrices
