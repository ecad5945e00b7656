"""A Gaussian process on plain arrays, with no campaign around it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sondage import checks
from sondage.analysis.fit import Fit
from sondage.errors import SondageError
from sondage.gp.frame import Axis, Frame
from sondage.inference.advance import advance
from sondage.inference.executors import spreading
from sondage.inference.methods import HAND_OVER
from sondage.inference.model import Model
from sondage.inference.readings import MANY
from sondage.inference.threads import one_thread
from sondage.surrogate.blueprint import Blueprint, Purpose
from sondage.surrogate.models import surrogate_of
from sondage.surrogate.telling import Told


@one_thread()
def fit(
    x: Any,
    y: ArrayLike,
    variance: ArrayLike | None = None,
    model: Model | None = None,
    seed: int = 0,
    *,
    executor: Any = None,
) -> Fit:
    """Fit readings `y` at the rows of `x`. `variance` is their noise: NaN where it is unknown.

    The variables take their names from a DataFrame or a mapping of columns. Those of an array are
    called "x" if there is one, and "x0", "x1" and so on otherwise.
    """
    names = _names(x)
    points, readings = _finite(_matrix(x, names), "x"), _finite(y, "y")
    points = points[:, None] if points.ndim == 1 else points
    if (
        points.ndim != 2
        or not points.size
        or readings.shape not in ((len(points),), (len(points), 1))
    ):
        raise SondageError(
            f"x needs a row for each y, but the shapes are {points.shape} and {np.shape(y)}."
        )
    stated = _numbers(np.nan if variance is None else variance, "variance").ravel()
    if len(stated) not in (1, len(points)) or (stated < 0).any() or np.isinf(stated).any():
        raise SondageError("variance must be one finite number of at least 0, or one for each y.")
    if not isinstance(model, Model | None):
        raise SondageError(f'model must be like sd.Model(kernel="matern52"), not {model!r}.')
    # Rows are in no known order, unless the model says that they drift.
    seed, model = checks.whole(seed, "seed", 0), (model or Model()).with_usual(drift=False)
    many = len(points) > HAND_OVER and model.kernel is None
    full = model.for_maps() if many else model.completed()
    low, width = points.min(axis=0), np.ptp(points, axis=0)
    width[width == 0] = 1
    called = names or (["x"] if len(low) == 1 else [f"x{i}" for i in range(len(low))])
    axes = tuple(map(Axis, map(str, called), low.tolist(), width.tolist()))
    frame = Frame(axes, link=full.link(1), may_bend=model.may_bend)
    rows, codes = np.arange(len(points)), (points - low) / width
    variances = stated + np.zeros(len(points))
    told = Told(rows + 1, codes, readings.ravel(), variances, 0 * rows, np.ones(len(rows), bool))
    data = Blueprint("y", Purpose(full, mapped=len(points) > MANY), frame).readings(told)
    with spreading(executor):
        belief = advance(None, full, frame, data, np.random.default_rng(seed))
    return Fit(surrogate_of(belief, range(len(points)), seed), partial(_encode, names, low, width))


def _encode(names: list[Any], low: np.ndarray, width: np.ndarray, x: Any) -> np.ndarray:
    points = _finite(_matrix(x, names or _names(x)), "x")
    if points.ndim < 2:
        points = points.reshape((-1, 1) if len(low) == 1 else (1, -1))
    if points.shape[1:] != low.shape:
        raise SondageError(f"x needs {len(low)} columns, but has shape {np.shape(x)}.")
    return (points - low) / width


def _names(x: Any) -> list[Any]:
    return list(x if isinstance(x, Mapping) else getattr(x, "columns", ()))


def _matrix(x: Any, names: list[Any]) -> Any:
    """Named columns are matched by name, in whatever order they come."""
    if not (given := _names(x)):
        return x
    if missing := [str(name) for name in names if name not in given]:
        raise SondageError(f"x has no column {', '.join(missing)}.")
    return _numbers([x[name] for name in names], "x").T


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise SondageError(f"{name} must be an array of numbers: {error}") from None


def _finite(values: Any, name: str) -> np.ndarray:
    array = _numbers(values, name)
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise SondageError(f"{name} is not finite in row {row}.")
    return array
