"""A reading that clearly breaks a limit is believed."""

import numpy as np
import pandas as pd
import pytest

import sondage as sd

SQUARE = {"a": (0, 1), "b": (0, 1)}
LIMITED = {"waste": sd.Result(at_most=2)}
CORNER = {"a": 0.97, "b": 0.95}


def with_a_breach(goal, waste=6.0, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(0.9 * rng.random((25, 2)), columns=["a", "b"])
    table = table.assign(y=table.a + table.b, z=table.b, waste=1 + 0.03 * rng.normal(size=25))
    results = LIMITED | {"y": sd.Result(), "z": sd.Result()}
    campaign = sd.Campaign(SQUARE, goal, results=results)
    campaign.tell(table.iloc[:20])
    campaign.tell(CORNER | {"y": 1.92, "z": 0.95, "waste": waste})
    campaign.tell(table.iloc[20:])
    return campaign


def gap(settings):
    return np.hypot(settings["a"] - CORNER["a"], settings["b"] - CORNER["b"])


@pytest.mark.parametrize("waste", [6.0, ">2", 1e3, 1e30])
def test_a_lone_breach_is_not_recommended_until_repeats_overrule_it(waste):
    campaign = with_a_breach(sd.Maximize("y"), waste)
    assert "counts as breaking its limit" in str(campaign.status())
    for _ in range(2):
        assert gap(campaign.best().at) > 0.04
        repeat = campaign.ask()
        assert "broke a limit" in repeat.why
        campaign.tell({**repeat, "y": 1.92, "waste": 1.0})
    assert campaign.best().mean > 1.9


def test_a_breach_that_its_repeat_bears_out_stays():
    campaign = with_a_breach(sd.Maximize("y"))
    campaign.tell({**campaign.ask(), "y": 1.92, "waste": 6.05})
    assert gap(campaign.best().at) > 0.04
    assert gap(campaign.ask()) > 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_breach_is_not_on_the_front(seed):
    front = with_a_breach([sd.Maximize("y"), sd.Minimize("z")], seed=seed).front()
    assert 21 not in front.run.tolist()
    assert front.within_limits.min() > 0.85


def test_an_answer_that_is_not_sure_of_its_limits_says_so():
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), results=LIMITED)
    rows = [(0.1, 1.9), (0.4, 2.3), (0.6, 1.95), (0.9, 2.2)]
    campaign.tell([{"a": a, "b": a, "y": a, "waste": w, "waste_sd": 0.3} for a, w in rows])
    assert campaign.best().within_limits < 0.7
    assert "No run is sure to keep to the limits" in str(campaign.status())


@pytest.mark.parametrize("reading", ["<2", 2.0])
def test_a_result_that_is_always_at_its_limit_keeps_to_it(reading):
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), results=LIMITED)
    campaign.run(lambda run: {"y": run["a"], "waste": reading}, 12)
    assert campaign.best().within_limits > 0.85


def noisy_waste(seed, **result):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(0.9 * rng.random((20, 2)), columns=["a", "b"])
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), results={"waste": sd.Result(**result)})
    campaign.tell(table.assign(y=table.a + table.b, waste=0.05 * np.exp(0.9 * rng.normal(size=20))))
    campaign.tell(CORNER | {"y": 1.92, "waste": 500})
    return campaign


def test_a_breach_is_clear_by_the_noise_on_its_own_scale():
    assert gap(noisy_waste(0, at_most=2, log=True).best().at) > 0.04


@pytest.mark.parametrize("log", [None, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_chance_of_the_limits_is_that_of_the_prediction(seed, log):
    campaign = noisy_waste(seed, at_most=2, log=log)
    campaign.tell(CORNER | {"y": 1.92, "waste": 500})
    best = campaign.best()
    assert -2 < best.others["waste"].low <= best.others["waste"].mean <= best.others["waste"].high
    chance = campaign.belief_of("waste").probability(best.at, below=2)[0]
    assert best.within_limits == pytest.approx(chance)


def test_a_loose_bound_overrules_no_breach():
    campaign = with_a_breach(sd.Maximize("y"))
    campaign.tell([CORNER | {"y": 1.92, "waste": "<10"}] * 2)
    assert gap(campaign.best().at) > 0.04


def test_pass_and_fail_at_the_limit_are_a_signal():
    table = pd.DataFrame(np.random.default_rng(0).random((24, 2)), columns=["a", "b"])
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), results=LIMITED)
    campaign.tell(table.assign(y=table.a, waste=np.where(table.a < 0.5, "<2", ">2")))
    assert 0.2 < campaign.best().at["a"] < 0.5
