"""In place of a survey, once the runs far outnumber its sites.

Sites are then too far apart to be correlated, so a reading is taken to lower the variance only
within the gap that it fills. They are drawn afresh for each reading, or they would soon be used up.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from sondage.gp.process import Members, Outlook
from sondage.inference.local import apart
from sondage.space.domains import Domain, settable
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.survey import CHOSEN_FROM, FEWEST, Sites, sites

BESIDE = 128  # sites near the latest run, for when moving is dear
RING = 4  # runs around a gap


@dataclass(frozen=True)
class Sketch(Sites):
    member: Members
    outlook: Outlook
    volumes: np.ndarray  # of the gap at each site, as a share of the space

    @classmethod
    def of(cls, mixture: Mixture, domain: Domain, seed: int) -> "Sketch":
        runs, space = mixture.members.x, domain.space
        rng = np.random.default_rng([seed, len(runs)])
        tree = scipy.spatial.KDTree(apart(runs, space.is_choice), balanced_tree=False)
        points, areas = sites(domain.even(CHOSEN_FROM // 2, rng), space, tree, FEWEST)
        if not np.isnan(last := settable(domain, space.decode(runs[-1:]))).any():
            spacing = len(runs) ** (-1 / len(space))
            radii = spacing * np.geomspace(1, 8, BESIDE)[:, None]
            points = np.vstack([points, domain.around(last.repeat(BESIDE, axis=0), radii, rng)])
            areas = np.append(areas, np.full(len(points) - len(areas), 1e-9))
        codes = space.encode(points)
        gaps = tree.query(apart(codes, space.is_choice), [1, RING])[0]
        # Where every candidate has been read, a gap is still about one of them wide.
        radii, varies = (
            np.maximum(gaps.mean(axis=1, keepdims=True), 1e-9),
            np.ptp(codes, axis=0) > 0,
        )
        inside = np.minimum(codes, radii) + np.minimum(1 - codes, radii)
        widths = np.where(varies & ~space.is_choice, inside, 1).prod(axis=1)
        volumes = widths / (areas @ widths) / len(runs)
        at = mixture.members.at(codes)
        scale, noise = mixture.scale(codes), mixture.noise(codes)[0]
        known = points, codes, areas, scale, noise, runs, gaps[:, 0], at.mean[0]
        return cls(*known, mixture.members, at, volumes)

    def given(self, member: Members) -> "Sketch":
        """With open runs, which leave the mean as it is."""
        if member is self.member:
            return self
        return replace(self, member=member, outlook=member.at(self.codes))

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.outlook.variance[0], 1e-14)

    def joint(self) -> np.ndarray:
        return self.member.covariance(self.outlook, self.outlook)[0]

    def explained(self, worth: np.ndarray) -> np.ndarray:
        return worth / self.areas * self.volumes * self.variance**2

    def explained_by(
        self, member: Members, x: np.ndarray, worth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        variance, nearest = member.at(x).variance[0], scipy.spatial.KDTree(self.codes).query(x)[1]
        return (worth / self.areas * self.volumes)[nearest] * variance**2, variance
