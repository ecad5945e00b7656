"""Noise models, users' parts on disk, and the checks."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sondage as sd
from sondage.gp.links import RootOfCounts

X = np.linspace(0, 10, 150)
SHOCKS = np.random.default_rng(0).normal(size=150)
RISING = 0.05 * np.exp(0.3 * X)


@pytest.mark.parametrize(
    ("model", "variance"),
    [
        (sd.Model(noise="field"), None),
        (None, RISING**2),
        (None, np.where(np.arange(150) % 3, RISING**2, np.nan)),
    ],
    ids=["field", "measured", "measured for some"],
)
def test_the_noise_at_an_untried_point_is_predicted(model, variance):
    found = sd.fit(X, 3 * np.sin(X) + RISING * SHOCKS, variance, model).predict([1.03, 5.01, 9.02])
    assert found.noise_sd == pytest.approx(0.05 * np.exp([0.3, 1.5, 2.7]), rel=0.4)
    assert found.sd[2] > 3 * found.sd[0]


def test_fixed_noise_fills_in_for_runs_that_state_none():
    stated = np.where(X < 2, 0.5, np.nan)
    fixed = sd.fit(X[::5], SHOCKS[::5], stated[::5], sd.Model(noise=sd.noise.Fixed(2)))
    told = sd.fit(X[::5], SHOCKS[::5], np.nan_to_num(stated[::5], nan=4))
    assert fixed.predict(X).mean == pytest.approx(told.predict(X).mean)
    assert "noise" not in fixed.hyperparameters


@pytest.mark.parametrize("rate", [0, 0.05, 0.7, 3, 39, 41, 5000])
def test_a_rate_is_linked_to_the_mean_root_of_its_counts(rate):
    link, counts = RootOfCounts(-1), np.arange(7000)
    mean_root = -stats.poisson.pmf(counts, rate) @ np.sqrt(counts + 3 / 8)
    assert link.forward(np.array(rate)) == pytest.approx(mean_root, abs=1e-4)
    assert link.inverse(np.array(mean_root)) == pytest.approx(rate, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("runs", [150, 600])
def test_counts_with_zeros_are_unbiased_and_never_negative(runs):
    x = np.linspace(0, 10, runs)
    rate = 0.4 * (x > 7) + 60 * np.exp(-2 * (x - 3) ** 2)
    counts = np.random.default_rng(1).poisson(rate)
    belief = sd.fit(x, counts, model=sd.Model(noise="counts"))
    found = belief.predict(x)
    assert min(found.low.min(), found.mean.min(), belief.sample(x, 5).min()) >= 0
    assert np.mean((found.low <= rate + 1e-3) & (rate <= found.high)) > 0.88
    assert found.mean[x > 7.5].mean() == pytest.approx(counts[x > 7.5].mean(), abs=0.15)
    assert found.noise_sd.max() == pytest.approx(60**0.5, rel=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_density_of_roots_is_turned_into_that_of_counts(sign):
    link, counts = RootOfCounts(sign), np.array([0.0, 1, 7, 400])
    below, roots, above = (link.readings(counts + step, counts)[0] for step in (-1e-4, 0, 1e-4))
    assert link.log_jacobian(roots) == pytest.approx(np.log(np.abs(above - below) / 2e-4).sum())


def test_a_campaign_minimises_counts_and_refuses_negative_ones():
    campaign = sd.Campaign(
        {"x": (0, 1)}, sd.Minimize("n"), results={"n": sd.Result(noise="counts")}
    )
    rng = np.random.default_rng(0)
    campaign.run(lambda run: int(rng.poisson(2000 * (run["x"] - 0.7) ** 2)), 20)
    best = campaign.best()
    assert best.at["x"] == pytest.approx(0.7, abs=0.04)
    assert 0 == best.observed == best.low <= best.mean < 2
    with pytest.raises(sd.SondageError, match="cannot be negative"):
        campaign.tell({"x": 0.5, "n": -1})


def test_all_zero_counts_give_a_small_rate():
    found = sd.fit(X, 0 * X, model=sd.Model(noise="counts")).predict([5.0])
    assert 0 == found.low[0] <= found.mean[0] < found.high[0] < 0.5


def test_gradients_and_hyperparameters_are_in_the_users_units():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"t": rng.uniform(300, 500, 60), "c": 10 ** rng.uniform(-3, 0, 60), "s": ["a", "b"] * 30}
    )
    variables = {"t": sd.Real(300, 500, unit="K"), "c": sd.Real(1e-3, 1, log=True), "s": ["a", "b"]}
    campaign = sd.Campaign(
        variables,
        sd.Minimize("y"),
        results={"y": sd.Result(unit="%")},
        model=sd.Model(kernel="matern52"),
    )
    campaign.tell(
        table.assign(y=50 * np.sin(table.t / 40) + 5 * np.log(table.c) + 0.3 * SHOCKS[:60])
    )
    slopes = campaign.belief.gradient({"t": 400, "c": 0.05, "s": "a"})[0]
    assert slopes == pytest.approx([1.25 * np.cos(10), 100, np.nan], rel=0.15, nan_ok=True)
    length, noise = (campaign.check().hyperparameters[name] for name in ("length[t]", "noise"))
    assert (length.unit, noise.unit) == ("K", "%")
    assert 60 < length.low < length.value < length.high < 800
    assert noise.low < 0.3 * SHOCKS[:60].std() < noise.high


def test_fit_matches_columns_by_name():
    table = pd.DataFrame({"u": X, "v": SHOCKS})[::4]
    belief = sd.fit(table, np.sin(table.u), model=sd.Model(kernel=sd.kernels.Matern(on="u")))
    assert belief.predict({"v": [0], "u": [2.0]}).mean == pytest.approx(np.sin(2), abs=0.02)
    with pytest.raises(sd.SondageError, match="no column u"):
        belief.predict(table[["v"]])


def test_the_checks_find_each_planted_fault(sondage):
    campaign = sd.Campaign({"x": (0, 10)}, sd.Maximize("y"), path=".")
    x = np.append(X[::5], [5.0] * 6)
    y = 3 * np.sin(x) + 0.1 * SHOCKS[:36]
    clean = [{"x": a, "y": b, "y_sd": 0.1} for a, b in zip(x, y, strict=True)]
    campaign.tell(clean)
    assert campaign.check().problems == []
    assert campaign.check().replicates.ratio == pytest.approx(np.std(SHOCKS[30:36], ddof=1))
    campaign.tell(
        [clean[3], {"x": 2.2, "y": 40, "y_sd": 0.1}, {"x": 1, "y": np.nan}, {"x": 0, "y": 0}]
    )
    campaign.tell([{"x": 8.0, "y": 3 + shock / 4, "y_sd": 0.06} for shock in SHOCKS[:14]])
    found = sondage.json("check")
    assert found["duplicates"] == [[4, 37]]
    assert "38" in found["outliers"]
    assert found["missing"] == {"39": "Failed", "40": "No stated noise"}
    assert not found["replicates"]["agree"]
    assert "Runs 4, 37" in sondage("check").out


def test_replicates_of_unequal_precision_are_judged_by_their_difference():
    """For a pair, χ² is the squared difference over the sum of the variances."""
    x, y, variance = [0, 0.5, 0.5, 1], [0, 1, 1.6, 0], [0.01, 0.01, 0.8, 0.01]
    found = sd.fit(x, y, variance).check().replicates
    assert (found.ratio, found.degrees_of_freedom) == pytest.approx((0.6 / np.sqrt(0.81), 1))
    assert found.agree


def test_leave_one_out_matches_refitting():
    x, y = X[::10], 3 * np.sin(X[::10]) + 0.3 * SHOCKS[:15]
    model = sd.Model(
        kernel=lambda a, b: 9 * np.exp(-abs(a[0] - b[0]) / 2),
        mean=lambda _: 0,
        outliers="none",
        inference="mode",
    )
    refits = [
        sd.fit(np.delete(x, i), np.delete(y, i), 0.09, model).predict(x[i]) for i in range(15)
    ]
    errors = y - np.ravel([refit.mean for refit in refits])
    inside = np.abs(errors) < 1.96 * np.hypot(0.3, np.ravel([refit.sd for refit in refits]))
    found = sd.fit(x, y, 0.09, model).check().leave_one_out
    assert (found.error, found.coverage) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), inside.mean())
    )


def test_narrow_intervals_and_unmixed_chains_are_reported():
    model = sd.Model(
        kernel="squared-exponential",
        priors={"length": 20},
        outliers="none",
        inference=sd.inference.MCMC(2, 20),
    )
    problems = " ".join(sd.fit(X[::4], np.sin(3 * X[::4]), 0.01, model).check().problems)
    assert "too narrow" in problems
    assert "not mixed" in problems


PHYSICS = """
import numpy as np
import sondage as sd

@sd.kernel(reach=sd.LogNormal(2, 0.5))
def near(a, b, *, reach):
    return np.exp(-abs(a["x"] - b["x"]) / reach)

def line(x):
    return {slope} * x["x"]

def eager(x, predicted, *, nerve):
    return predicted.mean + nerve * predicted.sd
"""
TOML = """
acquisition = { name = "physics:eager", nerve = 2 }
[variables]
x = { low = 0, high = 10 }
[goal]
maximize = "y"
[model]
kernel = { name = "sum", of = ["physics:near", { name = "periodic", on = "x", period = 3 }] }
mean = "physics:line"
noise = { name = "fixed", sd = 0.1 }
bounds = { "near.reach" = [1, inf] }
"""


def test_each_folder_has_its_own_module_and_an_edit_takes_effect(tmp_path):
    def far(folder, slope):
        folder.mkdir(exist_ok=True)
        (folder / "physics.py").write_text(PHYSICS.format(slope=slope))
        (folder / "campaign.toml").write_text(TOML)
        campaign = sd.Campaign.open(folder, trust=True)
        if not len(campaign.runs):
            campaign.run(lambda run: np.sin(run["x"]), 10)
        assert "eager" in campaign.runs.why.iloc[-1]
        return campaign.predict({"x": 1000}).mean[0]

    assert far(tmp_path / "a", 1) == pytest.approx(1000, abs=30)
    assert far(tmp_path / "b", -1) == pytest.approx(-1000, abs=30)
    assert far(tmp_path / "a", 2) == pytest.approx(2000, abs=60)


@sd.mean(level=sd.Normal(0, 1))
def flat(x, *, level):
    return level


def test_a_campaign_never_resumes_without_its_functions(sondage):
    @sd.kernel(reach=sd.LogNormal(2, 0.5))
    def local(a, b, *, reach):
        return np.exp(-abs(a["x"] - b["x"]) / reach)

    def resumed(**parts):
        model = sd.Model(mean=flat, priors={"noise": sd.Uniform(0.1, 1)}, **parts)
        return sd.Campaign({"x": (0, 10)}, sd.Maximize("y"), model=model, path=".")

    resumed(kernel=local + sd.kernels.Linear()).run(lambda run: np.sin(run["x"]), 9)
    assert "<local>" in sondage("ask", status=2).err
    sondage("tell", "x=3", "y=0.1")
    with pytest.raises(sd.SondageError, match="differ"):
        resumed()
    campaign = resumed(kernel=local + sd.kernels.Linear())
    assert campaign.ask()["run"] == 11
    assert {"local.reach", "mean.level"} < campaign.belief.hyperparameters.keys()


def test_every_built_in_part_survives_the_file(tmp_path):
    k = sd.kernels
    kernel = k.VaryingSignal(k.Periodic("x", sd.LogNormal(3, 0.2)) * k.Matern(0.5, on=["x"]), 4)
    model = sd.Model(
        kernel=kernel + k.Nonstationary(size=3) + k.VaryingLength(k.TwoScale(0.1), sd=0.2),
        mean=flat,
        noise=sd.noise.Field(size=3),
        inference=sd.inference.Laplace(2, 8),
        local_scale=False,
        bounds={"noise": (None, 2)},
    )
    options = {
        "acquisition": sd.acquisitions.Probability(above=1),
        "cost": sd.Travel({"x": 2}, 3, False),
    }
    sd.Campaign(
        {"x": (0, 10)}, sd.Region("y", below=4, above=1), model=model, path=tmp_path, **options
    )
    spec = sd.Campaign.open(tmp_path).spec
    assert (spec.model, spec.goal) == (model, sd.Region("y", below=4, above=1))
    assert {"acquisition": spec.acquisition, "cost": spec.cost} == options


def test_equal_readings_give_consistent_answers():
    blind = sd.fit(X, 0 * X + 3)
    assert blind.probability([5], above=3.1) == pytest.approx(0.5 / (len(X) + 1))
    assert np.mean(blind.sample([5], 20_000) > 3.1) == pytest.approx(0.5 / len(X), rel=0.3)
    assert sd.fit(X[::5], np.full(30, 1e9), 0.01).predict([5.1]).sd < 0.1


def test_nothing_lies_beyond_what_is_possible():
    counts = sd.fit(X, 0 * X, model=sd.Model(noise="counts"))
    assert (counts.probability([5], below=-1), counts.probability([5], above=-1)) == (0, 1)
    campaign = sd.Campaign({"x": (0, 1)}, sd.Map("v"), results={"v": sd.Result(possible=(0, 1))})
    campaign.run(lambda run: float(run["x"] > 0.5), 20)
    assert campaign.region(above=1).area == campaign.region(below=0).area == 0


def test_intervals_keep_to_the_constraints():
    model = sd.Model(kernel="matern32", constraints=[lambda h: h["noise"] - 0.5])
    assert sd.fit(X[::5], np.sin(X[::5]), model=model).hyperparameters["noise"].low >= 0.5


@pytest.mark.parametrize(("level", "found"), [(50, []), (10**6, [[0, 1]])])
def test_equal_counts_are_a_duplicate_only_if_chance_would_hardly_give_them(level, found):
    x, y = [0, 0, 1, 2, 3], level + np.array([0, 0, 5, 9, 20])
    assert sd.fit(x, y, model=sd.Model(noise="counts")).check().duplicates == found
