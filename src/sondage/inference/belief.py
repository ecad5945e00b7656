"""A belief is a weighted set of Gaussian processes, with the readings that it rests on."""

import io
from dataclasses import dataclass, fields, replace

import numpy as np

from sondage.gp.approximate import Approximate
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Theta
from sondage.gp.process import Members, Posterior
from sondage.gp.vecchia import Vecchia
from sondage.inference.large.lines import by_stretches
from sondage.inference.large.members import restored, saved
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import Judged, LocalScale
from sondage.inference.methods import SMC
from sondage.inference.model import Model
from sondage.inference.optima import Optimum
from sondage.inference.outliers import outlier_probability
from sondage.inference.particles import Cloud
from sondage.inference.readings import Readings, Scaling
from sondage.lazy import cached_property

SUSPECT = 0.5  # outlier probability


@dataclass(frozen=True)
class Belief:
    likelihood: Likelihood
    cloud: Cloud
    members: Members
    chains: np.ndarray | None = None  # MCMC's z: (draws, chains, hyperparameters)
    optima: list[Optimum] | None = None  # if they were found on these very readings
    local_scale: LocalScale | None = None

    @property
    def exact(self) -> Posterior:
        assert isinstance(self.members, Posterior)
        return self.members

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.exp(self.cloud.log_weights)
        return weights / weights.sum()

    def scale(self, x: np.ndarray) -> np.ndarray:
        """The factor on the members' variances."""
        return self.local_scale(x) if self.local_scale else np.ones(len(x))

    def expected_noise(self, theta: Theta, x: np.ndarray) -> np.ndarray:
        noise = self.likelihood.expected_noise(theta, x)
        if self.local_scale is None or self.likelihood.mostly_stated:
            return noise
        return noise * self.local_scale.on_noise(x)

    @cached_property
    def leading(self) -> Members:
        """The heaviest member alone."""
        if len(self.cloud.z) == 1:
            return self.members
        return self.members.select(np.array([self.cloud.log_weights.argmax()]))

    @property
    def trained_on(self) -> int:
        """How many of the readings its hyperparameters were learnt from."""
        return (
            len(self.members.x) if isinstance(self.likelihood.method, SMC) else self.cloud.moved_at
        )

    def locally_scaled(self) -> "Belief":
        """With a local scale, if its model has one. Like the rest, that is learnt at a training."""
        if self.local_scale or not self.likelihood.model.local_scale or self.trained_on < 3:
            return self
        member, runs = self.leading, self.trained_on
        member = member.first(runs) if isinstance(member, Posterior) else member
        errors, totals = (values[0, :runs] for values in member.leave_one_out())
        noise = self.likelihood.noise(member.theta, self.leader[1][None, :runs])[0]
        response = np.maximum(totals - noise, member.jitter(member.x[:runs])[0])
        alone, stretches = Judged(np.arange(runs), errors, response, noise), None
        if isinstance(member, Vecchia) and member.x.shape[1] > 1:
            stretches = by_stretches(self.likelihood, member, runs)
        return replace(self, local_scale=LocalScale(self.likelihood, alone, stretches))

    @property
    def doubted(self) -> np.ndarray:
        """The heaviest member's outliers. `suspicious` is surer, and slower."""
        return self.likelihood.model.outliers.is_outlier[self.leader[1]]

    @property
    def leader(self) -> tuple[np.ndarray, np.ndarray]:
        """The z and the grades of the heaviest member."""
        member = self.cloud.log_weights.argmax()
        return self.cloud.z[member], self.cloud.grades[member]

    @cached_property
    def outlier_probability(self) -> np.ndarray:
        chances = outlier_probability(self.likelihood, self.members, self.cloud.grades)
        return np.minimum(self.weights @ chances, 1)

    @cached_property
    def fitted(self) -> np.ndarray:
        """The mean at each run, which is its reading less the noise's share of its error."""
        errors, totals = self.members.leave_one_out()
        noise = self.likelihood.noise(self.members.theta, self.cloud.grades)
        return self.likelihood.y - self.weights @ (errors * noise / totals)

    @property
    def suspicious(self) -> np.ndarray:
        return self.outlier_probability >= SUSPECT

    def to_bytes(self) -> bytes:
        """All but the factors, which are large and quickly rebuilt."""
        file, likelihood = io.BytesIO(), self.likelihood
        arrays = {
            f.name: getattr(part, f.name)
            for part in (self.cloud, likelihood.readings)
            for f in fields(part)
        }
        arrays |= {} if self.chains is None else {"chains": self.chains}
        if isinstance(self.members, Approximate):
            arrays |= saved(self.members)
        np.savez(file, scaling=likelihood.scaling, peaks=likelihood.peaks, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, model: Model, frame: Frame) -> "Belief":
        arrays = np.load(io.BytesIO(stored), allow_pickle=False)
        cloud = Cloud(**{f.name: arrays[f.name][()] for f in fields(Cloud)})
        readings = Readings(**{f.name: arrays[f.name][()] for f in fields(Readings)})
        scaling, peaks = Scaling(*arrays["scaling"].tolist()), tuple(arrays["peaks"].tolist())
        likelihood = Likelihood(model, frame, readings, scaling, peaks)
        members = (
            restored(likelihood, cloud, arrays)
            if "left_out" in arrays
            else likelihood.posterior(cloud.z, cloud.grades)
        )
        return cls(likelihood, cloud, members, arrays.get("chains")).locally_scaled()
