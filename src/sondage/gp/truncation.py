"""Expectation propagation (Minka, 2001) puts a normal reading in place of a known side."""

import numpy as np
from scipy.special import log_ndtr

WIDEST = 1e4  # times the variance that is already there: such a reading says nothing


def stand_in(lead: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reading and its variance that change N(lead, variance) as knowing it above 0 would."""
    sd = np.sqrt(variance)
    z = np.clip(lead / sd, -1e3, None)
    hazard = np.exp(-0.5 * z**2 - 0.5 * np.log(2 * np.pi) - log_ndtr(z))
    narrowing = np.clip(hazard * (z + hazard), 1 / WIDEST, 1 - 1e-6)
    return sd * (z + hazard / narrowing), variance * (1 - narrowing) / narrowing
