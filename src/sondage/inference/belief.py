"""A belief is a weighted set of Gaussian processes, with the readings that it rests on."""

import io
from dataclasses import asdict, dataclass, fields
from functools import cached_property

import numpy as np

from sondage.gp.frame import Frame
from sondage.gp.process import Posterior
from sondage.inference.likelihood import Likelihood
from sondage.inference.mixture import Mixture
from sondage.inference.model import Model
from sondage.inference.optima import Optimum
from sondage.inference.outliers import outlier_probability
from sondage.inference.particles import Cloud
from sondage.inference.readings import Readings, Scaling

SUSPECT = 0.5  # outlier probability


@dataclass(frozen=True)
class Belief:
    likelihood: Likelihood
    cloud: Cloud
    members: Posterior
    chains: np.ndarray | None = None  # MCMC's z: (draws, chains, hyperparameters)
    optima: list[Optimum] | None = None  # if they were found on these very readings

    @cached_property
    def mixture(self) -> Mixture:
        weights = np.exp(self.cloud.log_weights)
        return Mixture(self.members, weights / weights.sum(), self.likelihood.expected_noise)

    @property
    def leader(self) -> tuple[np.ndarray, np.ndarray]:
        """The z and the grades of the heaviest member."""
        member = self.cloud.log_weights.argmax()
        return self.cloud.z[member], self.cloud.grades[member]

    @cached_property
    def outlier_probability(self) -> np.ndarray:
        chances = outlier_probability(self.likelihood, self.members, self.cloud.grades)
        return np.minimum(self.mixture.weights @ chances, 1)

    @property
    def suspicious(self) -> np.ndarray:
        return self.outlier_probability >= SUSPECT

    def to_bytes(self) -> bytes:
        """All but the factors, which are large and quickly rebuilt."""
        file, likelihood = io.BytesIO(), self.likelihood
        arrays = asdict(self.cloud) | asdict(likelihood.readings)
        arrays |= {} if self.chains is None else {"chains": self.chains}
        np.savez(file, scaling=likelihood.scaling, peaks=likelihood.peaks, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes, model: Model, frame: Frame) -> "Belief":
        arrays = np.load(io.BytesIO(saved), allow_pickle=False)
        cloud = Cloud(**{f.name: arrays[f.name][()] for f in fields(Cloud)})
        readings = Readings(**{f.name: arrays[f.name][()] for f in fields(Readings)})
        scaling, peaks = Scaling(*arrays["scaling"].tolist()), tuple(arrays["peaks"].tolist())
        likelihood = Likelihood(model, frame, readings, scaling, peaks)
        members = likelihood.posterior(cloud.z, cloud.grades)
        return cls(likelihood, cloud, members, arrays.get("chains"))
