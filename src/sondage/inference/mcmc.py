"""Markov chains run side by side, and their agreement says whether they can be trusted."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from sondage.inference.likelihood import Likelihood
from sondage.inference.methods import MCMC
from sondage.inference.optima import Optimum, laplace_draws
from sondage.inference.outliers import redraw_grades
from sondage.inference.particles import Cloud, Normal, move

WARM_UP = (15, 30)  # draws, after each lot of which the proposal is fitted again
WIDENING = 1.15  # of the proposal's spread, over that of the fit
FIRST_STRIDE = 0.5
POOL = 20  # Laplace draws for each chain and each hyperparameter, to give the first proposal
INERTIA = 10  # for each hyperparameter, the draws that the first proposal counts as


def run_chains(
    likelihood: Likelihood,
    optima: list[Optimum],
    grades: np.ndarray,
    method: MCMC,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """z and the grades, each (draws, chains, ...). A draw is five steps on z and a Gibbs sweep."""
    density = partial(likelihood.log_density, likelihood.conditioning(len(grades)))
    allow = likelihood.constraints.allow
    size = len(optima[0].z)
    pool, _ = laplace_draws(optima, POOL * (size + method.chains), rng)
    starts = np.where(allow(pool)[:, None], pool, optima[0].z)[: method.chains]
    grades = np.tile(grades, (method.chains, 1))
    cloud = Cloud(starts, grades, np.zeros(method.chains), stride=FIRST_STRIDE)
    guess = covariance = np.atleast_2d(np.cov(pool.T))
    centre = pool.mean(axis=0)
    for lot, length in enumerate([*WARM_UP, method.draws]):
        proposal = Normal(centre, WIDENING * np.linalg.cholesky(covariance))
        states = []
        for _ in range(length):
            cloud = move(cloud, density, allow, proposal, rng, adapt=lot < len(WARM_UP))
            if likelihood.grade_prior.shape[1] > 1:
                members = likelihood.posterior(cloud.z, cloud.grades)
                cloud = replace(cloud, grades=redraw_grades(likelihood, members, cloud.grades, rng))
            states.append(cloud)
        seen = np.vstack([state.z for state in states])
        trust = len(seen) / (len(seen) + INERTIA * size)
        centre += trust * (seen.mean(axis=0) - centre)
        covariance = trust * np.cov(seen.T) + (1 - trust) * guess
    return np.array([state.z for state in states]), np.array([state.grades for state in states])


def convergence(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R-hat and the effective sample size of each column of (draws, chains, columns).

    Both are on ranks, with each chain split in two, as in Vehtari and others (2021).
    """
    from scipy.stats import rankdata

    n = len(draws) // 2
    halves = np.concatenate([draws[:n], draws[-n:]], axis=1)
    total = n * halves.shape[1]
    ranks = rankdata(halves.reshape(total, -1), axis=0).reshape(halves.shape)
    scores = ndtri((ranks - 3 / 8) / (total + 1 / 4))
    within = scores.var(axis=0, ddof=1).mean(axis=0) + 1e-12
    overall = within * (n - 1) / n + scores.mean(axis=0).var(axis=0, ddof=1)
    power = np.abs(np.fft.rfft(scores - scores.mean(axis=0), 2 * n, axis=0)) ** 2
    autocovariance = np.fft.irfft(power, axis=0)[:n].mean(axis=1) / (n - 1)
    correlation = 1 - (within - autocovariance) / overall
    # Geyer's rule: sums of neighbouring lags are positive and fall, until noise takes over.
    sums = correlation[: n - n % 2].reshape(n // 2, 2, -1).sum(axis=1)
    time = 2 * np.maximum(np.minimum.accumulate(sums), 0).sum(axis=0) - 1
    return np.sqrt(overall / within), total / np.maximum(time, 1 / np.log10(total))
