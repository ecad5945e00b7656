"""The budget shapes a search: it explores while there is time, and seeks a signal first."""

import numpy as np
import pytest

import sondage as sd

SQUARE = {"a": (0, 1), "b": (0, 1)}
MYOPIC = sd.acquisitions.EGU(look_ahead=False)


def hill(a, b):
    return np.exp(-((a - 0.3) ** 2 + (b - 0.3) ** 2) / 0.1)


def half_explored(seed, **options):
    """Twelve runs, all in one corner and around its hill."""
    rng = np.random.default_rng(seed)
    campaign = sd.Campaign(SQUARE, sd.Maximize("y"), seed=seed, **options)
    points = 0.6 * rng.random((12, 2))
    campaign.tell([{"a": a, "b": b, "y": hill(a, b) + 0.1 * rng.normal()} for a, b in points])
    return campaign


def test_a_large_budget_goes_further_afield_than_a_last_run():
    def reach(budget):
        runs = [half_explored(seed, stop=sd.Stop(runs=budget)).ask() for seed in range(12)]
        return np.mean([np.hypot(run["a"] - 0.3, run["b"] - 0.3) for run in runs])

    assert reach(100) > 1.3 * reach(13)


def test_the_last_run_is_chosen_for_itself_alone():
    last, myopic = half_explored(0, stop=sd.Stop(runs=13)), half_explored(0, acquisition=MYOPIC)
    ours, theirs = last.ask(), myopic.ask()
    assert (dict(ours), ours.why) == (dict(theirs), theirs.why)


def test_the_stated_gain_is_that_of_one_run_whatever_the_budget():
    def gains(**options):
        return [half_explored(seed, **options).advice().expected_gain for seed in range(9)]

    ratios = np.divide(gains(stop=sd.Stop(runs=500)), gains(acquisition=MYOPIC))
    assert np.median(ratios) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("slope", "options", "seeks"),
    [
        (0, {}, True),
        (10, {}, False),
        (0, {"stop": sd.Stop(runs=13)}, False),
        (0, {"acquisition": MYOPIC}, False),
    ],
)
def test_the_space_is_filled_while_the_readings_are_mere_noise(slope, options, seeks):
    rng, campaign = np.random.default_rng(0), sd.Campaign(SQUARE, sd.Maximize("y"), **options)
    points = rng.random((12, 2))
    campaign.tell([{"a": a, "b": b, "y": slope * a + rng.normal(), "y_sd": 1} for a, b in points])
    assert ("no more than their noise" in campaign.ask().why) == seeks


def test_look_ahead_is_true_or_false():
    with pytest.raises(sd.SondageError, match="look_ahead must be true or false"):
        sd.acquisitions.EGU(look_ahead="no")
