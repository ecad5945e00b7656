"""Awkward but ordinary inputs: each is a kind of fault that users of such tools have met."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import sondage as sd

GOAL = sd.Maximize("y")
SQUARE = {"a": (0, 1), "b": (0, 1)}


def hill(a, b):
    return 10 * np.exp(-((a - 0.3) ** 2 + (b - 0.7) ** 2) / 0.3)


def noisy_hill(run):
    return hill(run["a"], run["b"]) + 0.1 * np.random.default_rng(run["run"]).normal()


def survey(count=14, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((count, 2)), columns=["a", "b"])
    return frame.assign(y=hill(frame.a, frame.b) + 0.1 * rng.normal(size=count))


def told(frame, variables=SQUARE, goal=GOAL, **options):
    campaign = sd.Campaign(variables, goal, **options)
    campaign.tell(frame)
    return campaign


def ab(settings):
    return np.array([settings["a"], settings["b"]])


@pytest.mark.parametrize("scatter", [0, 0.05])
def test_one_setting_told_thirty_times_with_no_variance(scatter):
    repeats = pd.DataFrame({"a": 0.5, "b": 0.5, "y": 7.5 + scatter * np.sin(np.arange(30))})
    campaign = told(pd.concat([repeats, survey(6)]).assign(y_var=0.0))
    assert campaign.predict({"a": 0.5, "b": 0.5}).mean[0] == pytest.approx(7.5, abs=0.02)
    assert campaign.predict(survey(6)).mean == pytest.approx(survey(6).y, abs=0.02)
    assert campaign.ask().expected.sd < 5


def test_differing_repeats_are_both_kept_as_evidence_of_noise():
    def after(gap):
        base = survey(6)
        return told(pd.concat([base.assign(y=base.y + gap), base.assign(y=base.y - gap)]))

    assert len(after(0.5).runs) == 12
    assert after(0.5).predict(survey(6)).sd.min() > 5 * after(0.01).predict(survey(6)).sd.max()


@pytest.mark.parametrize("initial_runs", [None, 0])
@pytest.mark.parametrize("count", [0, 1, 7])
def test_no_signal_yet(count, initial_runs):
    data = survey(count).assign(y=0.0)
    campaign = told(data, stop=sd.Stop(gain_below=1), initial_runs=initial_runs)
    advice, run = campaign.advice(), campaign.ask()
    assert not advice.stop
    assert "no signal yet" in advice.reason
    assert "no signal yet" in run.why
    assert (np.linalg.norm(data[["a", "b"]] - ab(run), axis=1) > 0.15).all()


@pytest.mark.parametrize(("offset", "factor"), [(0, 1e-12), (0, 1e12), (1e9, 1e-3), (6e6, 100)])
def test_the_units_of_the_result_do_not_matter(offset, factor):
    data = survey().round({"y": 2})
    y = offset + factor * data.y
    plain, scaled = told(data), told(data.assign(y=y.astype("float32") if offset == 6e6 else y))
    assert ab(scaled.best().at) == pytest.approx(ab(plain.best().at), abs=0.01)
    assert (scaled.best().low - offset) / factor == pytest.approx(plain.best().low, abs=0.03)
    gain = scaled.advice().expected_gain / factor
    assert gain == pytest.approx(plain.advice().expected_gain, rel=0.1)
    assert ab(scaled.ask()) == pytest.approx(ab(plain.ask()), abs=0.01)


@pytest.mark.parametrize("ranges", [[(8979.0, 8979.5), (0, 1)], [(1e-9, 1e-6), (0, 1e5)]])
def test_the_units_of_the_variables_do_not_matter(ranges):
    low, width = np.array(ranges)[:, 0], np.ptp(ranges, axis=1)
    data = survey()
    data[["a", "b"]] = low + width * data[["a", "b"]]
    plain, scaled = told(survey()), told(data, dict(zip("ab", ranges, strict=True)))
    assert (ab(scaled.best().at) - low) / width == pytest.approx(ab(plain.best().at), abs=0.005)
    assert (ab(scaled.ask()) - low) / width == pytest.approx(ab(plain.ask()), abs=0.005)


def test_minimising_the_negative_is_maximising():
    up, down = sd.Campaign(SQUARE, GOAL), sd.Campaign(SQUARE, sd.Minimize("y"))
    up.run(noisy_hill, runs=14)
    down.run(lambda run: -noisy_hill(run), runs=14)
    assert up.runs[["a", "b"]].equals(down.runs[["a", "b"]])
    high, low = up.best(), down.best()
    assert (high.mean, high.low, high.observed) == (-low.mean, -low.high, -low.observed)


@pytest.mark.parametrize("size", [1e3, 1e37])
@pytest.mark.parametrize("seed", range(5))
def test_a_wild_reading_is_flagged_and_does_not_become_the_best(seed, size):
    data = survey(seed=seed)
    worst = data.y.idxmin()
    data.loc[worst, "y"] = size * np.ptp(data.y)
    campaign = told(data, seed=seed)
    best = campaign.best()
    assert campaign.runs.outlier_probability[worst] > 0.99
    assert hill(**best.at) > 9
    assert best.high < 13
    assert best.observed == data.y.max()


@pytest.mark.parametrize("height", [25, 5000])
@pytest.mark.parametrize("real", [True, False])
def test_a_narrow_peak_is_repeated_and_then_believed(height, real):
    spot = {"a": 0.8, "b": 0.25}
    campaign = told(survey(30))
    campaign.tell(spot | {"y": height})
    assert campaign.runs.outlier_probability.iloc[-1] > 0.9
    assert not campaign.advice().stop
    repeat = campaign.ask()
    assert dict(repeat) == spot | {"run": 32}
    assert "repeat of run 31" in repeat.why
    campaign.tell({**repeat, "y": (height if real else hill(**spot)) + 0.1})
    assert (campaign.runs.outlier_probability[30] < 0.1) == real
    assert ab(campaign.best().at) == pytest.approx(ab(spot) if real else [0.3, 0.7], abs=0.06)
    if real:
        assert campaign.predict(spot).mean[0] == pytest.approx(height, abs=0.2)
        campaign.tell({**campaign.ask(), "y": height - 0.1})
    runs = campaign.ask(4)
    assert not any("too good" in run.why for run in runs)
    assert any(0 < np.linalg.norm(ab(run) - ab(spot)) < 0.15 for run in runs) == real


def test_two_gross_errors_that_agree_are_overruled_by_further_repeats():
    spot = {"a": 0.8, "b": 0.25}
    campaign = told(survey(30))
    campaign.tell([spot | {"y": 25}, spot | {"y": 26}])
    assert ab(campaign.best().at) == pytest.approx(ab(spot), abs=0.02)
    campaign.run(noisy_hill, runs=3)
    assert campaign.runs.outlier_probability[30:32].min() > 0.5
    assert hill(**campaign.best().at) > 9.5


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"y": np.inf}, "finite"),
        ({"y": "8o"}, "must be a number"),
        ({"a": np.inf}, "finite"),
        ({"a": 11}, "typo"),
        ({"y_var": -1}, "negative"),
        ({"y_sd": 1, "y_var": 1}, "not both"),
        ({"solvnet": "THF"}, 'Did you mean "solvent"'),
        ({"solvent": "TFH"}, 'Did you mean "THF"'),
        ({"run": 99}, "no run 99"),
        ({"run": 1.5}, "whole number"),
    ],
)
def test_a_bad_tell_leaves_the_campaign_as_it_was(mistake, words, stored, tmp_path):
    variables = {"a": (0, 1), "solvent": ["THF", "MeCN"]}
    campaign = sd.Campaign(variables, GOAL, path=tmp_path if stored else None)
    twin = sd.Campaign(variables, GOAL)
    (first, second), _ = campaign.ask(2), twin.ask(2)
    with pytest.raises(sd.SondageError, match=words):
        campaign.tell([{**first, "y": 1}, {**second, "y": 2, **mistake}])
    assert campaign.runs.equals(twin.runs)
    assert campaign.ask() == twin.ask()


GRID = {"n": sd.Integer(1, 4), "solvent": ["A", "B", "C"]}


@pytest.mark.parametrize("seed", range(6))
def test_exact_readings_exhaust_a_small_grid(seed):
    campaign, rng = sd.Campaign(GRID, GOAL, seed=seed), np.random.default_rng(seed)
    for _ in range(12):
        campaign.tell({**campaign.ask(), "y": rng.exponential(), "y_sd": 0})
    assert not campaign.runs.duplicated(["n", "solvent"]).any()
    for _ in range(3):
        with pytest.raises(sd.Exhausted):
            campaign.ask()
    assert campaign.advice().stop


def test_noisy_readings_on_a_small_grid_are_repeated_on_purpose():
    campaign, rng = sd.Campaign(GRID, GOAL), np.random.default_rng(0)
    campaign.run(lambda run: run["n"] + rng.normal(), runs=15)
    runs = campaign.runs
    assert runs.why.str.contains("repeat").equals(runs.duplicated(["n", "solvent"]))


@pytest.mark.parametrize("noise", [{}, {"y_sd": 0}])
def test_a_flat_acquisition_advises_stopping(noise):
    campaign = sd.Campaign({"a": (2, 5), "b": (2, 5)}, GOAL)
    advice = campaign.run(lambda run: {"y": run["a"] + run["b"], **noise}, runs=60)
    assert len(campaign.runs) == 60
    assert advice.stop
    assert campaign.best().at == {"a": 5, "b": 5}


@pytest.mark.parametrize(("step", "top"), [(0.25, 1.25), (0.1, 1.4), (0.001, 1.4), (None, 1.4)])
def test_an_optimum_on_a_rule_is_feasible_after_rounding(step, top):
    variables = dict.fromkeys("ab", sd.Real(0, 1, step=step))
    campaign = sd.Campaign(variables, GOAL, rules=["a + b <= 1.4"])
    campaign.run(lambda run: run["a"] * run["b"], runs=20)
    runs = campaign.runs
    assert (runs.a + runs.b).max() <= 1.4 + 1e-12
    assert max(len(repr(value)) for value in [*runs.a, *runs.b]) <= len(repr(step or 0.0001))
    assert sum(campaign.best().at.values()) == pytest.approx(top, abs=0.002)


@pytest.mark.parametrize(
    ("size", "test", "total"), [(2, "<=", 0.0447), (9, "<=", 0.8), (9, "==", 1)]
)
def test_a_tiny_feasible_region_is_covered_from_the_first_ask(size, test, total):
    names = [f"f{i}" for i in range(size)]
    rules = [f"{' + '.join(names)} {test} {total}"]
    campaign = sd.Campaign(dict.fromkeys(names, (0, 1)), GOAL, rules=rules)
    campaign.run(lambda run: run["f0"] * run["f1"], runs=18)
    points = campaign.runs[names].to_numpy()
    assert points.min() >= 0
    assert points.sum(axis=1).max() <= total + 1e-11
    assert test == "<=" or points.sum(axis=1).min() >= 1 - 1e-11
    assert pdist(points[:6]).min() > 0.15 * total


@pytest.mark.parametrize("variable", [sd.Real(0, 1), sd.Real(0, 1, step=0.5)])
def test_rules_that_nothing_satisfies_are_named(variable, tmp_path):
    variables = dict.fromkeys("ab", variable)
    with pytest.raises(sd.SondageError, match=r'satisfies "a \+ b >= 3"\.'):
        sd.Campaign(variables, GOAL, rules=["a <= 0.9", "a + b >= 3"], path=tmp_path / "new")
    with pytest.raises(sd.SondageError, match=r'"a < 0.3" and "a > 0.6" together'):
        sd.Campaign(variables, GOAL, rules=["a < 0.3", "a > 0.6"])
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("candidates", [None, survey(200), survey(6000)])
def test_rules_bind_lists_batches_and_the_design_but_not_told_data(candidates):
    campaign = sd.Campaign(SQUARE, GOAL, rules=["b <= a"], candidates=candidates)
    campaign.tell({"a": 0.3, "b": 0.7, "y": 10})
    for _ in range(4):
        campaign.tell([{**run, "y": noisy_hill(run)} for run in campaign.ask(5)])
    chosen = [*campaign.runs[1:].to_dict("records"), campaign.best().at]
    assert all(row["b"] <= row["a"] for row in chosen)
    if candidates is not None:
        assert {(r["a"], r["b"]) for r in chosen} <= set(
            zip(candidates.a, candidates.b, strict=True)
        )


def test_a_huge_grid_is_never_enumerated():
    variables = {f"f{i}": sd.Levels(range(15)) for i in range(11)}
    campaign = sd.Campaign(variables, GOAL)
    campaign.run(lambda run: run["f0"] - run["f1"], runs=25)
    assert campaign.runs[list(variables)].isin(range(15)).all(axis=None)
    assert campaign.best().at["f0"] - campaign.best().at["f1"] >= 13


def test_a_log_range_with_its_optimum_at_the_top():
    campaign = sd.Campaign({"c": sd.Real(3e-5, 0.7, log=True)}, GOAL)
    campaign.run(lambda run: np.log(run["c"]), runs=15)
    assert campaign.runs.c.between(3e-5, 0.7).all()
    assert (campaign.runs.c[:5] < 1e-3).sum() >= 2
    assert campaign.best().at == {"c": 0.7}


def test_a_fixed_variable_and_a_choice_with_one_level_tried():
    variables = SQUARE | {"fixed": (3, 3), "solvent": ["A", "B"], "only": ["x"]}
    data = survey(20).assign(fixed=3, solvent="A", only="x")
    campaign = told(data, variables)
    runs = campaign.ask(3)
    assert {run["fixed"] for run in runs} == {3}
    assert "B" in {run["solvent"] for run in runs}
    assert campaign.predict(data.assign(solvent="B")).sd.min() > campaign.predict(data).sd.max()


def test_twenty_variables_and_five_readings():
    names, rng = [f"x{i}" for i in range(20)], np.random.default_rng(0)
    data = pd.DataFrame(rng.random((5, 21)), columns=[*names, "y"])
    campaign = told(data, dict.fromkeys(names, (0, 1)), initial_runs=0)
    start, run = time.process_time(), campaign.ask()
    assert time.process_time() - start < 5
    assert all(0 <= run[name] <= 1 for name in names)
    assert "expected gain" in run.why


@pytest.mark.parametrize("count", [0, 14])
def test_asks_before_any_tell_are_separate_points(count):
    campaign = told(survey(count))
    assert pdist([ab(campaign.ask()) for _ in range(4)]).min() > 0.03


def test_an_interrupted_batch_keeps_its_results_and_its_open_runs(tmp_path):
    batch = sd.Campaign(SQUARE, GOAL, path=tmp_path).ask(5)
    for run in batch[:2]:
        sd.Campaign.open(tmp_path).tell({**run, "y": noisy_hill(run)})
    campaign = sd.Campaign.open(tmp_path)
    assert campaign.runs.status.tolist() == ["done"] * 2 + ["open"] * 3
    assert campaign.pending == batch[2:]


@pytest.mark.parametrize("rules", [[], ["a + b <= 0.3"]])
@pytest.mark.parametrize("pause", [5, 13])
def test_a_resumed_campaign_asks_what_an_unbroken_one_would_whoever_looked(pause, rules, tmp_path):
    unbroken = sd.Campaign(SQUARE, GOAL, rules=rules, seed=3)
    unbroken.run(noisy_hill, runs=20)
    sd.Campaign(SQUARE, GOAL, rules=rules, seed=3, path=tmp_path).run(noisy_hill, runs=pause)
    resumed = sd.Campaign.open(tmp_path)
    resumed.run(noisy_hill, 20 - pause, progress=lambda *_: (resumed.best(), resumed.advice()))
    assert resumed.runs[["a", "b", "y"]].equals(unbroken.runs[["a", "b", "y"]])


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"acquisition": {"name": "expected-improvement", "decisions": "space"}},
        lambda: {"acquisition": "ucb"},
        lambda: {"acquisition": sd.acquisitions.EGU("everywhere")},
        lambda: {"model": sd.Model(kernel={"name": "two-scale", "period": 2})},
        lambda: {"model": sd.Model(kernel={"name": "squared-exponential", "nu": 1.5})},
        lambda: {"model": sd.Model(outliers={"name": "spike-and-tail", "degrees": 4})},
        lambda: {"model": sd.Model(noise=sd.noise.StudentT())},
        lambda: {"model": sd.Model(kernel=sd.kernels.Matern(2))},
        lambda: {"results": {"yield": sd.Result()}},
        lambda: {"stop": 40},
        lambda: {"rules": "a <= 1"},
    ],
)
def test_an_option_that_does_not_apply_is_an_error(options):
    with pytest.raises(sd.SondageError):
        sd.Campaign(SQUARE, GOAL, **options())
