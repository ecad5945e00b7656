"""A goal that is not built in does what it says, or is refused."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

import sondage as sd
from sondage.decide.conclusions import Statement
from sondage.decide.strategies import GOALS
from sondage.decide.strategies.mapping import Mapper

LINE = {"x": (0.0, 1.0)}


class Averaging(Mapper):
    def conclude(self, state):
        mean = state.model.predict(np.linspace(0, 1, 101)[:, None]).mean.mean()
        return Statement(f"It averages {mean:.1f}.", {"runs": np.int64(7), "mean": mean})


@pytest.fixture
def kinds():
    class Average(sd.Map, key="average"):
        def strategy(self):
            return Averaging(self)

    @dataclass(frozen=True)
    class Weighted(sd.Maximize, key="weighted"):
        weight: float = 1.0

    yield Average, Weighted
    del GOALS["average"], GOALS["weighted"]


def test_a_statement_reaches_the_status_and_the_report(kinds, tmp_path):
    sd.Campaign(LINE, kinds[0]("y"), path=tmp_path).run(lambda run: 4 * run["x"], 10)
    campaign = sd.Campaign.open(tmp_path)
    data = json.loads(json.dumps(campaign.status().data))
    assert data["runs"] == 10
    assert data["conclusion"] == {"runs": 7, "mean": pytest.approx(2, abs=0.05)}
    assert "It averages 2.0." in campaign.report(tmp_path / "a.html").read_text(encoding="utf-8")


def test_a_strategy_is_never_passed_over(kinds):
    class Special(sd.Maximize):
        def strategy(self):
            return Averaging(self)

    with pytest.raises(sd.SondageError, match="only goal"):
        sd.Campaign(LINE, [Special("y"), sd.Minimize("z")])


def test_a_goal_is_stored_as_it_is_or_not_at_all(kinds, tmp_path):
    class Nameless(sd.Maximize):
        pass

    with pytest.raises(sd.SondageError, match="cannot hold"):
        sd.Campaign(LINE, Nameless("y"), path=tmp_path)
    campaign = sd.Campaign(LINE, kinds[1]("y", 2), path=tmp_path)
    with pytest.raises(sd.SondageError, match="cannot hold"):
        campaign.goal = [kinds[1]("y", 2), kinds[1]("z", 3)]
    assert campaign.goal == kinds[1]("y", 2)
    with pytest.raises(TypeError, match="taken by Map"):
        type("Other", (sd.Maximize,), {}, key="map")
