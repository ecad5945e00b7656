"""Whether a run works is the sign of a Gaussian process, fitted by expectation propagation.

The members are guesses at the boundary's shape: set by one variable or by all, nearly flat or
curved, sharp or blurred. Each is weighted by how well it foretells every run from the others.
"""

from itertools import product

import numpy as np
import scipy
from scipy.special import log_ndtr, softmax

from sondage.evenly import thinned
from sondage.gp.frame import Frame
from sondage.gp.kernels import Matern
from sondage.gp.means import Constant
from sondage.gp.process import Conditioning, Process
from sondage.gp.truncation import stand_in
from sondage.surrogate.mixture import Mixture

LENGTHS = (0.3, 1.2)  # in ranges: a curved boundary, and a nearly flat one
BLURS = (0.01, 0.3)  # relative to the signal: a sharp boundary, and a blurred one
IDLE = 30.0  # the factor on the length of a variable that plays no part
MOST_RUNS, MOST_VARIABLES = 50, 6  # of each outcome; tried alone
SWEEPS, DAMPING = 25, 0.5  # parallel updates of the sites, and the share of each that is taken


def classifier(frame: Frame, worked: np.ndarray, failed: np.ndarray) -> Mixture:
    """A belief in a response that is above 0 where runs work."""
    failed = _spaced(failed, MOST_RUNS)
    if len(worked) > 2 * MOST_RUNS:
        near, far = np.split(
            np.argsort(scipy.spatial.distance.cdist(worked, failed).min(axis=1)), [MOST_RUNS]
        )
        worked = np.vstack([worked[near], _spaced(worked[far], MOST_RUNS)])
    x = np.vstack([worked, failed])
    sides = np.repeat([1.0, -1.0], [len(worked), len(failed)])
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
    blurs = np.array([blur for _, _, blur in guesses])
    y, noise, scores = propagated(process.matrix(theta, x, x), sides, blurs)
    members = Conditioning(process, x).posterior(theta, y, noise)
    return Mixture(members, softmax(scores), lambda members, at: np.zeros((1, len(at))))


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
        total = 1 / np.diagonal(inverse, axis1=1, axis2=2)
        y = shift / precision
        # The cavity distribution: the response as the other runs predict it.
        mean = y - (inverse @ y[..., None])[..., 0] * total
        variance = np.maximum(total - 1 / precision, 1e-9)
        blurred = variance + blurs[:, None] ** 2
        reading, noise = stand_in(sides * mean, blurred)
        wanted = 1 / (noise + blurs[:, None] ** 2)
        precision += DAMPING * (wanted - precision)
        shift += DAMPING * (wanted * sides * reading - shift)
    return shift / precision, 1 / precision, log_ndtr(sides * mean / np.sqrt(blurred)).sum(axis=1)
