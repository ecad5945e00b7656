"""Each acquisition against quadrature or simulation of its definition, and in a campaign."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from test_gain import PROCESS, X, Y, best_first, mixture

import sondage as sd
from sondage.decide.acquisitions import Situation

A = sd.acquisitions
BELIEF = mixture([0.2, 0.5, 0.3], [0.01, 0.2, 0.05])
POINTS, EVERYWHERE = np.array([[0.18], [0.58]]), np.linspace(0, 1, 41)[:, None]


def score(acquisition, x=POINTS, seed=0):
    now = Situation(BELIEF, best_first(BELIEF, X), lambda: EVERYWHERE, np.random.default_rng(seed))
    return acquisition.score(now)(x)


def dense(x, extra=X[:0]):
    """Each member's posterior mean and covariance at x, with `extra` points read as well."""
    theta, known = BELIEF.members.theta, np.vstack([X, extra])
    own = PROCESS.matrix(theta, known, known) + BELIEF.noise(known)[..., None] * np.eye(len(known))
    weights = np.linalg.solve(own, PROCESS.matrix(theta, known, x)).transpose(0, 2, 1)
    return weights[..., :5] @ Y, PROCESS.matrix(theta, x, x) - weights @ PROCESS.matrix(
        theta, known, x
    )


def expectation(function, point, breaks=()):
    """Of function(response, member)."""
    means, covariances = dense(point[None])
    return sum(
        weight
        * integrate.quad(
            lambda f, j=j: (
                function(f, j) * stats.norm.pdf(f, means[j, 0], covariances[j, 0, 0] ** 0.5)
            ),
            -12,
            12,
            points=[means[j, 0], *np.ravel(breaks)],
            limit=200,
        )[0]
        for j, weight in enumerate(BELIEF.weights)
    )


def moments(point):
    mean = expectation(lambda f, _: f, point)
    return mean, expectation(lambda f, _: (f - mean) ** 2, point)


BEST = dense(best_first(BELIEF, X)[:1])[0][:, 0]


@pytest.mark.parametrize(
    ("acquisition", "definition"),
    [
        (A.Probability(below=0.3), lambda f, _: f < 0.3),
        (A.Probability(above=0.3), lambda f, _: f > 0.3),
        (A.Probability(above=-0.2, below=0.3), lambda f, _: -0.2 < f < 0.3),
        (A.ExpectedImprovement(), lambda f, j: max(f - BEST[j], 0)),
        (A.ProbabilityOfImprovement(0.1), lambda f, j: f > BEST[j] + 0.1),
    ],
)
def test_expectations_match_quadrature(acquisition, definition):
    breaks = [-0.2, 0.3, *BEST, *(BEST + 0.1)]
    assert score(acquisition) == pytest.approx(
        [expectation(definition, p, breaks) for p in POINTS], rel=1e-4
    )


def test_variance_bounds_and_gradient_match_quadrature():
    mean, variance = np.transpose([moments(point) for point in POINTS])
    slope = [(moments(p + 1e-3)[0] - moments(p - 1e-3)[0]) / 2e-3 for p in POINTS]
    assert score(A.Variance()) == pytest.approx(variance, rel=1e-5)
    assert score(A.UpperConfidenceBound(3)) == pytest.approx(mean + 3 * variance**0.5, rel=1e-5)
    assert score(A.LowerConfidenceBound(3)) == pytest.approx(3 * variance**0.5 - mean, rel=1e-5)
    assert score(A.GradientVariance()) == pytest.approx(np.abs(slope) * variance, rel=1e-3)


def test_integrated_variance_is_the_fall_after_conditioning():
    def left(extra):
        return BELIEF.weights @ np.einsum("jii->j", dense(EVERYWHERE, extra)[1]) / len(EVERYWHERE)

    expected = [left(X[:0]) - left(point[None]) for point in POINTS]
    assert score(A.IntegratedVariance()) == pytest.approx(expected, rel=1e-4)


def test_information_gain_is_the_fall_in_entropy():
    def entropy(extra):
        return BELIEF.weights @ [
            stats.norm.entropy(scale=v**0.5) for v in dense(POINTS[:1], extra)[1].flat
        ]

    assert score(A.InformationGain())[0] == pytest.approx(
        entropy(X[:0]) - entropy(POINTS[:1]), rel=1e-4
    )


def test_joint_draws_have_the_mixtures_covariance():
    x = np.array([[0.15], [0.2], [0.6]])
    means, covariances = dense(x)
    mean = BELIEF.weights @ means
    spread = covariances + (means - mean)[:, None] * (means - mean)[..., None]
    draws = BELIEF.sample(x, 100_000, np.random.default_rng(0))
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.01)
    assert np.cov(draws.T) == pytest.approx(np.tensordot(BELIEF.weights, spread, 1), abs=0.005)
    winners = [score(A.Thompson(), x, seed).argmax() for seed in range(600)]
    assert np.bincount(winners) / 600 == pytest.approx(np.bincount(draws.argmax(1)) / 1e5, abs=0.06)


def test_a_local_scale_changes_the_variances_and_leaves_the_correlations():
    x, factors = np.array([[0.15], [0.2], [0.6]]), np.array([0.25, 4, 9])
    scaled = replace(BELIEF, local_scale=lambda at: np.interp(at[:, 0], x[:, 0], factors))
    at, root = scaled.at(x), np.diag(factors**0.5)
    expected = root @ dense(x)[1] @ root
    assert scaled.covariance(at, at) == pytest.approx(expected, abs=1e-6)
    assert at.variance == pytest.approx(np.einsum("jii->ji", expected), abs=1e-6)


def bowl(run):
    return 50 + 400 * (run["a"] - 0.3) ** 2 + 3 * (run["b"] - 6) ** 2


@pytest.mark.parametrize(
    "name",
    ["lower-confidence-bound", "probability-of-improvement", "expected-improvement", "thompson"],
)
@pytest.mark.slow
def test_seeking_acquisitions_find_a_minimum(name):
    campaign = sd.Campaign({"a": (0, 1), "b": (0, 10)}, sd.Minimize("y"), acquisition=name)
    advice = campaign.run(bowl, 22)
    assert (campaign.runs.y[8:] < 53).sum() >= 4
    assert 0 <= advice.expected_gain < 1


@pytest.mark.parametrize(
    "name", ["variance", "integrated-variance", "information-gain", "gradient-variance"]
)
@pytest.mark.parametrize("goal", [sd.Minimize("y"), sd.Map("y")])
@pytest.mark.slow
def test_exploring_acquisitions_spread_out(name, goal):
    campaign = sd.Campaign({"a": (0, 1), "b": (0, 10)}, goal, acquisition=name)
    campaign.run(bowl, 28)
    assert campaign.runs.a[-10:].std() > 0.2


def test_equation_11_stays_in_its_valley():
    campaign = sd.Campaign(
        {"a": (0, 1), "b": (0, 10)}, sd.Map("y"), acquisition=A.Probability(below=70)
    )
    campaign.run(bowl, 26)
    assert campaign.runs.y[-8:].max() < 70


def test_an_own_acquisition_sees_the_users_units():
    @sd.acquisition(target=120)
    def nearest(x, predicted, *, target):
        return -abs(predicted.mean - target) - predicted.sd - 10 * abs(x["b"] - 6)

    campaign = sd.Campaign({"a": (0, 1), "b": (0, 10)}, sd.Minimize("y"), acquisition=nearest)
    campaign.run(bowl, 20)
    assert campaign.runs.iloc[-1][["y", "b"]].tolist() == pytest.approx([120, 6], rel=0.05)
    assert "nearest" in campaign.runs.why.iloc[-1]


def test_scores_through_fit_follow_the_units():
    small, large = (sd.fit(X * k, Y * k, 0.01 * k * k) for k in (1, 1000))
    for name, power in [
        ("egu", 1),
        ("variance", 2),
        ("integrated-variance", 2),
        ("information-gain", 0),
    ]:
        assert large.score(name, 1000 * POINTS) == pytest.approx(
            1000**power * small.score(name, POINTS), rel=1e-4
        )


@pytest.mark.parametrize(
    ("goal", "options", "words"),
    [
        (sd.Minimize("y"), {"acquisition": "upper-confidence-bound"}, "lower-confidence-bound"),
        (sd.Map("y"), {"acquisition": "egu"}, "needs a goal to maximise"),
        (sd.Map("y"), {"acquisition": "probability"}, "Give below, above"),
        (sd.Map("y"), {"acquisition": "thompson", "cost": "learn"}, "may be negative"),
        (sd.Map("y"), {"stop": sd.Stop(gain_below=1)}, "error_below"),
        (sd.Maximize("y"), {"stop": sd.Stop(error_below=1)}, "gain_below"),
        (sd.Map("y"), {"cost": lambda a, b: abs(a["a"] - b["a"])}, "above 0"),
        (sd.Map("y"), {"cost": lambda a, b: a["z"]}, "raised KeyError"),
        (sd.Map("y"), {"stop": sd.Stop(cost=1)}, "needs a cost"),
        (sd.Map("y"), {"cost": sd.Travel({"A": 1})}, 'Did you mean "a"'),
        (sd.Map("y"), {"model": sd.Model(kernel=sd.kernels.Matern(on="b"))}, 'variable "b"'),
        (
            sd.Map("y"),
            {"model": sd.Model(noise="field"), "results": {"y": sd.Result(noise="counts")}},
            "no other noise",
        ),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(goal, options, words, tmp_path):
    with pytest.raises(sd.SondageError, match=words):
        sd.Campaign({"a": (0, 1)}, goal, path=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()
