"""What must hold before a small gain is a reason to stop."""

import numpy as np
import pytest

import sondage as sd


def covariance(a, b):
    return np.exp(-0.5 * (a[0] - b[0]) ** 2)


@pytest.mark.parametrize(("height", "least", "most"), [(0.7, 0.4, 0.5), (1.0, 0.5, 0.6)])
def test_a_response_stands_out_once_half_of_the_variance_is_foretold(height, least, most):
    x = np.linspace(0, 10, 60)
    y = height * np.sin(x) + np.random.default_rng(0).normal(0, 0.8, 60)
    joint, errors = covariance([x[:, None]], [x]) + 0.64 * np.eye(60), []
    for run, others in enumerate(~np.eye(60, dtype=bool)):
        weights = np.linalg.solve(joint[np.ix_(others, others)], joint[others, run])
        errors.append(y[run] - weights @ y[others])
    foretold = 1 - np.mean(np.square(errors)) / y.var()
    model = sd.Model(kernel=covariance, mean=lambda _: 0, outliers="none", inference="mode")
    assert least < foretold < most
    assert sd.fit(x, y, 0.64, model).surrogate.stands_out() == (foretold > 0.5)


SQUARE = {"a": (0, 1), "b": (0, 1)}


def test_what_remains_is_the_quantile_of_the_shortfall_of_whole_draws():
    x = np.array([0.05, 0.3, 0.4, 0.5, 0.95])
    campaign = sd.Campaign({"x": (0, 1)}, sd.Minimize("y"), initial_runs=0)
    campaign.tell([{"x": at, "y": np.cos(8 * at), "y_sd": 0.1} for at in x])
    grid = np.append(campaign.best().at["x"], np.linspace(0, 1, 300))
    drawn = campaign.belief.sample({"x": grid}, 5000)
    shortfall = np.quantile(drawn[:, 0] - drawn.min(axis=1), 0.9)
    assert campaign.advice().remaining == pytest.approx(shortfall, rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_stops_once_it_is_within_so_much(seed):
    def truth(run):
        return 50 - 90 * (run["a"] - 0.7) ** 2 - 60 * (run["b"] - 0.4) ** 2

    rng = np.random.default_rng(seed)
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), stop=sd.Stop(runs=60, within=1), seed=seed)
    advice = campaign.run(lambda run: truth(run) + rng.normal())
    assert (len(campaign.runs) < 60, advice.stop, advice.remaining <= 1) == (True, True, True)
    assert truth(campaign.best().at) > 48.5


@pytest.mark.parametrize("stop", [{"within": 2}, {"gain_below": 0.5}])
def test_a_floor_alone_is_no_reason_to_stop(stop):
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), stop=sd.Stop(runs=25, **stop))
    advice = campaign.run(lambda run: 0.1 * run["a"] * run["b"])
    assert "budget" in advice.reason


def test_a_small_gain_is_no_reason_to_stop_while_much_may_remain():
    rng, names = np.random.default_rng(0), "abcdef"
    stop = sd.Stop(gain_below=3)
    campaign, advised = sd.Campaign(dict.fromkeys(names, (0, 1)), sd.Maximize("y"), stop=stop), []
    for _ in range(18):
        run = campaign.ask()
        campaign.tell({**run, "y": sum(10 * np.sin(7 * run[k]) for k in names) + 4 * rng.normal()})
        advised.append(campaign.advice())
    is_small = [(each.expected_gain or np.inf) < 3 for each in advised]
    settled = [each for i, each in enumerate(advised[3:]) if all(is_small[i : i + 4])]
    with_much_left = [each for each in settled if each.remaining > 30]
    assert with_much_left
    assert not any(each.stop for each in with_much_left)


@pytest.mark.parametrize("goal", [sd.Map("y"), [sd.Maximize("y"), sd.Minimize("z")]])
def test_within_is_only_for_one_optimum(goal):
    with pytest.raises(sd.SondageError, match="within"):
        sd.Campaign(SQUARE, goal, stop=sd.Stop(within=1))


def test_a_rough_map_is_not_done_while_a_peak_could_hide():
    def truth(run):
        peak = 3000 * np.exp(-((run["a"] - 0.62) ** 2 + (run["b"] - 0.37) ** 2) / 0.001)
        return 100 + 30 * run["a"] + 8 * np.sin(40 * run["a"] * run["b"]) + peak

    campaign = sd.Campaign(SQUARE, sd.Map("y"), stop=sd.Stop(runs=90, error_below=20))
    assert "budget" in campaign.run(truth).reason


@pytest.mark.parametrize(("runs", "readings"), [(8, np.arange(8) / 100), (60, np.zeros(60))])
def test_a_region_that_no_run_has_hit_is_bounded_by_the_rule_of_three(runs, readings):
    campaign, values = sd.Campaign(SQUARE, sd.Region("y", above=9)), iter(readings)
    campaign.run(lambda _: next(values), runs)
    region = campaign.region()
    assert (region.area, region.low) == (0, 0)
    assert (1 - region.high) ** runs == pytest.approx(0.05)


def test_the_chances_of_a_flag_match_its_frequencies():
    def flag(run):
        return 1.0 * (np.hypot(run["a"] - 0.5, run["b"] - 0.6) < 0.3)

    campaign = sd.Campaign(SQUARE, sd.Region("y", above=0.5))
    campaign.run(flag, 50)
    probes = dict(zip("ab", np.random.default_rng(0).random((2, 3000)), strict=True))
    chances = campaign.region().probability(probes)
    for kept in (chances < 0.2, chances > 0.8):
        assert chances[kept].mean() == pytest.approx(flag(probes)[kept].mean(), abs=0.015)
