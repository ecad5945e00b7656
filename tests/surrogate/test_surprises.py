"""A surprise is not always a bad reading: scale, drift, steps, counts and bounds."""

import json

import numpy as np
import pandas as pd
import pytest

import sondage as sd

SQUARE = {"a": (0, 1), "b": (0, 1)}
BUDGET = sd.Stop(runs=30)


def dome(run, a=0.6, b=0.35):
    return 80 * np.exp(-((run["a"] - a) ** 2 + (run["b"] - b) ** 2) / 0.2)


def scattered(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.random((count, 2)), columns=["a", "b"]), rng.normal(size=count)


def told(table, goal=sd.Maximize("y"), **options):  # noqa: B008
    campaign = sd.Campaign(SQUARE, goal, **options)
    campaign.tell(table)
    return campaign


def looped(truth, runs, seed=0, goal=sd.Maximize("y"), **options):  # noqa: B008
    rng, campaign = np.random.default_rng(seed), sd.Campaign(SQUARE, goal, seed=seed, **options)
    campaign.run(lambda run: truth(run) + rng.normal(), runs)
    return campaign


def explained(campaign, name="y"):
    return campaign.status().data["explanations"][name]


def arrhenius(table):
    return 0.02 * np.exp(7 * table.a + table.b)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("goal", [sd.Minimize("y"), sd.Maximize("y"), sd.Map("y")])
def test_the_high_readings_of_a_steep_law_are_believed(goal, seed):
    table, errors = scattered(24, seed)
    campaign = told(table.assign(y=arrhenius(table) * np.exp(0.04 * errors)), goal)
    assert campaign.runs.outlier_probability.max() < 0.5
    assert campaign.predict(table).mean == pytest.approx(arrhenius(table), rel=0.25)
    assert explained(campaign) == {"scale": "logarithmic", "drift": None}


def test_a_limited_result_has_a_scale_of_its_own():
    table, errors = scattered(24)
    table = table.assign(y=table.a + 0.02 * errors, waste=arrhenius(table))
    campaign = told(table, results={"waste": sd.Result(at_most=2)})
    assert [explained(campaign, name)["scale"] for name in ("y", "waste")] == [
        "linear",
        "logarithmic",
    ]
    assert "waste changes by factors" in str(campaign.status())
    assert 1.5 < arrhenius(pd.Series(campaign.best().at)) < 2.02


def test_a_conversion_that_saturates_is_seen_to():
    table, errors = scattered(30)
    campaign = told(table.assign(y=100 - 90 * np.exp(-6 * table.a - table.b + 0.05 * errors)))
    assert explained(campaign)["scale"] == "saturating"
    assert campaign.predict({"a": 1, "b": 1}).mean == pytest.approx(99.92, abs=0.05)


@pytest.mark.parametrize(("log", "scale"), [(True, "logarithmic"), (False, "linear")])
def test_the_scale_can_be_said_outright(log, scale):
    table, _ = scattered(12)
    y = 5 + table.a if log else arrhenius(table)
    assert explained(told(table.assign(y=y), results={"y": sd.Result(log=log)}))["scale"] == scale


def test_on_a_logarithmic_scale_a_zero_is_below_the_least_reading():
    table, _ = scattered(20)
    y = arrhenius(table).where(table.a > 0.2, 0)
    found = told(table.assign(y=y), results={"y": sd.Result(log=True)}).predict({"a": 0, "b": 0})
    assert 0 < found.low[0] < found.high[0] < y[y > 0].min()


@pytest.mark.parametrize("seed", range(3))
def test_a_decay_is_reported_and_answers_are_for_the_present(seed, tmp_path):
    campaign = looped(lambda run: dome(run) * (1 - 0.008 * run["run"]), 36, seed)
    best, drift = campaign.best(), campaign.drift()
    assert best.mean == pytest.approx(dome(best.at) * (1 - 0.008 * 36), abs=2)
    assert drift.change == pytest.approx(-0.008 * 35 * 80, rel=0.3)
    assert drift.low < drift.change < drift.high < 0
    assert "has fallen by" in str(campaign.status())
    if not seed:
        assert "has fallen by" in campaign.report(tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_found_at_its_run_and_flags_nothing(seed):
    campaign = looped(lambda run: dome(run) - 25 * (run["run"] >= 22), 30, seed, stop=BUDGET)
    assert campaign.drift().step in (22, 23)
    assert campaign.best().mean == pytest.approx(55, abs=2)
    assert campaign.runs.outlier_probability.max() < 0.5


def test_an_optimum_that_jumps_is_followed():
    campaign = looped(lambda run: dome(run) if run["run"] < 25 else dome(run, 0.25, 0.7), 48)
    assert dome(campaign.best().at, 0.25, 0.7) > 77


def test_a_step_is_found_among_many_runs_too():
    table, errors = scattered(260)
    campaign = told(table.assign(y=dome(table) + errors - 15 * (table.index >= 200)))
    assert (campaign.drift().step, campaign.drift().change) == (201, pytest.approx(-15, abs=2))


def test_a_map_that_fades_is_given_as_it_is_now():
    campaign = looped(lambda run: dome(run) - 0.25 * run["run"], 70, goal=sd.Map("y"))
    table, _ = scattered(100)
    assert campaign.predict(table).mean == pytest.approx(dome(table) - 17.5, abs=4)


def test_drift_can_be_said_outright():
    table, errors = scattered(30)
    table = table.assign(y=dome(table) + errors - 0.7 * table.index)
    assert told(table).drift().change == pytest.approx(-20, abs=5)
    assert told(table, model=sd.Model(drift=False)).drift() is None
    assert told(table, model=sd.Model(drift=True)).drift().probability == pytest.approx(1)


@pytest.mark.parametrize("order", [[], ["y"], ["half", "y"], ["a"]])
@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_an_old_sheet_is_no_drift(order, seed):
    table, errors = scattered(40, seed)
    table = table.assign(y=dome(table) + 6 * errors, half=table.b > 0.5).sort_values(order)
    assert told(table.drop(columns="half")).drift() is None


def test_a_run_is_spent_on_a_doubt_and_says_so():
    reasons = [
        why
        for seed in range(3)
        for why in looped(lambda run: dome(run) - 0.1 * run["run"], 30, seed).runs.why
    ]
    assert any(why.startswith("It tells whether y is changing with time") for why in reasons)


@pytest.mark.parametrize("gain", [1, 0.01])
def test_error_bars_that_follow_the_reading_are_taken_for_counts(gain):
    table, _ = scattered(200)
    counts = np.random.default_rng(0).poisson(0.3 + dome(table) ** 3 / 15_000)
    campaign = told(table.assign(y=gain * counts, y_sd=gain * counts**0.5), sd.Map("y"))
    assert campaign.predict({"a": 0.6, "b": 0.35}).mean / gain == pytest.approx(34.4, rel=0.15)
    floor = table[dome(table) < 10]
    assert campaign.predict(floor).mean.mean() / gain == pytest.approx(0.3, abs=0.15)
    assert explained(campaign)["scale"] == "counts"


def test_readings_piled_at_a_possible_end_are_bounds():
    table, errors = scattered(40)
    y = np.clip(150 * table.a - 40 + errors, 0, 100)
    campaign = told(table.assign(y=y), results={"y": sd.Result(possible=(0, 100))})
    a = np.array([0.05, 0.3, 0.6, 0.9, 1.0])
    found = campaign.predict({"a": a, "b": 0 * a + 0.5})
    assert found.mean == pytest.approx([0, 5, 50, 95, 100], abs=1.2)
    assert campaign.runs.outlier_probability.max() < 0.5


def with_an_edge():
    return looped(lambda run: 50.0 * (run["a"] > run["b"]), 50, goal=sd.Map("y"))


def with_a_bend():
    table, errors = scattered(9)
    return told(table.assign(y=arrhenius(table) * np.exp(0.2 * errors)))


def with_an_open_step():
    table, errors = scattered(25)
    return told(table.assign(y=dome(table) + errors - 20 * (table.index == 24)))


@pytest.mark.parametrize("made", [with_an_edge, with_a_bend, with_an_open_step])
def test_means_intervals_chances_and_draws_agree(made):
    belief, (table, _) = made().belief, scattered(6, seed=5)
    found, drawn = belief.predict(table), belief.sample(table, 40_000)
    for i, row in enumerate(table.to_dict("records")):
        ends = {"above": found.low[i], "below": found.high[i]}
        assert belief.probability(row, **ends) == pytest.approx(0.95, abs=1e-3)
    assert np.mean((found.low < drawn) & (drawn < found.high), 0) == pytest.approx(0.95, abs=0.006)
    assert (drawn.mean(axis=0) - found.mean) / found.sd == pytest.approx(0, abs=0.04)
    assert drawn.std(axis=0) == pytest.approx(found.sd, rel=0.15)


def test_the_best_has_the_interval_of_any_other_prediction():
    campaign = looped(dome, 20)
    best, found = campaign.best(), campaign.predict(campaign.best().at)
    assert (best.low, best.high) == (found.low[0], found.high[0])


def test_a_bent_mean_stays_near_the_readings_far_from_them():
    table, errors = scattered(10)
    table = table.assign(a=0.3 * table.a, y=np.exp(8 * table.b + 0.1 * errors))
    found = told(table).predict({"a": [1, 1], "b": [0, 1]})
    assert (found.low < found.mean).all()
    assert (found.mean < np.minimum(found.high, 10 * table.y.max())).all()


@pytest.mark.parametrize("noise", [{}, {"y_sd": 0.0}])
def test_equal_readings_give_no_scale(noise):
    table, _ = scattered(12)
    campaign = told(table.assign(y=0.0, **noise))
    assert campaign.predict({"a": 0.5, "b": 0.5}).high == np.inf
    json.dumps(campaign.status().data, allow_nan=False)
    campaign.results = {"y": sd.Result(possible=(0, 100))}
    assert campaign.predict({"a": 0.5, "b": 0.5}).high == pytest.approx(100 * (1 - 0.025 * 13))


def test_a_good_start_is_kept_when_time_is_a_context():
    def truth(run):
        return 60 * np.exp(-((run["a"] - 0.7) ** 2 + (run["b"] - 0.2) ** 2) / 0.004)

    rng = np.random.default_rng(0)
    campaign = sd.Campaign(SQUARE | {"hour": sd.Context(sd.Real(0, 40))}, sd.Maximize("y"))
    campaign.tell({"a": 0.71, "b": 0.21, "hour": 0, "y": 57.0})
    hours = iter(range(1, 99))
    campaign.run(
        lambda run: truth(run) + rng.normal(), 32, context=lambda: {"hour": next(hours) / 2}
    )
    assert truth(campaign.best().at) > 50


def test_a_zero_is_far_below_readings_that_are_all_alike():
    table, _ = scattered(12)
    table = table.assign(y=[50, 60] + [0] * 10)
    campaign = told(table, results={"y": sd.Result(log=True)})
    assert campaign.belief.probability(table[2:], below=3).min() > 0.6


def test_counts_have_no_logarithm():
    with pytest.raises(sd.SondageError, match="scale of their own"):
        sd.Campaign(SQUARE, sd.Map("y"), results={"y": sd.Result(noise="counts", log=True)})


def test_rates_of_unequal_dwell_are_counts_and_a_lone_exact_zero_is_not():
    table, _ = scattered(60)
    dwell = 1 + table.index % 2
    counts = np.random.default_rng(0).poisson(dwell * dome(table) / 2)
    rates = told(table.assign(y=counts / dwell, y_sd=counts**0.5 / dwell))
    yields = told(table[:5].assign(y=[70, 74, 77, 80, 0], y_sd=[0.5] * 4 + [0]))
    assert [explained(each)["scale"] == "counts" for each in (rates, yields)] == [True, False]


def test_a_saturated_peak_is_not_known_better_than_its_flanks():
    table, errors = scattered(300)
    y = dome(table) + errors
    campaign = told(table.assign(y=[">60" if v > 60 else v for v in y]), sd.Map("y"))
    found = campaign.predict({"a": 0.6, "b": 0.35})
    assert found.low[0] < 80 < found.high[0]
    assert found.noise_sd[0] > 0.5


def test_runs_that_crowd_one_setting_do_not_make_the_rest_absurd():
    table, _ = scattered(5)
    crowd = pd.DataFrame({"a": 0.6 + np.linspace(0, 1e-3, 15), "b": 0.3})
    table = pd.concat([table, crowd])
    campaign = told(table.assign(y=100 * table.a + 20 * table.b))
    assert campaign.runs.outlier_probability.max() < 0.1
