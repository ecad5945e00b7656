"""A Gaussian process on plain arrays, with no campaign around it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sondage import checks
from sondage.errors import SondageError
from sondage.inference.belief import Belief, Prediction
from sondage.inference.model import Model
from sondage.inference.readings import Readings
from sondage.inference.smc import advance
from sondage.inference.threads import one_thread


@dataclass(frozen=True)
class Fit:
    """A belief that takes inputs in the user's units."""

    belief: Belief
    low: np.ndarray
    width: np.ndarray

    def predict(self, x: ArrayLike) -> Prediction:
        points = _finite(x, "x")
        if points.ndim < 2:
            points = points.reshape((-1, 1) if len(self.low) == 1 else (1, -1))
        if points.shape[1:] != self.low.shape:
            raise SondageError(f"x needs {len(self.low)} columns, but has shape {np.shape(x)}.")
        return self.belief.predict((points - self.low) / self.width)

    @property
    def outlier_probability(self) -> np.ndarray:
        return self.belief.outlier_probability

    @property
    def log_evidence(self) -> float:
        """log p(y | model), in the units of y."""
        return self.belief.cloud.log_evidence


@one_thread()
def fit(
    x: ArrayLike,
    y: ArrayLike,
    variance: ArrayLike | None = None,
    model: Model | None = None,
    seed: int = 0,
) -> Fit:
    """Fit readings `y` at the rows of `x`. `variance` is their noise: NaN where it is unknown."""
    points, readings = _finite(x, "x"), _finite(y, "y")
    points = points[:, None] if points.ndim == 1 else points
    if (
        points.ndim != 2
        or not points.size
        or readings.shape not in ((len(points),), (len(points), 1))
    ):
        raise SondageError(
            f"x needs a row for each y, but the shapes are {np.shape(x)} and {np.shape(y)}."
        )
    stated = _numbers(np.nan if variance is None else variance, "variance").ravel()
    if len(stated) not in (1, len(points)) or (stated < 0).any() or np.isinf(stated).any():
        raise SondageError("variance must be one finite number of at least 0, or one for each y.")
    if not isinstance(model, Model | None):
        raise SondageError(f'model must be like sd.Model(kernel="matern52"), not {model!r}.')
    rng = np.random.default_rng(checks.whole(seed, "seed", 0))
    low, width = points.min(axis=0), np.ptp(points, axis=0)
    width[width == 0] = 1
    data = Readings((points - low) / width, readings.ravel(), stated + np.zeros(len(points)))
    return Fit(advance(None, model or Model(), np.zeros(len(low), int), data, rng), low, width)


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise SondageError(f"{name} must be an array of numbers: {error}") from None


def _finite(values: ArrayLike, name: str) -> np.ndarray:
    array = _numbers(values, name)
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise SondageError(f"{name} is not finite in row {row}.")
    return array
