"""Where runs work and where they fail: the sign of a Gaussian process, by expectation propagation.

The members are guesses at the boundary's shape: set by one variable or by all, nearly flat or
curved, sharp or blurred. Each is weighted by how well it foretells every run from the others.
"""

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, softmax

from sondage.evenly import thinned
from sondage.gp.frame import Frame
from sondage.gp.kernels import Matern
from sondage.gp.means import Constant
from sondage.gp.process import Conditioning, Process
from sondage.surrogate.mixture import Mixture

LENGTHS, BLURS, IDLE = (0.3, 1.2), (0.01, 0.3), 30.0
MOST_RUNS, MOST_VARIABLES = 50, 6  # of each outcome; tried alone
SWEEPS, DAMPING = 25, 0.5


def classifier(frame: Frame, worked: np.ndarray, failed: np.ndarray) -> Mixture:
    """A belief in a response that is above 0 where runs work."""
    failed = _spaced(failed, MOST_RUNS)
    if len(worked) > 2 * MOST_RUNS:
        nearest = np.argsort(cdist(worked, failed).min(axis=1))
        worked = np.vstack(
            [worked[nearest[:MOST_RUNS]], _spaced(worked[nearest[MOST_RUNS:]], MOST_RUNS)]
        )
    x, sides = np.vstack([worked, failed]), np.repeat([1.0, -1.0], [len(worked), len(failed)])
    telling = np.argsort(-np.abs(failed.mean(axis=0) - worked.mean(axis=0)))[:MOST_VARIABLES]
    shapes = [np.full(x.shape[1], np.sqrt(x.shape[1] / 2))]
    shapes += [np.where(np.arange(x.shape[1]) == i, 1, IDLE) for i in telling]
    guesses = list(product(shapes, LENGTHS, BLURS))
    lengths = np.array([shape * length for shape, length, _ in guesses])
    theta = {
        "signal": np.ones((len(guesses), 1)),
        "length": lengths[:, frame.choices == 0],
        "choice_length": lengths[:, frame.choices > 0],
    }
    process = Process(Matern(2.5), Constant(), frame)
    y, noise, scores = propagated(
        process.matrix(theta, x, x), sides, np.array([g[2] for g in guesses])
    )
    members = Conditioning(process, x, y).posterior(theta, noise)
    return Mixture(members, softmax(scores), lambda theta, at: np.zeros((1, len(at))))


def _spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[thinned(len(rows), most)]


def propagated(
    covariance: np.ndarray, sides: np.ndarray, blurs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normal readings and their variances that stand for the outcomes, and each member's score.

    An outcome's likelihood is Φ(side × response / blur).
    """
    precision = np.ones(covariance.shape[:2])
    shift = precision * sides
    for _ in range(SWEEPS):
        inverse = np.linalg.inv(covariance + np.eye(len(sides)) / precision[:, None])
        total, y = 1 / np.diagonal(inverse, axis1=1, axis2=2), shift / precision
        # The response at each run as the others see it, and then with the run's outcome too.
        mean, variance = (
            y - (inverse @ y[..., None])[..., 0] * total,
            np.maximum(total - 1 / precision, 1e-9),
        )
        scale = np.sqrt(variance + blurs[:, None] ** 2)
        z = sides * mean / scale
        ratio = np.exp(-0.5 * z**2 - 0.5 * np.log(2 * np.pi) - log_ndtr(z))
        narrowing = np.minimum(ratio * (z + ratio) * variance / scale**2, 1 - 1e-6)
        wanted = np.maximum(narrowing / (1 - narrowing) / variance, 1e-4)
        pulled = mean + sides * ratio * variance / scale
        precision += DAMPING * (wanted - precision)
        shift += DAMPING * (pulled * (wanted + 1 / variance) - mean / variance - shift)
    return shift / precision, 1 / precision, log_ndtr(z).sum(axis=1)
