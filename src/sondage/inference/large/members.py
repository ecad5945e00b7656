"""The approximate posterior of a likelihood is built, assessed and saved here."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sondage.evenly import pieces
from sondage.gp.approximate import Approximate
from sondage.gp.fitc import FITC, InducingPoints
from sondage.gp.vecchia import Vecchia
from sondage.inference.executors import spread
from sondage.inference.likelihood import Likelihood
from sondage.inference.particles import Cloud

CANDIDATES, PROBES = 2000, 256  # runs: those that may be inducing points, and those that test them
PER_VARIABLE = 300  # inducing points at most: more would be slower than neighbours, and no better
# FITC's remainder over the variance that neighbours leave: what is aimed at, and what will do.
CLOSE, BETTER = 0.01, 0.7
BLOCK = 4096  # runs in each piece of an executor's work


def vecchia(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> Vecchia:
    process, x = likelihood.process, likelihood.x[: len(grades)]
    theta = likelihood.theta(z[None])
    residual = likelihood.latent(theta).y[0, : len(x)] - process.centre(x)(theta).values[0]
    noise = likelihood.noise(theta, grades[None])[0]
    return Vecchia(process, theta, x, residual, noise, np.zeros((2, len(x))))


def inducing_points_for(member: Approximate) -> InducingPoints | None:
    """Those that stand for the runs, unless they would leave more unknown than neighbours do."""
    runs = len(member.x)
    drawn = np.random.default_rng(0).choice(runs, min(PROBES + CANDIDATES, runs), replace=False)
    probes, candidates = np.split(drawn, [min(PROBES, runs // 2)])
    _, variances = member.left_out
    left = variances.mean()
    most = PER_VARIABLE * member.x.shape[1]
    x = member.x[candidates]
    inducing = InducingPoints.among(member.process, member.theta, x, CLOSE * left, most)
    _, remainder = inducing.split(member.x[probes])
    return inducing if remainder.mean() < BETTER * left else None


def assessed(member: Approximate, runs: np.ndarray | None = None) -> Approximate:
    """With `left_out` up to date at these runs, or at all."""
    runs = np.arange(len(member.x)) if runs is None else runs
    blocks = [runs[part] for part in pieces(len(runs), BLOCK)]
    left_out = member.left_out.copy()
    left_out[:, runs] = np.hstack(spread(member.predicted_by_others, blocks))
    return replace(member, left_out=left_out)


def saved(member: Approximate) -> dict[str, np.ndarray]:
    inducing = {"inducing": member.inducing.x} if isinstance(member, FITC) else {}
    return {"left_out": member.left_out} | inducing


def restored(likelihood: Likelihood, cloud: Cloud, arrays: Mapping[str, np.ndarray]) -> Approximate:
    member = replace(vecchia(likelihood, cloud.z[0], cloud.grades[0]), left_out=arrays["left_out"])
    if "inducing" not in arrays:
        return member
    return FITC.like(member, InducingPoints.at(member.process, member.theta, arrays["inducing"]))
