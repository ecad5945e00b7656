"""Expected Gain in Utility against its definition, and the two results of Woods and Waite."""

import numpy as np
import pytest
from conftest import unit_frame
from scipy import integrate, stats

import sondage as sd
from sondage.decide.acquisitions import Situation
from sondage.decide.gain import gain_in_utility, improvement
from sondage.gp.hyperparameters import Hyperparameters
from sondage.gp.process import Conditioning, Process
from sondage.surrogate.mixture import Mixture

X = np.array([[0.05], [0.3], [0.45], [0.7], [0.95]])
Y = np.array([-0.5, 0.6, 0.8, -0.2, 0.4])
PROCESS = Process(sd.kernels.Matern(2.5), sd.means.Constant(), unit_frame(0))


def mixture(weights, noise, seed=0):
    z = np.random.default_rng(seed).normal(size=(len(weights), 2))
    variances = np.outer(noise, np.ones(len(Y)))
    theta = Hyperparameters(PROCESS.parameters(), PROCESS.frame, {}, {}).theta(z)
    members = Conditioning(PROCESS, X).posterior(theta, Y, variances)
    return Mixture(members, np.array(weights), lambda _, x: np.outer(noise, np.ones(len(x))))


def score(acquisition, belief, decisions):
    return acquisition.score(Situation(belief, decisions, None, None))


def best_first(belief, points):
    return points[np.argsort(-belief.mean(points))]


def monte_carlo(belief, decisions, candidate, draws=400_000):
    """Draw a reading, reweight the members, condition each by a dense solve, and decide."""
    rng, theta = np.random.default_rng(0), belief.members.theta
    x, options = np.vstack([X, candidate]), np.vstack([decisions, candidate])
    joint = PROCESS.matrix(theta, x, x) + belief.noise(X[:1])[..., None] * np.eye(len(x))
    kriging = np.linalg.solve(joint[:, :-1, :-1], joint[:, :-1, -1:])[..., 0]
    mean = kriging @ Y
    spread = np.sqrt(joint[:, -1, -1] - (kriging * joint[:, -1, :-1]).sum(axis=1))
    source = rng.choice(len(mean), draws, p=belief.weights)
    reading = rng.normal(mean[source], spread[source])
    weights = belief.weights * stats.norm.pdf(reading[:, None], mean, spread)
    weights /= weights.sum(axis=1, keepdims=True)
    smoothers = np.linalg.solve(joint, PROCESS.matrix(theta, x, options))
    after = weights @ (Y @ smoothers[:, :-1]) + (weights * reading[:, None]) @ smoothers[:, -1]
    gains = after.max(axis=1) - after[:, 0]
    return gains.mean(), gains.std() / np.sqrt(draws)


@pytest.mark.parametrize("decisions", [X, np.linspace(0, 1, 21)[:, None]], ids=["tried", "space"])
@pytest.mark.parametrize("candidate", [0.2, 0.38, 0.45, 0.85])
def test_egu_matches_monte_carlo_of_its_definition(decisions, candidate):
    belief = mixture([0.1, 0.4, 0.3, 0.2], [0.01, 0.2, 0.05, 0.5])
    decisions = best_first(belief, decisions)
    found = score(sd.acquisitions.EGU(), belief, decisions)(np.array([[candidate]]))[0]
    expected, error = monte_carlo(belief, decisions, np.array([[candidate]]))
    assert found == pytest.approx(expected, abs=3 * error + 0.02 * expected)
    assert error < 0.05 * expected


def test_a_reading_that_only_tells_members_apart_has_value():
    """No covariance with any decision, so all of the gain comes from the reweighting."""
    means = np.array([[[1.0, 0.0], [0.0, 1.0]]])
    reading = np.array([[-1.0, 1.0]])
    gain = gain_in_utility(np.full(2, 0.5), reading, np.ones((1, 2)), means, 0 * means)
    assert gain[0] == pytest.approx(stats.norm.cdf(1) - 0.5, rel=1e-3)


def test_egu_is_expected_improvement_with_no_noise_and_known_hyperparameters():
    belief, candidates = mixture([1.0], [0.0]), np.linspace(0.01, 0.99, 40)[:, None]
    at = belief.members.at(candidates)
    spread = np.sqrt(at.variance[0])
    z = (at.mean[0] - Y.max()) / spread
    expected = spread * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    for acquisition in (sd.acquisitions.EGU("tried"), sd.acquisitions.ExpectedImprovement()):
        found = score(acquisition, belief, best_first(belief, X))(candidates)
        assert found == pytest.approx(expected, rel=2e-3, abs=1e-8)


@pytest.mark.parametrize("z", [-1, 0.3, 2, 4, 5])
def test_small_gains_keep_their_digits(z):
    exact, _ = integrate.quad(lambda y: (y - z) * stats.norm.pdf(y), z, 12, epsabs=0)
    one = np.ones((1, 1))
    gain = gain_in_utility(np.ones(1), 0 * one, one, np.array([[[z, 0.0]]]), np.array([[[0, 1.0]]]))
    assert gain[0] == pytest.approx(exact, rel=1e-5)
    assert improvement(-z * one, one)[0, 0] == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_egu_is_never_negative(seed):
    rng = np.random.default_rng(seed)
    belief = mixture(rng.dirichlet(np.full(6, 0.3)), 10 ** rng.uniform(-14, 2, 6), seed)
    candidates = np.vstack([X, rng.random((50, 1))])
    gains = score(sd.acquisitions.EGU("tried"), belief, best_first(belief, X))(candidates)
    assert gains.min() >= 0
    assert gains.max() > 0


def test_an_open_run_keeps_the_mean_and_takes_the_gain_away():
    belief, point = mixture([0.5, 0.5], [1e-4, 1e-4]), np.array([[0.38]])
    waiting = belief.fantasise(point)
    assert waiting.mean(X + 0.02) == pytest.approx(belief.mean(X + 0.02))
    decisions = best_first(belief, np.vstack([X, point]))
    before, after = (score(sd.acquisitions.EGU(), b, decisions)(point) for b in (belief, waiting))
    assert after[0] < 0.1 * before[0]
