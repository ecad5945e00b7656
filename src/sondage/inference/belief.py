"""A belief is a weighted set of Gaussian processes, with the readings that it rests on."""

from dataclasses import dataclass, replace

import numpy as np

from sondage.gp.bends import Straight
from sondage.gp.process import Members, Posterior
from sondage.gp.vecchia import Vecchia
from sondage.inference.explanations import BENDS
from sondage.inference.large.lines import by_stretches
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import Judged, LocalScale
from sondage.inference.methods import SMC
from sondage.inference.optima import Optimum
from sondage.inference.outliers import outlier_probability
from sondage.inference.particles import Cloud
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
    base: "Belief | None" = None  # the same without the incidents that are still open

    @property
    def carried(self) -> "Belief":
        """What the next belief starts from. Open incidents are weighed afresh then."""
        return self.base or self

    @property
    def alone(self) -> "Belief":
        """That of the heaviest member."""
        z, grades = self.leader
        cloud = replace(self.cloud, z=z[None], grades=grades[None], log_weights=np.zeros(1))
        return Belief(self.likelihood, cloud, self.leading)

    @property
    def changes(self) -> list[str]:
        """The explanations by which the response would change with time."""
        ageing = self.likelihood.process.ageing
        return ageing.names if ageing else []

    def have(self, *explanations: str) -> np.ndarray:
        """Whether each member has any of them."""
        theta, is_so = self.members.theta, np.zeros(len(self.weights), bool)
        for name in theta.keys() & explanations:
            is_so |= theta[name][:, 0] > 0
        return is_so

    def chance_of(self, *explanations: str) -> float:
        return min(float(self.weights @ self.have(*explanations)), 1.0)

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

    def expected_noise(self, members: Members, x: np.ndarray) -> np.ndarray:
        noise = self.likelihood.expected_noise(members, x)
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
        # A censored reading's stand-in fits by construction, so it counts as an ordinary error.
        errors = np.where(self.likelihood.readings.sides[:runs], np.sqrt(totals), errors)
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
    def typical(self) -> int:
        """The member whose bend is the weighted median."""
        theta = self.members.theta
        if theta.keys().isdisjoint(BENDS):
            return int(self.weights.argmax())
        below, above = (theta[name][:, 0] for name in BENDS)
        order = np.argsort(below - above)
        middle = order[np.searchsorted(np.cumsum(self.weights[order]), 0.5)]
        is_alike = (below == below[middle]) & (above == above[middle])
        return int((self.weights * is_alike).argmax())

    def bend_of(self, member: int) -> Straight:
        theta = self.members.theta
        return self.likelihood.bend({k: theta[k][member, 0] for k in BENDS if k in theta})

    @cached_property
    def outlier_probability(self) -> np.ndarray:
        chances = outlier_probability(self.likelihood, self.members, self.cloud.grades)
        return np.minimum(self.weights @ chances, 1)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Each latent reading less the mean there, which is the noise's share of its error."""
        errors, totals = self.members.leave_one_out()
        noise = self.likelihood.noise(self.members.theta, self.cloud.grades)
        return self.weights @ (errors * noise / totals)

    @cached_property
    def fitted(self) -> np.ndarray:
        """The mean at each run, when it was made."""
        latent = self.likelihood.latent(self.members.theta).y
        return (self.weights[:, None] * latent).sum(axis=0) - self.residuals

    @property
    def suspicious(self) -> np.ndarray:
        return self.outlier_probability >= SUSPECT
