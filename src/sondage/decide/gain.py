"""The expected gain from one more reading, for a weighted set of Gaussian members."""

import numpy as np
from scipy.special import ndtr

# Where the next reading's range is first cut, in its standard deviations.
_UPPER = np.array([0.45, 0.9, 1.4, 2.0, 2.8, 3.9, 5.5, 40])
EDGES = np.concatenate([-_UPPER[::-1], [0], _UPPER])


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum(z * z, 400)) / np.sqrt(2 * np.pi)


def improvement(lead: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """E max(0, N(lead, sd²))."""
    z = np.maximum(lead / sd, -20)
    return sd * np.maximum(z * ndtr(z) + _density(z), 0)


def gain_in_utility(
    weights: np.ndarray,
    reading_mean: np.ndarray,
    reading_sd: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
) -> np.ndarray:
    """Woods and Waite's EGU at each candidate c, with members j and decisions i.

    The reading has mean m and sd s, both (c, j). The response at each decision has `means` μ and
    `covariances` C with the reading, both (c, j, i). Decision 0 is the present one.

    After reading y, member j has weight ∝ w_j π_j(y) and mean μ + C (y − m) / s². The normaliser
    cancels against the density of y, so on a cell of y the worth of decision i is exactly
    Σ_j w_j [μ ΔΦ − C Δφ / s]. Summing each cell's best decision bounds the EGU from below. Moving
    the cells' edges to where the best decision changes makes that exact for one member.
    """
    lines = np.concatenate([means, covariances / reading_sd[..., None]], axis=1)
    # Relative to the present decision, the gain cannot be negative and keeps its digits.
    lines -= lines[..., :1].copy()
    centre = reading_mean @ weights
    offset = (reading_mean - centre[:, None])[:, None]
    sd = reading_sd[:, None]

    def cells(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted ΔΦ and −Δφ: (c, cells, j)."""
        z = (edges[..., None] - offset) / sd
        below, height = weights * ndtr(z), weights * _density(z)
        return below[:, 1:] - below[:, :-1], height[:, :-1] - height[:, 1:]

    edges = np.sqrt((sd**2 + offset**2) @ weights) * EDGES
    mass, moment = cells(edges)
    worth = np.concatenate([mass, moment], axis=2) @ lines
    chance = np.maximum(mass.sum(axis=2), 1e-30)
    centroid = np.clip(
        (mass * offset + moment * sd).sum(axis=2) / chance, edges[:, :-1], edges[:, 1:]
    )

    # Between two cells' centroids, the lead of the upper one's winner is taken to rise linearly.
    c, k = np.ogrid[: len(edges), : len(EDGES) - 2]
    winner = worth.argmax(axis=2)
    lower, upper = winner[:, :-1], winner[:, 1:]
    behind = (worth[c, k, lower] - worth[c, k, upper]) / chance[:, :-1]
    ahead = (worth[c, k + 1, upper] - worth[c, k + 1, lower]) / chance[:, 1:]
    crossing = centroid[:, :-1] + np.diff(centroid) * (behind / (behind + ahead + 1e-300))
    edges[:, 1:-1] = np.where(lower == upper, edges[:, 1:-1], crossing)
    edges.sort(axis=1)
    return (np.concatenate(cells(edges), axis=2) @ lines).max(axis=2).sum(axis=1)
