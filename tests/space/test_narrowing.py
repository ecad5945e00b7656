"""A narrower range changes where runs may go, and not what the earlier ones say."""

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.space.space import Space

GOAL = sd.Maximize("y")


def ridge(a, b):
    return 100 - 80 * (a - 0.2) ** 2 - 100 * (b - a) ** 2


def measure(run):
    return ridge(run["a"], run["b"])


def earlier(in_units=lambda a: a):
    a, b = np.meshgrid(np.linspace(0, 1, 6), np.linspace(0, 1, 5))
    return pd.DataFrame({"a": in_units(a.ravel()), "b": b.ravel(), "y": ridge(a, b).ravel()})


def narrowed(variable, **options):
    campaign = sd.Campaign({"a": (0, 1), "b": (0, 1)}, GOAL, **options)
    campaign.tell(earlier())
    campaign.variables = {"a": variable, "b": (0, 1)}
    return campaign


@pytest.mark.parametrize(
    "variable",
    [
        sd.Real(0.9, 0.9),
        sd.Levels([0.9]),
        sd.Integer(1, 1),
        sd.Real(0.9, 0.901),
        sd.Real(1.05, 1.1),
    ],
)
def test_earlier_runs_keep_their_own_values(variable):
    campaign = narrowed(variable)
    best, run = campaign.best(), campaign.ask()
    assert best.mean == pytest.approx(measure(best.at), abs=2)
    assert best.at["b"] > 0.8 and best.sd < 3
    assert variable.low <= run["a"] <= variable.high
    assert run.expected.mean == pytest.approx(measure(run), abs=2)
    assert campaign.predict({"a": 0.3, "b": 0.4}).mean[0] == pytest.approx(ridge(0.3, 0.4), abs=1)


@pytest.mark.parametrize(
    ("in_units", "log"),
    [(lambda a: a, False), (lambda a: 8979 + a / 2, False), (lambda a: 10 ** (3 * a - 9), True)],
)
def test_imported_runs_do_so_for_a_variable_that_was_never_wider(in_units, log):
    def predicted(low, high):
        variables = {"a": sd.Real(in_units(low), in_units(high), log=log), "b": (0, 1)}
        campaign = sd.Campaign(variables, GOAL)
        campaign.tell(earlier(in_units))
        return campaign.predict([{"a": in_units(a), "b": 0.6} for a in (0.1, 0.9)]).mean

    assert predicted(0.9, 0.9) == pytest.approx(predicted(0, 1), rel=1e-6)


def test_a_map_and_the_report_see_the_same_model():
    campaign = narrowed(sd.Real(0.9, 0.9))
    assert campaign.document()
    grid = pd.DataFrame(campaign.predictions())
    assert grid["y_mean"].to_numpy() == pytest.approx(ridge(0.9, grid["b"]), abs=3)
    campaign.goal = sd.Region("y", above=ridge(0.9, 0.5))
    assert campaign.region().area == pytest.approx(0.5, abs=0.05)
    assert campaign.ask()["a"] == 0.9


def test_a_sliver_is_still_searched_from_end_to_end():
    campaign = narrowed(sd.Real(0.9, 0.901), initial_runs=40)
    asked = [run["a"] for run in campaign.ask(6)]
    assert len(set(asked)) == 6 and np.ptp(asked) > 0.0006


def test_an_exact_reading_at_another_value_does_not_use_up_a_setting():
    campaign = sd.Campaign({"a": sd.Real(1, 1), "b": sd.Levels([0, 1])}, GOAL)
    campaign.tell([{"a": 0.8, "b": b, "y": b, "y_sd": 0} for b in (0, 1)])
    assert len(campaign.ask(3)) == 2


def test_a_resumed_campaign_asks_what_an_unbroken_one_would(tmp_path):
    unbroken, _ = (narrowed(sd.Real(0.9, 0.9), path=tmp_path / name) for name in "ab")
    unbroken.run(measure, runs=3)
    for _ in range(3):
        sd.Campaign.open(tmp_path / "b").run(measure, runs=1)
    resumed = sd.Campaign.open(tmp_path / "b")
    assert resumed._asker.now().earlier.beliefs
    assert resumed.table(doubts=False) == unbroken.table(doubts=False)


def test_only_runs_that_are_really_elsewhere_stretch_the_range():
    campaign = sd.Campaign({"a": sd.Real(0.9, 0.9), "b": (0, 1)}, GOAL)
    campaign.tell({"run": campaign.ask()["run"], "a": 0.91, "y": 1})
    campaign.tell({"a": float(np.float32(0.9)), "b": 1.4, "y": 2})
    assert not campaign._asker.now().spec.spans
    (run,) = campaign.tell({"a": 90, "b": 0.5, "y": 3})
    assert campaign._asker.now().spec.spans == {"a": sd.Real(0.9, 90)}
    campaign.exclude(run)
    assert not campaign._asker.now().spec.spans


def test_decoding_undoes_encoding():
    variables = {"a": sd.Real(0.9, 0.901), "b": sd.Levels([10, 20], log=True), "c": sd.Real(2, 2)}
    spans = {"a": sd.Real(0, 1), "b": sd.Real(1, 1000, log=True), "c": sd.Real(0, 4)}
    space, points = Space(variables, spans=spans), np.array([[0.90037, 10, 2]])
    assert space.encode(points)[0] == pytest.approx([0.90037, 1 / 3, 0.5])
    assert (space.decode(space.encode(points)) == points).all()
