"""The approximate posterior of a likelihood: how it is built, assessed and saved."""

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

CANDIDATES, PROBES = 2000, 256
ANCHORS = 300  # at most, for each variable: more would be slower than neighbours, and no better
CLOSE, BETTER = 0.01, 0.7  # the anchors' remainder, over the variance that neighbours leave
BLOCK = 4096


def vecchia(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> Vecchia:
    process, theta, x = likelihood.process, likelihood.theta(z[None]), likelihood.x[: len(grades)]
    residual = likelihood.y[: len(x)] - process.centre(x)(theta).values[0]
    noise = likelihood.noise(theta, grades[None])[0]
    return Vecchia(process, theta, x, residual, noise, np.zeros((2, len(x))))


def inducing_points_for(member: Approximate) -> InducingPoints | None:
    """Those that stand for the runs, unless they would leave more unknown than neighbours do."""
    runs = len(member.x)
    drawn = np.random.default_rng(0).choice(runs, min(PROBES + CANDIDATES, runs), replace=False)
    probes, candidates = np.split(drawn, [min(PROBES, runs // 2)])
    left = member.left_out[1].mean()
    x, most = member.x[candidates], ANCHORS * member.x.shape[1]
    anchors = InducingPoints.among(member.process, member.theta, x, CLOSE * left, most)
    return anchors if anchors.split(member.x[probes])[1].mean() < BETTER * left else None


def assessed(member: Approximate, runs: np.ndarray | None = None) -> Approximate:
    """With `left_out` up to date at these runs, or at all."""
    runs = np.arange(len(member.x)) if runs is None else runs
    blocks, left_out = [runs[part] for part in pieces(len(runs), BLOCK)], member.left_out.copy()
    left_out[:, runs] = np.hstack(spread(member.predicted_by_others, blocks))
    return replace(member, left_out=left_out)


def saved(member: Approximate) -> dict[str, np.ndarray]:
    anchors = {"anchors": member.anchors.x} if isinstance(member, FITC) else {}
    return {"left_out": member.left_out} | anchors


def restored(likelihood: Likelihood, cloud: Cloud, arrays: Mapping[str, np.ndarray]) -> Approximate:
    member = replace(vecchia(likelihood, cloud.z[0], cloud.grades[0]), left_out=arrays["left_out"])
    if "anchors" not in arrays:
        return member
    return FITC.like(member, InducingPoints.at(member.process, member.theta, arrays["anchors"]))
