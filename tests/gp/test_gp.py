"""The linear algebra, against scikit-learn and dense formulas."""

import math

import numpy as np
import pytest
from conftest import unit_frame
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import PolynomialFeatures

import sondage as sd
from sondage.gp import means
from sondage.gp.hyperparameters import Hyperparameters
from sondage.gp.process import Conditioning, Process

RNG = np.random.default_rng(0)
X, NEW = RNG.random((25, 3)), RNG.random((7, 3))
Y = np.sin(5 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * RNG.normal(size=25)
NOISE = RNG.uniform(0.01, 0.2, (3, 25))
NUMBERS = unit_frame(0, 0, 0)


def drawn(process, members=3):
    known = Hyperparameters(process.parameters(), process.frame, {}, {})
    return known.theta(np.random.default_rng(1).normal(size=(members, known.size)))


def given(process, theta, x, y, noise):
    return Conditioning(process, x).posterior(theta, y, noise)


def sklearn_kernel(theta, member, nu):
    lengths = theta["length"][member]
    if nu == "two-scale":
        odds = theta["detail"][member, 0] ** 2
        shape = 1 / (1 + odds) * (sk.RBF(lengths) + odds * sk.Matern(lengths / 3, nu=1.5))
    else:
        shape = sk.Matern(lengths, nu=nu)
    return theta["signal"][member, 0] ** 2 * shape + sk.ConstantKernel(means.Mean.level_variance)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, math.inf, "two-scale"])
def test_posterior_and_likelihood_match_scikit_learn(nu):
    process = Process(
        sd.kernels.TwoScale(fineness=3) if nu == "two-scale" else sd.kernels.Matern(nu),
        means.Constant(),
        NUMBERS,
    )
    theta = drawn(process)
    members = given(process, theta, X, Y, NOISE)
    at = members.at(NEW)
    likelihoods = Conditioning(process, X).log_likelihood(theta, Y, NOISE)
    for j in range(3):
        kernel = sklearn_kernel(theta, j, nu)
        oracle = GaussianProcessRegressor(kernel, alpha=NOISE[j], optimizer=None).fit(X, Y)
        mean, covariance = oracle.predict(NEW, return_cov=True)
        assert at.mean[j] == pytest.approx(mean, abs=1e-5)
        assert at.variance[j] == pytest.approx(np.diag(covariance), abs=1e-5)
        assert members.covariance(at, at)[j] == pytest.approx(covariance, abs=1e-5)
        expected = pytest.approx(oracle.log_marginal_likelihood_value_, abs=1e-4)
        assert likelihoods[j] == expected
        assert members.log_likelihood()[j] == expected


def test_posterior_mean_is_kernel_ridge_regression():
    process = Process(sd.kernels.SquaredExponential(), means.Constant(), NUMBERS)
    theta = drawn(process, 1)
    kernel = sklearn_kernel(theta, 0, math.inf)
    ridge = KernelRidge(alpha=0.05, kernel="precomputed").fit(kernel(X), Y)
    members = given(process, theta, X, Y, np.full((1, 25), 0.05))
    assert members.mean(NEW)[0] == pytest.approx(ridge.predict(kernel(NEW, X)), abs=1e-5)


@pytest.mark.parametrize(("trend", "degree"), [(means.Linear(), 1), (means.Quadratic(), 2)])
def test_a_vague_trend_is_universal_kriging(trend, degree):
    """As the coefficients' prior widens, the mean tends to that of generalised least squares."""
    process = Process(sd.kernels.Matern(2.5), trend, NUMBERS)
    theta = drawn(process, 1) | {
        name: np.array([[100.0]]) for name in trend.parameters(NUMBERS.choices)
    }
    kernel = sklearn_kernel(theta, 0, 2.5)
    # The level keeps its own prior, so the vague terms are those with mean 0 over the cube.
    powers = PolynomialFeatures(degree, include_bias=False).fit(X)
    cube_mean = (powers.powers_ == 2).any(axis=1) / 12
    f, f_new = (powers.transform(x - 0.5) - cube_mean for x in (X, NEW))
    inverse = np.linalg.inv(kernel(X) + np.diag(NOISE[0]))
    beta = np.linalg.solve(f.T @ inverse @ f, f.T @ inverse @ Y)
    expected = f_new @ beta + kernel(NEW, X) @ inverse @ (Y - f @ beta)
    members = given(process, theta, X, Y, NOISE[:1])
    assert members.mean(NEW)[0] == pytest.approx(expected, abs=3e-3)
    assert process.variance(theta, NEW)[0] == pytest.approx(
        np.diag(process.matrix(theta, NEW, NEW)[0])
    )


def test_choices_are_equally_far_apart_in_any_order():
    choices = unit_frame(4, 0)
    process = Process(sd.kernels.Matern(1.5), means.Constant(), choices)
    theta = drawn(process, 1)
    x = np.column_stack([RNG.integers(4, size=12), RNG.random(12)])
    one_hot = np.eye(4)[x[:, 0].astype(int)] / np.sqrt(2) / theta["choice_length"][0]
    embedded = np.column_stack([one_hot, x[:, 1] / theta["length"][0]])
    expected = theta["signal"][0] ** 2 * sk.Matern(1.0, nu=1.5)(embedded)
    assert process.matrix(theta, x, x)[0] == pytest.approx(expected + means.Mean.level_variance)


def test_extending_a_factor_equals_factorising_again():
    process = Process(sd.kernels.TwoScale(), means.Quadratic(), NUMBERS)
    theta = drawn(process)
    members = given(process, theta, X[:0], Y[:0], NOISE[:, :0])
    for runs in np.split(np.arange(25), [1, 2, 9, 10]):
        members = members.extended(members.at(X[runs]), Y[runs], NOISE[:, runs])
        members.extended(members.at(NEW[:1]), 9.0, NOISE[:, :1])  # another future must not leak in
    whole = given(process, theta, X, Y, NOISE)
    assert members.whitener == pytest.approx(whole.whitener, abs=1e-8)
    assert members.whitened == pytest.approx(whole.whitened, abs=1e-8)


def test_the_main_effects_are_integrated_out():
    """Against the covariance of trends that are drawn with explicit coefficients."""
    choices, rng = unit_frame(0, 3, 0), np.random.default_rng(2)
    process = Process(sd.kernels.Matern(), means.MainEffects(), choices)
    theta = drawn(process, 1) | {"signal": np.zeros((1, 1)), "effect": np.ones((1, 1))}
    x = np.column_stack([NEW[:, 0], np.arange(7) % 3, NEW[:, 2]])
    bowl = ((NEW[:, [0, 2]] - 0.5) ** 2).sum(axis=1) - 1 / 6
    level, depth, *offsets = rng.normal(size=(5, 200_000))
    trends = (
        np.sqrt(means.Mean.level_variance) * level
        + theta["offset"] * np.array(offsets)[np.arange(7) % 3]
    )
    trends += theta["bowl"] * np.outer(bowl / np.sqrt(2 / 180), depth)
    for column in NEW.T[[0, 2]]:
        waves = means.HARMONICS * np.cos(np.pi * np.outer(column, [1, 2, 3, 4, 5]))
        trends += theta["effect"] * waves @ rng.normal(size=(5, 200_000)) / np.sqrt(2.83)
    assert process.matrix(theta, x, x)[0] == pytest.approx(np.cov(trends), rel=0.02, abs=0.02)


@pytest.mark.parametrize("degrees", [1, 4, 30])
@pytest.mark.parametrize("error", [0, 1, 3, 10, 100, 3000])
def test_student_grades_match_the_continuous_prior_far_into_the_tail(degrees, error):
    prior = sd.noise.StudentT(degrees)
    variances = prior.variances(np.array(1.0))
    mixed = np.exp(prior.log_prior) @ stats.norm.pdf(error, scale=np.sqrt(variances))
    assert mixed == pytest.approx(stats.t.pdf(error, degrees), rel=0.005, abs=0)


def test_student_grades_also_hold_beside_an_uncertain_response():
    prior = sd.noise.StudentT(4)
    sds = np.sqrt(2.0 + prior.variances(np.array(0.25)))
    exact, _ = integrate.quad(
        lambda f: stats.norm.pdf(f, scale=np.sqrt(2)) * stats.t.pdf(12 - f, 4, scale=0.5), -15, 15
    )
    assert np.exp(prior.log_prior) @ stats.norm.pdf(12, scale=sds) == pytest.approx(exact, rel=1e-3)


def test_the_default_lengths_are_alike_and_keep_their_own_priors():
    frame = unit_frame(0, 0, 0)
    parameters = sd.kernels.TwoScale().parameters(frame)
    known = Hyperparameters(parameters, frame, {}, {})
    z = np.random.default_rng(0).normal(size=(20_000, known.size))
    standard = parameters["length"].prior.standard(known.theta(z)["length"])
    assert np.cov(standard.T) == pytest.approx(0.5 + 0.5 * np.eye(3), abs=0.03)
    given = Hyperparameters(parameters, frame, {"length": sd.LogNormal(1, 1)}, {})
    assert np.cov(np.log(given.theta(z)["length"]).T) == pytest.approx(np.eye(3), abs=0.03)
