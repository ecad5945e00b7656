"""An approximate posterior has one member, and a cost that is linear in the runs."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sondage.gp.process import Members, Outlook

WIDTH = 64  # the numbers held for each point asked about, however many the runs


@dataclass(frozen=True)
class Approximate(Members):
    residual: np.ndarray  # y − the prior mean
    noise: np.ndarray
    # Each run's error and the response's variance there, as the other runs predict it. These take
    # a pass over the runs, so they are kept. A later run's are as the earlier ones predicted it.
    left_out: np.ndarray

    @abstractmethod
    def predicted_by_others(self, runs: np.ndarray) -> np.ndarray:
        """Fresh columns of `left_out`."""

    @property
    def width(self) -> int:
        return WIDTH

    def select(self, members: np.ndarray) -> Self:
        return self

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        errors, response = self.left_out[:, None]
        return errors, response + self.noise + self.jitter(self.x)

    def with_noise(self, noise: np.ndarray) -> Self:
        return replace(self, noise=noise)

    def extended(self, at: Outlook, y: np.ndarray, noise: np.ndarray) -> Self:
        return replace(
            self,
            x=np.vstack([self.x, at.x]),
            residual=np.append(self.residual, y - self.prior_mean(at.x)),
            noise=np.append(self.noise, noise),
            left_out=np.hstack([self.left_out, np.vstack([y - at.mean, at.variance])]),
        )

    def _outlook(self, x: np.ndarray, shift: np.ndarray, variance: np.ndarray) -> Outlook:
        mean = shift + self.prior_mean(x)
        return Outlook(x, mean, np.maximum(variance, 0)[None], np.empty((1, 0, len(x))))
