"""What domain knowledge demands of several hyperparameters together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.hyperparameters import Hyperparameters
from sondage.references import name_of

BARRIER = 0.02  # a search climbs this times the log of each margin too, and so stays inside
TRIES = 200_000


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
    def __init__(self, functions: Sequence[Callable[..., Any]], known: Hyperparameters) -> None:
        self.functions, self.known = functions, known

    def margins(self, z: np.ndarray) -> np.ndarray:
        """(constraints, members)."""
        if not self.functions:
            return np.empty((0, len(z)))
        members = [
            _Values(zip(self.known.names, row, strict=True))
            for row in self.known.in_units(z).tolist()
        ]
        return np.array(
            [[_margin(function, values) for values in members] for function in self.functions]
        )

    def allow(self, z: np.ndarray) -> np.ndarray:
        return np.asarray((self.margins(z) > 0).all(axis=0))

    def barrier(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value and its gradient, at one allowed z."""
        if not self.functions:
            return 0.0, np.zeros_like(z)
        steps = 1e-6 * np.eye(len(z))
        here, above, below = np.split(
            self.margins(np.vstack([z, z + steps, z - steps])), [1, len(z) + 1], 1
        )
        return BARRIER * np.log(here).sum(), BARRIER * ((above - below) / 2e-6 / here).sum(axis=0)

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """From the prior, within the constraints."""
        z = rng.normal(size=(count, self.known.size))
        z = z[self.allow(z)]
        for _ in range(TRIES // 1000):
            if len(z) >= count:
                break
            more = rng.normal(size=(1000, self.known.size))
            z = np.vstack([z, more[self.allow(more)]])
        if not len(z):
            raise SondageError(
                f"None of {TRIES} draws from the priors meets the constraints. Check their signs, "
                "or give priors that lie nearer to them."
            )
        return z[np.arange(count) % len(z)]
