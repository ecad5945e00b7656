"""A constraint is what domain knowledge demands of several hyperparameters together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.hyperparameters import Hyperparameters
from sondage.references import name_of

BARRIER = 0.02  # a search climbs this times the log of each margin too, and so stays inside
STEP = 1e-6  # in z, for the barrier's central differences
TRIES, AT_ONCE = 200_000, 1000  # draws from the prior, in all and in each batch


class _Values(dict[str, float]):
    def __missing__(self, name: str) -> float:
        return self[checks.among(name, self, "The hyperparameter")]


def _margin(function: Callable[..., Any], values: _Values) -> float:
    with checks.blaming(f"The constraint {name_of(function)}"):
        found = function(values)
    if np.asarray(found).dtype.kind not in "fi":
        raise SondageError(
            f"The constraint {name_of(function)} must return a number that is not to be "
            'negative: for a > b, write h["a"] - h["b"].'
        )
    return float(found)


class Constraints:
    def __init__(
        self, functions: Sequence[Callable[..., Any]], known: Hyperparameters, size: int
    ) -> None:
        self.functions, self.known, self.size = functions, known, size  # of z

    def margins(self, z: np.ndarray) -> np.ndarray:
        """(constraints, members)."""
        if not self.functions:
            return np.empty((0, len(z)))
        rows = self.known.in_units(z[:, : self.known.size]).tolist()
        members = [_Values(zip(self.known.names, row, strict=True)) for row in rows]
        return np.array([[_margin(f, values) for values in members] for f in self.functions])

    def allow(self, z: np.ndarray) -> np.ndarray:
        return np.asarray((self.margins(z) > 0).all(axis=0))

    def hold_at(self, z: np.ndarray) -> bool:
        """As `allow`, for one z."""
        return bool(self.allow(z[None])[0])

    def barrier(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value and its gradient, at one allowed z."""
        if not self.functions:
            return 0.0, np.zeros_like(z)
        steps = STEP * np.eye(len(z))
        margins = self.margins(np.vstack([z, z + steps, z - steps]))
        here, above, below = np.split(margins, [1, len(z) + 1], axis=1)
        slopes = (above - below) / (2 * STEP)
        return BARRIER * np.log(here).sum(), BARRIER * (slopes / here).sum(axis=0)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """From the prior, within the constraints."""
        z = rng.normal(size=(count, self.size))
        z = z[self.allow(z)]
        for _ in range(TRIES // AT_ONCE):
            if len(z) >= count:
                break
            more = rng.normal(size=(AT_ONCE, self.size))
            z = np.vstack([z, more[self.allow(more)]])
        if not len(z):
            raise SondageError(
                f"None of {TRIES} draws from the priors meets the constraints. Check their signs, "
                "or give priors that lie nearer to them."
            )
        return z[np.arange(count) % len(z)]
