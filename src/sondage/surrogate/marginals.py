"""The distribution of each hyperparameter by itself, in the user's units."""

from typing import NamedTuple

import numpy as np

from sondage.surrogate.learnt import ENOUGH
from sondage.surrogate.surrogate import Surrogate

Z = np.linspace(-8, 8, 641)  # every prior is a standard normal in z


class Marginal(NamedTuple):
    """Densities by the value or, if `log`, by its decimal logarithm."""

    values: np.ndarray
    posterior: np.ndarray
    prior: np.ndarray
    log: bool


def means(model: Surrogate) -> dict[str, float]:
    known, belief = model.belief.likelihood.hyperparameters, model.belief
    values = belief.weights @ known.in_units(belief.cloud.z[:, : known.size])[:, known.free]
    return dict(zip(known.free_names, values.tolist(), strict=True))


def marginal(model: Surrogate, name: str) -> Marginal:
    """The members smoothed, if they are many enough; otherwise the normal about the optimum."""
    known, weights = model.belief.likelihood.hyperparameters, model.belief.weights
    column, effective = known.free_names.index(name), 1 / (weights @ weights)

    def values_at(z: np.ndarray) -> np.ndarray:
        return known.quantiles(np.tile(z[:, None], known.size))[:, known.free[column]]

    centres = known.coupled(model.belief.cloud.z)[:, column]
    if effective >= ENOUGH:
        mean = weights @ centres
        # Silverman's width, with the centres drawn in so that smoothing adds no variance.
        share = 1.06 * effective**-0.2
        width = share * np.sqrt(weights @ (centres - mean) ** 2)
        centres = mean + np.sqrt(1 - share**2) * (centres - mean)
    else:
        stated = model.hyperparameters[name]
        low, middle, high = np.interp([stated.low, stated.value, stated.high], values_at(Z), Z)
        centres, weights, width = np.array([middle]), np.ones(1), (high - low) / (2 * 1.96)
    width = max(width, 1e-3)
    near = np.linspace(centres.min() - 4 * width, centres.max() + 4 * width, 80)
    z = np.union1d(near, np.linspace(-3, 3, 61))
    values, first = np.unique(values_at(z), return_index=True)
    z, log = z[first], bool(0 < 10 * values[0] < values[-1])
    ends = values_at(z + 1e-4), values_at(z - 1e-4)
    stretch = np.maximum(np.subtract(*(np.log10(ends) if log else ends)) / 2e-4, 1e-300)
    posterior = _normal((z[:, None] - centres) / width) @ weights / width
    return Marginal(values, posterior / stretch, _normal(z) / stretch, log)


def _normal(z: np.ndarray) -> np.ndarray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
