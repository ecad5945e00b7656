"""Maps, regions, costs and deadlines."""

import copy
import itertools
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.decide.costs import short_path
from sondage.inference import training
from sondage.store import log
from sondage.surrogate import models

SQUARE = {"x": (0, 10), "y": (0, 10)}
PROBES = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (4000, 2)), columns=["x", "y"])


def half_rough(at):
    return np.sin(at["x"] / 2) + np.sin(4 * at["x"]) * np.cos(3 * at["y"]) / (
        1 + np.exp(4 * (at["x"] - 3))
    )


def hills(at):
    """Two islands above 0.5, of areas π ln 2 times 4 and 0.5."""
    first, second = ((at["x"] - a) ** 2 + (at["y"] - b) ** 2 for a, b in ((3, 3), (8, 7.5)))
    return np.exp(-first / 4) + np.exp(-second / 0.5)


def error(belief, truth, probes=PROBES):
    return np.sqrt(np.mean((belief.predict(probes).mean - truth(probes)) ** 2))


def travelled(campaign):
    return campaign.runs[["x", "y"]].diff().abs().max(axis=1).sum()


@pytest.mark.slow
def test_a_map_spends_its_runs_on_the_rough_part_and_beats_a_raster():
    campaign, raster = (sd.Campaign(SQUARE, sd.Map("v")) for _ in range(2))
    advice = campaign.run(half_rough, 196)
    grid = pd.DataFrame(
        itertools.product((np.arange(14) + 0.5) / 1.4, repeat=2), columns=["x", "y"]
    )
    raster.tell(grid.assign(v=half_rough(grid)))
    found, truth = campaign.predict(PROBES), half_rough(PROBES)
    assert (campaign.runs.x < 4).mean() > 0.6
    assert error(campaign, half_rough) < 0.7 * error(raster, half_rough)
    assert 0.88 < np.mean((found.low <= truth) & (truth <= found.high)) < 0.995
    assert 0.4 < advice.error / error(campaign, half_rough) < 2.5
    assert found.sd[PROBES.x < 2].mean() > 2 * found.sd[PROBES.x > 7].mean()


def test_noisy_places_get_more_runs():
    campaign, rng = sd.Campaign(SQUARE, sd.Map("v")), np.random.default_rng(0)

    def measure(run):
        noise = 0.2 if run["x"] > 5 else 0.02
        return {"v": rng.normal(np.sin(run["x"] / 2) * np.cos(run["y"] / 2), noise), "v_sd": noise}

    campaign.run(measure, 150)
    assert (campaign.runs.x > 5).mean() > 0.65


def test_a_zinger_is_measured_again_and_set_aside():
    campaign = sd.Campaign(SQUARE, sd.Map("v"))
    campaign.run(lambda run: hills(run) + 900 * (run["run"] == 60), 120)
    runs = campaign.runs
    assert "second look at run 60" in runs.why[60]
    assert runs.run[runs.outlier_probability > 0.5].tolist() == [60]
    assert error(campaign, hills) < 0.05


@pytest.mark.parametrize("replayed", [False, True])
@pytest.mark.slow
def test_a_sharp_peak_is_believed(replayed, sondage):
    def peak(at):
        return 10 + 0.1 * at["x"] + 1e4 * np.exp(-((at["x"] - 6) ** 2 + (at["y"] - 4) ** 2) / 0.2)

    if replayed:
        x = np.linspace(0, 10, 61)
        np.savez("map.npz", x=x, y=x[:40], v=peak({"x": x, "y": x[:40, None]}))
        assert (
            sondage.json("run", "--replay", "map.npz", "--map", "v", "-n", 200)["true_error"] < 60
        )
    else:
        campaign = sd.Campaign(SQUARE, sd.Map("v"))
        campaign.run(peak, 200)
        assert campaign.predict({"x": 6, "y": 4}).mean == pytest.approx(1e4, rel=0.1)


def test_the_top_of_a_peak_is_no_outlier_where_it_cannot_be_read_again():
    table = PROBES[:300].assign(v=0.01 * PROBES.x[:300])
    steps = np.arange(-6, 7)
    line = pd.DataFrame(
        {"x": 5 + 0.1 * steps, "y": 5.0, "v": np.exp(-np.abs(steps) / 4) * (1 + 1.5 * (steps == 0))}
    )
    campaign = sd.Campaign(SQUARE, sd.Map("v"))
    campaign.tell(pd.concat([table, line]))
    assert campaign.runs.outlier_probability[306] < 0.5


def test_the_survey_after_updates_is_the_posterior():
    campaign = sd.Campaign(SQUARE, sd.Map("v"))
    campaign.run(half_rough, 95)
    while campaign.belief.surrogate.belief.trained_on > len(campaign.runs) - 3:
        campaign.run(half_rough, 1)
    belief, survey = campaign.belief.surrogate.belief, campaign._asker.now().known.survey
    at = belief.members.at(survey.codes)
    exact = belief.members.covariance(at, at)[0]
    assert survey.mean == pytest.approx(at.mean[0], abs=1e-6)
    assert np.abs(survey.covariance - exact).max() < 1e-5 * exact.max()
    explained, variance = survey.explained_by(belief.members, survey.codes[:5], survey.areas)
    assert explained == pytest.approx(exact[:5] ** 2 @ survey.areas, rel=1e-4)
    assert variance == pytest.approx(exact.diagonal()[:5])
    assert survey.areas @ (survey.codes[:, 0] < 0.4) == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("goal", [sd.Map("v"), sd.Region("v", above=0.5)], ids=["map", "region"])
def test_the_expected_error_is_that_against_draws_from_the_belief(goal):
    campaign, rng = sd.Campaign(SQUARE, goal), np.random.default_rng(0)
    campaign.tell(PROBES[:150].assign(v=3 * half_rough(PROBES[:150])))
    reported = campaign.run(lambda run: 3 * half_rough(run), 1).error
    found = campaign.predict(PROBES)
    truths = rng.normal(found.mean, found.sd, (200, len(PROBES)))
    if isinstance(goal, sd.Region):
        expected = np.mean((truths > 0.5) != (found.mean > 0.5))
    else:
        expected = np.sqrt(np.mean((truths - found.mean) ** 2))
    assert reported == pytest.approx(expected, rel=0.06)


def test_most_steps_do_not_factorise(monkeypatch):
    trainings, find = [], training.find_mode
    monkeypatch.setattr(
        training, "find_mode", lambda at, *a, **k: trainings.append(len(at.y)) or find(at, *a, **k)
    )
    sd.Campaign(SQUARE, sd.Map("v")).run(half_rough, 200)
    assert 3 <= sum(runs > 100 for runs in trainings) <= 12


@pytest.mark.slow
def test_a_resumed_map_asks_what_an_unbroken_one_would(tmp_path):
    def asked(path, pauses):
        campaign = sd.Campaign(SQUARE, sd.Map("v"), cost=sd.Travel({"x": 1, "y": 1}), path=path)
        for runs in pauses:
            campaign.run(half_rough, runs)
            campaign = sd.Campaign.open(path)
        return campaign.runs.x.tolist()

    assert asked(tmp_path / "a", [60]) == asked(tmp_path / "b", [20, 21, 2, 10, 7])


@pytest.mark.slow
def test_a_region_finds_both_islands():
    campaign = sd.Campaign(SQUARE, sd.Region("v", above=0.5))
    campaign.run(hills, 130)
    region = campaign.region()
    assert region.low < np.pi * np.log(2) * 4.5 / 100 < region.high < region.low + 3 / 130 + 0.01
    assert np.mean((region.probability(PROBES) > 0.5) != (hills(PROBES) > 0.5)) < 0.003
    assert region.probability({"x": 8, "y": 7.5}) > 0.99
    assert (np.abs(campaign.runs.v - 0.5) < 0.1).sum() > 30
    assert campaign.region(below=0.5).area == pytest.approx(1 - region.area)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_the_area_of_a_sharp_patch(seed):
    campaign, rng = (
        sd.Campaign(SQUARE, sd.Region("v", above=0.5), seed=seed),
        np.random.default_rng(0),
    )
    campaign.run(lambda run: rng.normal(np.hypot(run["x"] - 6, run["y"] - 4) < 1.2, 0.03), 100)
    region = campaign.region()
    assert region.low < np.pi * 0.0144 < region.high
    assert region.area == pytest.approx(np.pi * 0.0144, rel=0.15)


def test_a_band_is_traced_from_the_command_line(sondage):
    Path("campaign.toml").write_text(
        '[variables]\nx = { low = 0, high = 1 }\n[goal]\nregion = "v"\nabove = 0.04\nbelow = 0.49\n'
    )
    sd.Campaign.open(".").run(lambda run: run["x"] ** 2, 30)
    assert sondage.json("status")["region"]["area"] == pytest.approx(0.5, abs=0.01)
    sondage("predict", "map.csv")
    table = pd.read_csv("map.csv")
    assert table.x[table.v_probability > 0.5].agg(["min", "max"]).tolist() == pytest.approx(
        [0.2, 0.7], abs=0.01
    )


@pytest.mark.slow
def test_a_map_stops_at_its_error_or_its_cost():
    campaign = sd.Campaign(SQUARE, sd.Map("v"), stop=sd.Stop(runs=400, error_below=0.12))
    assert "stayed below" in campaign.run(half_rough).reason
    assert error(campaign, half_rough) < 0.15
    campaign = sd.Campaign(
        SQUARE, sd.Map("v"), cost=sd.Travel({"x": 2, "y": 2}, 3), stop=sd.Stop(cost=150)
    )
    assert "budget of 150" in campaign.run(half_rough).reason
    assert campaign.spent == pytest.approx(travelled(campaign) / 2 + 3 * len(campaign.runs))
    assert 150 <= campaign.spent < 158


@pytest.mark.parametrize(
    "cost",
    [
        sd.Travel({"x": 0.2, "y": 0.2}),
        lambda a, b: 1 + 5 * max(abs(a[k] - b[k]) for k in "xy"),
        "learn",
    ],
)
@pytest.mark.slow
def test_a_cost_shortens_the_path(cost, monkeypatch):
    clock, last = [0.0], {"x": 0, "y": 0}
    monkeypatch.setattr(log.time, "time", lambda: clock[0])

    def slowly(run):
        clock[0] += 1 + 5 * max(abs(run[k] - last[k]) for k in "xy") + 30_000 * (run["run"] == 30)
        last.update(run)
        return half_rough(run)

    free, thrifty = sd.Campaign(SQUARE, sd.Map("v")), sd.Campaign(SQUARE, sd.Map("v"), cost=cost)
    for campaign in (free, thrifty):
        campaign.run(slowly, 100)
    assert travelled(thrifty) < 0.4 * travelled(free)
    price = thrifty._asker.now().spending.price
    assert price(np.zeros((1, 2)), np.array([[0, 0], [2, 3]])) == pytest.approx([1, 16], rel=0.1)


def test_a_cost_steers_a_search_for_an_optimum_too():
    def changes(cost):
        campaign = sd.Campaign(SQUARE | {"s": ["a", "b", "c"]}, sd.Maximize("v"), cost=cost)
        campaign.run(hills, 30)
        return (campaign.runs.s != campaign.runs.s.shift()).sum()

    assert changes(sd.Travel({"s": 0.01})) < 0.6 * changes(None)


@pytest.mark.parametrize("seed", range(5))
def test_short_paths_are_nearly_the_shortest(seed):
    places = np.random.default_rng(seed).random((8, 2))

    def price(a, b):
        return 0.1 + np.linalg.norm(a - b, axis=1) + np.maximum(b - a, 0)[:, 0]

    def length(order):
        path = places[[0, *(np.array(order) + 1)]]
        return price(path[:-1], path[1:]).sum()

    order = short_path(places[0], places[1:], price)
    assert sorted(order) == list(range(7))
    assert length(order) < 1.12 * min(map(length, itertools.permutations(range(7))))


def test_a_batch_is_spread_out_and_in_order():
    campaign = sd.Campaign(SQUARE, sd.Map("v"), cost=sd.Travel({"x": 50, "y": 50}))
    campaign.run(half_rough, 40)
    batch = pd.DataFrame(map(dict, campaign.ask(30)))[["x", "y"]]
    assert not batch.duplicated().any()
    assert (
        batch.diff().abs().max(axis=1).sum()
        < 0.5 * batch.sample(frac=1, random_state=0).diff().abs().max(axis=1).sum()
    )


def test_a_deadline_answers_while_training_is_stuck(monkeypatch):
    campaign = sd.Campaign(SQUARE, sd.Map("v"), deadline=0.05)
    for _ in range(50):
        run = campaign.ask(deadline=30)
        campaign.tell({**run, "v": half_rough(run)})
    before, gate, advance = (
        campaign._asker.known.beliefs["v"].trained_on,
        threading.Event(),
        models.advance,
    )
    monkeypatch.setattr(models, "advance", lambda *a: gate.wait(20) and advance(*a))
    try:
        for _ in range(30):
            run = campaign.ask()
            campaign.tell({**run, "v": half_rough(run)})
        assert "variance" in run.why
        held = campaign._asker.known.beliefs["v"]
        assert (held.trained_on, len(held.members.x)) == (before, 79)
        assert len(copy.deepcopy(campaign).pending) == 0
    finally:
        gate.set()
    for _ in range(100):
        time.sleep(0.02)
        campaign.ask(deadline=30)
        if campaign._asker.known.beliefs["v"].trained_on == 80:
            return
    pytest.fail("The background training was never taken up.")


def test_a_deadline_with_no_belief_yet_fills_a_gap():
    campaign = sd.Campaign(SQUARE, sd.Map("v"), deadline=1e-6)
    campaign.tell(PROBES[:500].assign(v=half_rough(PROBES[:500])))
    assert "still being fitted" in campaign.ask().why


@pytest.mark.slow
def test_the_wafer_demo(sondage):
    found = sondage.json("demo", "wafer", "kept")
    runs = sd.Campaign.open("kept").runs
    assert np.hypot(runs.x, runs.y).max() <= 50
    assert found["true_error"] < 65
    assert found["cost"] < 1500


def test_a_replay_takes_the_variance_column(sondage):
    table = PROBES[:300].assign(value=hills(PROBES[:300]), variance=1e-4)
    table.to_csv("map.csv", index=False)
    sd.Campaign(SQUARE, sd.Map("value"), path=".")
    assert sondage.json("run", "--replay", "map.csv", "-n", 120)["true_error"] < 0.03
    runs = sd.Campaign.open(".").runs
    assert (runs.value_var == 1e-4).all()
    assert not runs.duplicated(["x", "y"]).any()


@pytest.mark.parametrize("goal", [sd.Map("v"), sd.Region("v", below=2)])
@pytest.mark.parametrize("readings", [[], [0], [0] * 30, [0] * 29 + [1], [1e12, -1e12]])
def test_awkward_beginnings(goal, readings):
    campaign = sd.Campaign(SQUARE | {"s": ["a", "b"], "k": sd.Integer(3, 3)}, goal, initial_runs=0)
    campaign.tell(PROBES[: len(readings)].assign(v=readings, s="a", k=3))
    assert len({tuple(run.values())[1:] for run in campaign.ask(3)}) == 3
    assert not campaign.advice().stop


def test_a_small_exact_grid_is_mapped_once():
    campaign = sd.Campaign({"x": sd.Integer(0, 5), "y": sd.Integer(0, 4)}, sd.Map("v"))
    assert "Nothing is left" in campaign.run(lambda run: {"v": hills(run), "v_sd": 0}, 50).reason
    assert len(campaign.runs) == 30
    with pytest.raises(sd.SondageError, match="no best settings"):
        campaign.best()


@pytest.mark.parametrize("wild", [1, 30])
def test_second_looks_do_not_take_over(wild):
    """Some places give another absurd reading each time."""
    rng = np.random.default_rng(0)
    x = rng.random((300, 2)).round(3)

    def measure(run):
        is_wild = (x[:wild] == [run["a"], run["b"]]).all(axis=1).any()
        return (
            run["a"] + rng.normal(0, 0.01) + is_wild * rng.choice([-1, 1]) * 2 ** rng.uniform(4, 14)
        )

    campaign = sd.Campaign({"a": (0, 1), "b": (0, 1)}, sd.Map("y"))
    campaign.tell([{"a": a, "b": b, "y": measure({"a": a, "b": b})} for a, b in x])
    campaign.run(measure, 16)
    assert 1 <= campaign.runs["why"].str.contains("second look").sum() <= (2 if wild == 1 else 6)
