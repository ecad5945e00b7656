"""The best reading and the budget are those of the context that is shown."""

import numpy as np
import pytest

import sondage as sd

GOAL, OLD, NEW = sd.Maximize("y"), {"lot": "old"}, {"lot": "new"}


def measure(run):
    return 10 * run["a"]


def after_an_earlier_campaign(**options):
    variables = {"a": (0, 1), "lot": sd.Context(["old", "new"])}
    campaign = sd.Campaign(variables, GOAL, **options)
    campaign.tell([OLD | {"a": a, "y": 50 + 10 * a} for a in np.linspace(0, 1, 6)])
    return campaign


@pytest.mark.parametrize("context", [NEW, lambda: NEW, {"lot": "New"}])
def test_an_earlier_campaign_uses_no_budget(context):
    campaign = after_an_earlier_campaign(stop=sd.Stop(runs=4))
    assert campaign.stop_is_met(OLD) and not campaign.stop_is_met(NEW)
    assert "budget of 4" in campaign.run(measure, context=context).reason
    assert list(campaign.runs["lot"]).count("new") == 4


def test_a_loop_says_why_it_ended_in_its_own_context():
    campaign = after_an_earlier_campaign(stop=sd.Stop(runs=4))
    campaign.run(measure, runs=1, context=NEW)
    assert not campaign.advice().stop
    assert "budget of 4" in campaign.run(measure, context=OLD).reason


def test_status_is_of_one_context():
    campaign = after_an_earlier_campaign()
    campaign.tell([NEW | {"a": a, "y": 10 * a} for a in (0.2, 0.7)])
    status = campaign.status()
    assert status.lines[0] == "Runs with lot = new: 2 done. In other contexts: 6."
    assert "  Best single reading in this context: 7" in status.lines
    assert status.data["runs"] == 2
    old = campaign.status(context=OLD).data
    assert (old["counts"], old["best"]["observed"]) == ({"done": 6}, 60)


def test_a_context_with_no_result_has_no_best_reading():
    campaign = after_an_earlier_campaign()
    campaign.ask(context=NEW)
    assert campaign.best().observed is None
    assert "single reading" not in str(campaign.status()) + str(campaign.document())


def test_each_context_pays_for_its_own_runs():
    campaign = after_an_earlier_campaign(cost=lambda start, end: 2.0, stop=sd.Stop(cost=4))
    for context in (OLD, NEW):
        campaign.run(measure, context=context)
    assert (campaign.status().data["cost"], campaign.spent) == (4, 8)


@pytest.mark.parametrize("wet", [sd.Real(20, 80), sd.Integer(20, 80)])
def test_a_number_divides_no_budget(wet):
    campaign = sd.Campaign({"a": (0, 1), "wet": sd.Context(wet)}, GOAL, stop=sd.Stop(runs=5))
    weather = iter([20, 75, 40, 60, 31])
    assert campaign.run(measure, context=lambda: {"wet": next(weather)}).stop
    assert campaign.status().data["counts"] == {"done": 5}


def test_the_best_reading_is_from_about_the_same_humidity():
    campaign = sd.Campaign({"a": (0, 1), "wet": sd.Context((20, 80))}, GOAL)
    rows = [(0.5, 21, 90), (0.4, 77, 30), (0.9, 79, 20)]
    campaign.tell([{"a": a, "wet": wet, "y": y} for a, wet, y in rows])
    assert campaign.best().observed == 30
    assert campaign.best({"wet": 23}).observed == 90
    assert campaign.best({"wet": 50}).observed is None
