"""Optima, their Hessians, bounds and constraints, and the hand-over between methods."""

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import sondage as sd
from sondage.gp.priors import Bounded
from sondage.inference.objective import Objective
from sondage.inference.optima import examined, summit

X = np.sort(np.random.default_rng(0).uniform(0, 100, 60))
NOISE = np.random.default_rng(1).normal(size=60)
WAVE = 40 + 6 * np.sin(2 * np.pi * X / 7.3) + 0.5 * NOISE
SMOOTH = 40 + 6 * np.sin(X / 8) + 0.5 * NOISE
METHODS = ["smc", "optimize", "laplace", sd.inference.MCMC(draws=40)]


def test_the_optimum_is_scikit_learns_under_vague_priors():
    priors = dict.fromkeys(["signal", "length", "noise"], sd.LogNormal(5, 10))
    model = sd.Model(kernel="matern52", mean=lambda x: 40.0, priors=priors, inference="optimize")
    best = sd.fit(X, SMOOTH, model=model.with_usual(outliers="none")).optima[0]
    kernel = sk.ConstantKernel(30) * sk.Matern(10, nu=2.5) + sk.WhiteKernel()
    oracle = GaussianProcessRegressor(kernel).fit(X[:, None], SMOOTH - 40)
    expected = np.exp(oracle.kernel_.theta) ** [0.5, 1, 0.5]
    assert list(best.values.values()) == pytest.approx(expected, rel=0.01)
    assert (best.kind, best.unpinned) == ("maximum", ())
    assert best.starts > 1


def test_a_scan_finds_a_narrow_maximum_of_a_users_hyperparameter():
    x = np.arange(40.0)

    @sd.mean(frequency=sd.Uniform(0, 1))
    def wave(at, *, frequency):
        return 3 * np.cos(2 * np.pi * frequency * at["x"])

    y = wave({"x": x}, frequency=0.21) + 0.3 * NOISE[:40]
    found = sd.fit(x, y, model=sd.Model(mean=wave, inference=sd.inference.Optimize(8))).optima
    assert min(abs(found[0].values["mean.frequency"] - f) for f in (0.21, 0.79)) < 1e-3
    heights = [optimum.log_posterior for optimum in found]
    assert heights == sorted(heights, reverse=True)


def test_two_explanations_give_two_optima():
    """A wiggle is either signal or noise, as in Rasmussen and Williams' figure 5.5."""
    x = np.linspace(0, 1, 24)
    y = 3 * x + 0.3 * np.sin(45 * x) + 0.05 * NOISE[:24]
    model = sd.Model(
        kernel="squared-exponential", outliers="none", inference=sd.inference.Optimize(40)
    )
    found = sd.fit(x, y, model=model).optima
    lengths = sorted(optimum.values["length[x]"] for optimum in found)
    assert lengths[0] < 0.1 < 0.3 < lengths[-1]
    assert len(found) <= 3
    assert sum(optimum.starts for optimum in found) == 40


def test_a_ridge_is_named():
    @sd.mean(a=sd.LogNormal(2, 1), b=sd.LogNormal(2, 1), c=sd.Normal(0, 50))
    def line(x, *, a, b, c):
        return a * b * x["x"] + c

    model = sd.Model(kernel=sd.kernel(lambda a, b: 0 * a["x"]), mean=line, inference="optimize")
    found = sd.fit(X, 6 * X + 20 + NOISE, model=model)
    best = found.optima[0]
    assert (best.kind, best.unpinned) == ("flat ridge", ("mean.a", "mean.b"))
    assert best.eigenvalues.max() == pytest.approx(-1, abs=0.05)
    assert best.values["mean.a"] * best.values["mean.b"] == pytest.approx(6, rel=0.01)
    assert "mean.a" in str(found.check())


def test_a_saddle_is_escaped_and_mirror_images_are_one_optimum():
    @sd.kernel(height=sd.Normal(0, 8))
    def signed(a, b, *, height):
        return height**2 * np.exp(-0.5 * ((a["x"] - b["x"]) / 12) ** 2)

    model = sd.Model(kernel=signed, outliers="none", inference=sd.inference.Optimize(12))
    found = sd.fit(X, SMOOTH, model=model)
    objective = Objective(found.surrogate.belief.likelihood, np.zeros(60, int))
    stuck = objective.climb(np.zeros(2), 1e-6)[0]  # with no height, its slope is 0 by symmetry
    assert examined(objective, stuck).kind == "saddle"
    freed = summit(objective, stuck)
    assert (freed.kind, freed.saddles_escaped) == ("maximum", 1)
    assert len(found.optima) == 1
    assert freed.log_posterior == pytest.approx(found.optima[0].log_posterior, abs=1e-3)


@pytest.mark.parametrize("ends", [(-1, 2), (-np.inf, -0.5), (9, np.inf), (30, 31), (-40, -39)])
def test_bounds_cut_the_prior(ends):
    z = np.linspace(-4, 4, 9)
    expected = stats.truncnorm.ppf(stats.norm.cdf(z), *ends)
    assert Bounded(sd.Normal(0, 1), *ends).value(z) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("ends", [(5, 20), (20, 400), (200, 900)])
def test_a_length_spans_its_bounds_in_the_long_tail_of_its_prior_too(ends):
    priors = {"length": sd.LogNormal(30, 1.1, upper_tail=0.8)}
    model = sd.Model(kernel="matern52", priors=priors, bounds={"length": ends}, inference="mode")
    known = sd.fit(X, SMOOTH, model=model).surrogate.belief.likelihood.hyperparameters
    extremes = known.in_units(np.outer([-8, 8], np.ones(known.size)))
    assert extremes[:, known.names.index("length[x]")] == pytest.approx(ends)


@pytest.mark.parametrize("inference", METHODS)
def test_bounds_and_constraints_bind_every_member(inference):
    model = sd.Model(
        kernel="matern52",
        bounds={"noise": (1.0, 3.0)},
        constraints=[lambda h: min(12 - h["length[x]"] - h["signal"], 99)],
        inference=inference,
    )
    belief = sd.fit(X, SMOOTH, model=model).surrogate.belief
    signal, length, noise = belief.likelihood.hyperparameters.in_units(belief.cloud.z).T
    assert 1 <= noise.min() < 1.1
    assert 11.5 < (length + signal).max() <= 12


@pytest.mark.parametrize("period", [None, sd.LogNormal(12, 0.5)])
def test_a_period_is_found_among_many_maxima(period):
    found = sd.fit(X, WAVE, model=sd.Model(kernel=sd.kernels.Periodic(period=period)))
    learnt = found.hyperparameters["period[x]"]
    assert learnt.low < 7.3 < learnt.high < learnt.low + 0.2
    assert found.predict([150.0]).mean == pytest.approx(40 + 6 * np.sin(300 * np.pi / 7.3), abs=1)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_even_spacing_does_not_alias_a_period(seed):
    x = np.linspace(0, 10, 30)
    model = sd.Model(kernel=sd.kernels.Periodic() * sd.kernels.Matern(1.5))
    found = sd.fit(x, np.random.default_rng(seed).normal(np.sin(x), 0.1), model=model)
    assert np.abs(found.predict(x[1:] - 0.17).mean - np.sin(x[1:] - 0.17)).max() < 0.3


@pytest.mark.parametrize("kernel", ["varying-length", "varying-signal", "nonstationary"])
@pytest.mark.parametrize("runs", [30, 120, 300])
@pytest.mark.slow
def test_a_field_does_not_follow_the_noise(kernel, runs):
    x, held = np.linspace(0, 10, runs), []
    for seed in range(3):
        y = np.random.default_rng(seed).normal(np.sin(x), 0.1)
        found = sd.fit(x, y, model=sd.Model(kernel=kernel)).predict(x)
        held.append(np.mean((found.low < np.sin(x)) & (np.sin(x) < found.high)))
    assert np.mean(held) > 0.8


@pytest.mark.parametrize("inference", METHODS)
def test_nothing_is_left_to_learn(inference):
    model = sd.Model(kernel="matern32", priors={"length": 20, "signal": 5}, inference=inference)
    assert sd.fit(X, SMOOTH, 0.25, model).predict([50]).mean == pytest.approx(39.8, abs=0.7)


@pytest.mark.parametrize("inference", METHODS)
def test_every_method_agrees_and_flags_an_outlier(inference):
    y = SMOOTH + 25 * (np.arange(60) == 17)
    found = sd.fit(X, y, model=sd.Model(kernel="matern52", inference=inference))
    assert np.flatnonzero(found.outlier_probability > 0.5).tolist() == [17]
    assert np.abs(found.predict(X).mean - 40 - 6 * np.sin(X / 8)).max() < 1
    noise = found.hyperparameters["noise"]
    assert 0.3 < noise.low < NOISE.std() / 2 < noise.high < 0.7


@pytest.mark.parametrize("outliers", ["spike-and-tail", "student-t"])
def test_many_runs_are_fitted_by_one_optimum(outliers):
    rng = np.random.default_rng(0)
    x = rng.random((700, 2))
    truth = np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1])
    y = truth + 0.05 * rng.normal(size=700)
    y[:20] += np.append(np.geomspace(0.6, 5, 18), [500, 1e9]) * rng.choice([-1, 1], 20)
    found = sd.fit(x, y, model=sd.Model(outliers=outliers))
    assert len(found.surrogate.belief.cloud.z) == 1
    assert found.outlier_probability[:20].min() > 0.9
    assert (found.outlier_probability[20:] > 0.5).mean() < 0.02
    assert np.std(found.predict(x).mean - truth) < 0.02


@pytest.mark.parametrize("inference", ["auto", "laplace", sd.inference.MCMC(draws=20)])
@pytest.mark.slow
def test_a_campaign_resumes_across_trainings_and_the_hand_over(inference, tmp_path, monkeypatch):
    monkeypatch.setattr(sd.inference.methods, "HAND_OVER", 22)

    def asked(path, pauses):
        campaign = sd.Campaign(
            {"x": (0, 100)}, sd.Maximize("y"), model=sd.Model(inference=inference), path=path
        )
        campaign.tell([{"x": x, "y": y} for x, y in zip(X[::3], SMOOTH[::3], strict=True)])
        for runs in pauses:
            campaign.run(lambda run: 40 + 6 * np.sin(run["x"] / 8) + NOISE[run["run"]] / 2, runs)
            campaign = sd.Campaign.open(path)
        return campaign.runs.x.tolist()

    assert asked(tmp_path / "a", [7]) == asked(tmp_path / "b", [1, 3, 3])
