"""Each method of inference against brute force, on a model small enough to integrate."""

import itertools

import numpy as np
import pytest
from conftest import unit_frame
from scipy import signal, stats
from scipy.special import logsumexp

import sondage as sd
from sondage.gp import means
from sondage.inference import advance, saving, smc
from sondage.inference.likelihood import Likelihood
from sondage.inference.mcmc import convergence
from sondage.inference.outliers import outlier_probability, redraw_grades
from sondage.inference.readings import Readings, Scaling
from sondage.surrogate.surrogate import Surrogate

X = np.array([0.1, 0.9, 0.5, 0.7, 0.3, 0.55, 0.45, 0.2])
CLEAN = 20 + 3 * np.sin(4 * X) + np.array([0.2, -0.1, 0.1, 0.3, -0.3, -0.2, 0.0, 0.1])
SPOILT = CLEAN + 7 * (np.arange(8) == 5)
NEW = np.array([0.0, 0.52, 0.8])
ONE_NUMBER = unit_frame(0)


class TwoGrades(sd.noise.SpikeAndTail):
    """Few enough grades for every combination to be listed."""

    log_prior = np.log([0.9, 0.1])
    inflation = np.array([1.0, 7.0])
    added = np.array([0.0, 9.0])


def small_model(outliers, inference=None):
    inference, noise = inference or sd.inference.SMC(3000), sd.noise.Learnt(0.2, 0.9)
    model = sd.Model(kernel="matern32", noise=noise, inference=inference, drift=False).completed()
    object.__setattr__(model, "outliers", outliers)
    return model


def readings(y, runs=8):
    return Readings(X[:runs, None], y[:runs], np.full(runs, np.nan))


def matern(a, b, size, length):
    s = np.sqrt(3) * np.abs(a[:, None] - b) / length[:, None, None]
    return size[:, None, None] ** 2 * (1 + s) * np.exp(-s) + means.Mean.level_variance


def brute_force(likelihood, z, log_weights):
    """Sums over the rows of z and over every combination of grades, with dense solves."""
    outliers, (centre, spread, _) = likelihood.model.outliers, likelihood.scaling
    theta = likelihood.theta(z)
    size, length, noise = (theta[name][:, 0] for name in ("signal", "length", "noise"))
    x, y = likelihood.x[:, 0], (likelihood.readings.y - centre) / spread
    prior, cross = matern(x, x, size, length), matern(NEW, x, size, length)
    combinations = np.array(list(itertools.product(range(len(outliers.added)), repeat=len(y))))
    logs, predictions = [], []
    for grades in combinations:
        variances = noise[:, None] ** 2 * outliers.inflation[grades] + outliers.added[grades]
        matrix = prior + variances[..., None] * np.eye(len(y))
        alpha = np.linalg.solve(matrix, y)
        density = -0.5 * (alpha @ y + np.linalg.slogdet(2 * np.pi * matrix)[1])
        logs.append(density + log_weights + outliers.log_prior[grades].sum())
        predictions.append((cross @ alpha[..., None])[..., 0])
    weights = np.exp(logs - logsumexp(logs))
    return {
        "evidence": logsumexp(logs) - len(y) * np.log(spread),
        "z": weights.sum(axis=0) @ z,
        "z_sd": np.sqrt(np.cov(z.T, aweights=weights.sum(axis=0), ddof=0).diagonal()),
        "mean": centre + spread * np.einsum("gz,gzm->m", weights, predictions),
        "outliers": weights.sum(axis=1) @ (combinations > 0),
    }


def quadrature(belief):
    z = np.array(list(itertools.product(np.linspace(-3.6, 3.6, 13), repeat=3)))
    return brute_force(belief.likelihood, z, (stats.norm.logpdf(z) + np.log(0.6)).sum(axis=1))


def assert_matches_quadrature(belief, evidence=True):
    exact = quadrature(belief)
    weights, cloud = belief.weights, belief.cloud
    assert not evidence or cloud.log_evidence == pytest.approx(exact["evidence"], abs=0.12)
    assert weights @ cloud.z == pytest.approx(exact["z"], abs=0.1)
    spread = np.sqrt(np.cov(cloud.z.T, aweights=weights).diagonal())
    assert spread == pytest.approx(exact["z_sd"], rel=0.1)
    assert Surrogate.of(belief, []).predict(NEW[:, None]).mean == pytest.approx(
        exact["mean"], abs=0.08
    )
    assert belief.outlier_probability == pytest.approx(exact["outliers"], abs=0.03)
    return exact


@pytest.mark.parametrize("y", [CLEAN, SPOILT], ids=["clean", "spoilt"])
@pytest.mark.parametrize("outliers", [sd.noise.NoOutliers(), TwoGrades()], ids=["plain", "robust"])
def test_posterior_and_evidence_match_quadrature(outliers, y):
    rng = np.random.default_rng(0)
    belief = advance.advance(None, small_model(outliers), ONE_NUMBER, readings(y), rng)
    exact = assert_matches_quadrature(belief)
    assert (exact["outliers"][5] > 0.9) == (y is SPOILT and isinstance(outliers, TwoGrades))


@pytest.mark.parametrize("y", [CLEAN, SPOILT], ids=["clean", "spoilt"])
def test_laplace_matches_quadrature(y):
    model = small_model(sd.noise.NoOutliers(), sd.inference.Laplace(draws=6000))
    rng = np.random.default_rng(0)
    assert_matches_quadrature(advance.advance(None, model, ONE_NUMBER, readings(y), rng))


@pytest.mark.parametrize("outliers", [sd.noise.NoOutliers(), TwoGrades()], ids=["plain", "robust"])
def test_mcmc_matches_quadrature(outliers):
    model = small_model(outliers, sd.inference.MCMC(chains=60, draws=100, members=6000))
    belief = advance.advance(None, model, ONE_NUMBER, readings(SPOILT), np.random.default_rng(0))
    assert_matches_quadrature(belief, evidence=False)
    r_hat, size = convergence(belief.chains)
    assert r_hat.max() < 1.05
    assert size.min() > 1000


@pytest.mark.parametrize("inference", ["optimize", "mcmc"])
def test_laplaces_evidence_is_near_quadrature(inference):
    found = sd.fit(X, CLEAN, model=small_model(sd.noise.NoOutliers(), inference))
    assert found.log_evidence == pytest.approx(
        quadrature(found.surrogate.belief)["evidence"], abs=0.5
    )


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregression(memory):
    shocks = np.random.default_rng(0).normal(size=(4000, 8, 1))
    r_hat, size = convergence(signal.lfilter([1], [1, -memory], shocks, axis=0))
    assert size == pytest.approx(32_000 * (1 - memory) / (1 + memory), rel=0.15)
    assert r_hat < 1.01


def test_r_hat_notices_chains_that_differ_or_drift():
    draws = np.random.default_rng(0).normal(size=(500, 4, 2))
    draws[:, 0, 0] += 2
    draws[:, :, 1] += np.linspace(0, 3, 500)[:, None]
    assert convergence(draws)[0].min() > 1.15


def test_a_belief_carried_through_a_change_of_scale_matches_quadrature(monkeypatch):
    monkeypatch.setattr(advance, "RESCALE_AT", 1.1)
    model, rng = small_model(TwoGrades()), np.random.default_rng(1)
    belief = advance.advance(None, model, ONE_NUMBER, readings(SPOILT, 5), rng)
    first = belief.likelihood.scaling
    monkeypatch.setattr(smc, "_fresh", None)  # so that a refit cannot pass for carrying
    for runs in (6, 7, 8):
        belief = advance.advance(belief, model, ONE_NUMBER, readings(SPOILT, runs), rng)
    assert belief.likelihood.scaling != first
    assert_matches_quadrature(belief)


def test_tempering_every_reading_matches_quadrature(monkeypatch):
    monkeypatch.setattr(smc, "TEMPER_BELOW", 1.0)
    model, rng = small_model(sd.noise.NoOutliers()), np.random.default_rng(2)
    assert_matches_quadrature(advance.advance(None, model, ONE_NUMBER, readings(SPOILT), rng))


@pytest.mark.parametrize(
    ("outliers", "runs"), [(sd.noise.SpikeAndTail(), [2, 3, 5, 6]), (sd.noise.StudentT(), [2, 5])]
)
def test_outlier_probabilities_match_exact_enumeration(outliers, runs):
    data = Readings(X[runs, None], SPOILT[runs], np.full(len(runs), np.nan))
    likelihood = Likelihood(small_model(outliers), ONE_NUMBER, data, Scaling(22.0, 3.0))
    z, rng = np.array([[0.2, 0.3, 0.4]]), np.random.default_rng(0)
    theta = likelihood.theta(z)
    prior = matern(X[runs], X[runs], theta["signal"][0], theta["length"][0])[0]
    combinations = np.array(list(itertools.product(range(len(outliers.added)), repeat=len(runs))))
    variances = theta["noise"][0] ** 2 * outliers.inflation + outliers.added
    weights = np.exp(outliers.log_prior[combinations].sum(axis=1)) * [
        stats.multivariate_normal.pdf(likelihood.y, cov=prior + np.diag(variances[grades]))
        for grades in combinations
    ]
    exact = weights @ (outliers.inflation[combinations] >= 7) / weights.sum()

    # Chains that start at the exact posterior must stay there.
    z = np.repeat(z, 4000, axis=0)
    grades = rng.choice(combinations, len(z), p=weights / weights.sum())
    for _ in range(3):
        grades = redraw_grades(likelihood, likelihood.posterior(z, grades), grades, rng)
    found = outlier_probability(likelihood, likelihood.posterior(z, grades), grades)
    assert found.mean(axis=0) == pytest.approx(exact, abs=0.025)
    assert (outliers.inflation[grades] >= 7).mean(axis=0) == pytest.approx(exact, abs=0.025)
    assert exact.max() > 0.4


def test_intervals_are_the_quantiles_of_the_mixture():
    belief = sd.fit(X, SPOILT, model=sd.Model(kernel="two-scale")).surrogate.belief
    found, (centre, spread, _) = (
        Surrogate.of(belief, []).predict(NEW[:, None]),
        belief.likelihood.scaling,
    )
    centres, sds = Surrogate.of(belief, []).moments(NEW[:, None])
    rng = np.random.default_rng(0)
    members = rng.choice(len(centres), 400_000, p=belief.weights)
    draws = centre + spread * rng.normal(centres[members], sds[members])
    assert found.sd == pytest.approx(draws.std(axis=0), rel=0.02)
    assert (draws < found.low).mean(axis=0) == pytest.approx(0.025, abs=0.001)
    assert (draws > found.high).mean(axis=0) == pytest.approx(0.025, abs=0.001)


def test_the_fitted_values_are_the_posterior_mean_at_the_runs():
    model, rng = small_model(TwoGrades(), sd.inference.SMC(40)), np.random.default_rng(0)
    belief = advance.advance(None, model, ONE_NUMBER, readings(SPOILT), rng)
    likelihood, cloud = belief.likelihood, belief.cloud
    size, length, noise = (likelihood.theta(cloud.z)[k] for k in ("signal", "length", "noise"))
    prior = matern(X, X, size[:, 0], length[:, 0])
    variances = noise**2 * TwoGrades.inflation[cloud.grades] + TwoGrades.added[cloud.grades]
    smoothers = prior @ np.linalg.inv(prior + variances[..., None] * np.eye(len(X)))
    expected = belief.weights @ (smoothers @ likelihood.y)
    assert belief.fitted == pytest.approx(expected, abs=1e-5)


def test_a_saved_belief_predicts_the_same():
    belief = sd.fit(X, SPOILT).surrogate.belief
    again = saving.from_bytes(
        saving.to_bytes(belief), belief.likelihood.model, belief.likelihood.process.frame
    )
    assert Surrogate.of(again, []).predict(NEW[:, None]).high == pytest.approx(
        Surrogate.of(belief, []).predict(NEW[:, None]).high
    )


@pytest.mark.parametrize("outliers", ["spike-and-tail", "student-t"])
def test_fit_flags_gross_errors_and_ignores_them(outliers):
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 200, (60, 2))
    truth = np.sin(x[:, 0] / 20) + x[:, 1] / 100
    y = truth + 0.03 * rng.normal(size=60)
    y[[3, 40]] += [2, -50]
    belief = sd.fit(x, y, model=sd.Model(outliers=outliers))
    assert np.flatnonzero(belief.outlier_probability > 0.9).tolist() == [3, 40]
    assert np.abs(belief.predict(x).mean - truth).max() < 0.1


def test_measured_noise_weighs_each_run():
    x, y = [0, 0.5, 0.5, 1], [0, 1, 2, 0]
    model = sd.Model(noise="measured", outliers="none")
    found = sd.fit(x, y, variance=[1e-4, 1e-4, 1, 1e-4], model=model).predict([0.5])
    assert (found.mean[0], found.sd[0]) == pytest.approx((1, 0.01), abs=2e-3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1, 2], [1, 2, 3]), "shapes"),
        (([1, 2], [1, np.nan]), "y is not finite in row 1"),
        (([1, 2], [1, 2], -1), "at least 0"),
        (([1, "a"], [1, 2]), "numbers"),
        (([1, 2], [1, 2], None, sd.Model(noise="measured")), "its own sd"),
    ],
)
def test_fit_refuses_bad_arrays(arguments, words):
    with pytest.raises(sd.SondageError, match=words):
        sd.fit(*arguments)
