"""Gradients, fits and a large training on 1000 points of a map, side by side on one thread."""

import argparse
import os
import time
import warnings

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy import stats
from scipy.linalg import lapack

import sondage as sd
from sondage.evenly import sequence
from sondage.gp.frame import Axis, Frame
from sondage.inference.likelihood import Likelihood
from sondage.inference.objective import Objective
from sondage.inference.readings import Readings

RUNS, HELD_OUT = 1000, 5000
HEIGHTS = 282  # with the width, two lengths and the noise, 286 hyperparameters
FLEXIBLE = sd.Model(
    kernel=sd.kernels.Nonstationary(size=HEIGHTS), outliers="none", inference="optimize"
)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def sondage_gradient(x, y):
    readings, frame = Readings(x, y, np.full(len(y), np.nan)), Frame((Axis("x"), Axis("y")))
    likelihood = Likelihood(FLEXIBLE.completed(), frame, readings, readings.scaling(robust=False))
    objective, z = Objective(likelihood, np.zeros(len(y), int)), likelihood.hyperparameters.start
    assert len(z) == 286
    return lambda: objective(z)


def gpytorch_gradient(x, y):
    """The same kernel, in double precision and by Cholesky."""
    import gpytorch
    import torch
    from linear_operator import to_linear_operator

    x, y, sites = map(torch.tensor, (x, (y - y.mean()) / y.std(), sequence(2, HEIGHTS)))

    class Flexible(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.base = gpytorch.kernels.MaternKernel(1.5, ard_num_dims=2)
            self.heights = torch.nn.Parameter(torch.full((HEIGHTS,), 0.2))
            self.width = torch.nn.Parameter(torch.tensor(4.0))
            self.distances = torch.cdist(x, sites)

        def forward(self, at):
            f = torch.exp(-self.distances * self.width**2) @ self.heights
            covariance = to_linear_operator(torch.outer(f, f) * self.base(at).to_dense())
            return gpytorch.distributions.MultivariateNormal(0 * f, covariance)

    model = Flexible().double()
    marginal = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    assert sum(p.numel() for p in model.parameters()) == 286

    def gradient():
        model.zero_grad()
        with gpytorch.settings.fast_computations(False, False, False):
            marginal(model(x), y).backward()

    return gradient


def lapack_alone(x, _):
    matrix = np.exp(-np.abs(x[:, :1] - x[:, 0])) + np.eye(len(x))
    return lambda: lapack.dpotri(lapack.dpotrf(matrix.T)[0], overwrite_c=True)


def gradients(x, y):
    unit = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    works = [make(unit, y) for make in (sondage_gradient, gpytorch_gradient, lapack_alone)]
    ours, theirs, floor = 1000 * np.median(
        [[timed(work)[1] for work in works] for _ in range(21)], 0
    )
    print(
        f"Likelihood and gradient: {ours:.1f} ms, GPyTorch {theirs:.1f} ms, "
        f"potrf and potri {floor:.1f} ms; ratio {ours / theirs:.2f}"
    )


def sondage_fit(x, y, new, seed):
    belief, seconds = timed(lambda: sd.fit(x, y, seed=seed))
    predicted = belief.predict(new)
    return seconds, predicted.mean, predicted.sd**2, predicted.noise_sd**2


def gpcam_fit(x, y, new, seed):
    from gpcam import GPOptimizer

    np.random.seed(seed)  # noqa: NPY002 (gpCAM draws from the global generator)
    gp = GPOptimizer(x, y)
    seconds = timed(gp.train)[1]
    latent, noisy = (
        gp.posterior_covariance(new, variance_only=True, add_noise=add)["v(x)"]
        for add in (False, True)
    )
    return seconds, gp.posterior_mean(new)["m(x)"], latent, noisy - latent


def scores(truth, seconds, mean, variance, noise):
    logs = [stats.norm.logpdf(truth, mean, np.sqrt(v)).mean() for v in (variance, variance + noise)]
    return seconds, np.sqrt(np.mean((truth - mean) ** 2)), *logs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a CSV file of x, y and value")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=["gradient", "fit", "training"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    table, rows = np.loadtxt(options.table, delimiter=",", skiprows=1), []
    for seed in range(options.seeds):
        known, new = np.split(
            np.random.default_rng(seed).permutation(table)[: RUNS + HELD_OUT], [RUNS]
        )
        x, y = known[:, :2], known[:, 2]
        if "gradient" in options.only and seed == 0:
            gradients(x, y)
        if "training" in options.only:
            belief, seconds = timed(lambda x=x, y=y: sd.fit(x, y, model=FLEXIBLE))
            best = belief.optima[0]
            print(
                f"Training with the spectrum: {seconds:.1f} s, {best.kind}",
                flush=True,
            )
        if "fit" in options.only:
            rows.append(
                [
                    scores(new[:, 2], *fit(x, y, new[:, :2], seed))
                    for fit in (sondage_fit, gpcam_fit)
                ]
            )
    if rows:
        print("| Default fit | Seconds | Error | Log score | With noise |\n|---|---|---|---|---|")
        for name, means in zip(("Sondage", "gpCAM"), np.mean(rows, axis=0), strict=True):
            print(f"| {name} | {' | '.join(f'{mean:.2f}' for mean in means)} |")


if __name__ == "__main__":
    main()
