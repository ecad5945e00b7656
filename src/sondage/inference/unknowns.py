"""The vector z holds the ordinary hyperparameters, and after them the explanations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sondage.gp.hyperparameters import Hyperparameters, Theta
from sondage.inference.explanations import Explanations


@dataclass(frozen=True)
class Unknowns:
    """Explanations that are `held` at some z are no longer a part of it."""

    ordinary: Hyperparameters
    explanations: Explanations
    held: np.ndarray | None = None

    @property
    def size(self) -> int:
        return self.ordinary.size + (len(self.explanations) if self.held is None else 0)

    @property
    def start(self) -> np.ndarray:
        return self._padded(self.ordinary.start)

    def shift_for(self, factor: float) -> np.ndarray:
        """The change in z that multiplies the amplitudes by `factor`."""
        return self._padded(self.ordinary.shift_for(factor))

    def _padded(self, ordinary: np.ndarray) -> np.ndarray:
        return np.append(ordinary, np.zeros(self.size - len(ordinary)))

    def holding(self, z: np.ndarray) -> "Unknowns":
        return replace(self, held=z[self.ordinary.size :])

    def whole(self, z: np.ndarray) -> np.ndarray:
        """Rows of z, with any explanations that are held."""
        return z if self.held is None else np.hstack([z, np.tile(self.held, (len(z), 1))])

    def theta(self, z: np.ndarray) -> Theta:
        z, size = self.whole(z), self.ordinary.size
        return {**self.ordinary.theta(z[:, :size]), **self.explanations.theta(z[:, size:])}

    def vjp(self, z: np.ndarray, by_theta: Mapping[str, np.ndarray]) -> np.ndarray:
        """A gradient by z, from one by theta."""
        size = self.ordinary.size
        by_ordinary = {k: v for k, v in by_theta.items() if k not in self.explanations.names}
        gradient = self.ordinary.vjp(z[:size], by_ordinary)
        if len(z) == size:
            return gradient
        return np.append(gradient, self.explanations.vjp(z[size:], by_theta))

    def with_explanation(self, z: np.ndarray, name: str) -> np.ndarray:
        """At the median of its slab."""
        changed, column = z.copy(), self.ordinary.size + self.explanations.names.index(name)
        changed[column] = self.explanations.z_at(name, 0.5)
        return changed
