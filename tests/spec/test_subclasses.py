"""A user's subclass of a part works wherever a built-in one does."""

import runpy

import numpy as np
import pytest

import sondage as sd
from sondage.spec import trust

MODULE = """
from __future__ import annotations
from dataclasses import dataclass
import numpy as np
import sondage as sd


@dataclass(frozen=True)
class Kernel(sd.kernels.Matern):
    tag: str = "none"
    prior: sd.LogNormal = sd.LogNormal(1, 1)

    def __post_init__(self):
        super().__post_init__()
        assert isinstance(self.prior, sd.LogNormal)


class Mean(sd.means.Constant):
    pass


class Noise(sd.noise.Learnt):
    pass


class Near(sd.acquisitions.Acquisition):
    def __init__(self, to=0.5):
        self.to = to

    def score(self, now):
        return lambda x: 1 / (1 + (x[:, 0] - self.to) ** 2)


class Forgetful(Near):
    def __init__(self, where):
        self.to = where
"""
FILE = """
initial_runs = 0
acquisition = { name = "mine:Near", to = 0.7 }
[variables]
x = { low = 0, high = 1 }
[goal]
maximize = "y"
[model]
mean = "mine:Mean"
noise = { name = "mine:Noise", typical = 0.1 }
[model.kernel]
name = "mine:Kernel"
nu = 1.5
tag = "a"
on = ["x"]
prior = { name = "lognormal", median = 2, sd = 1 }
"""
X = np.linspace(0, 1, 9)
ROWS = [{"x": x, "y": np.sin(5 * x)} for x in X]


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    return runpy.run_path(tmp_path / "mine.py", run_name="mine")


def test_they_predict_as_their_parents_do(mine):
    def mean(kernel, mean, noise):
        model = sd.Model(kernel=kernel(1.5) + "linear", mean=mean(), noise=noise(0.1))
        return sd.fit(X, np.sin(5 * X), model=model).predict([0.3, 0.9]).mean

    parents = mean(sd.kernels.Matern, sd.means.Constant, sd.noise.Learnt)
    assert mean(mine["Kernel"], mine["Mean"], mine["Noise"]) == pytest.approx(parents)


def test_a_stored_campaign_resumes_with_them_and_their_options(mine, tmp_path):
    model = sd.Model(kernel=mine["Kernel"](1.5, "a", sd.LogNormal(2, 1)), mean=mine["Mean"]())
    options = {"model": model, "acquisition": mine["Near"](0.7), "initial_runs": 0}
    sd.Campaign({"x": (0.0, 1.0)}, sd.Maximize("y"), path=tmp_path, **options).tell(ROWS)
    again = sd.Campaign.open(tmp_path)
    assert vars(again.model.kernel) == vars(model.kernel)
    assert again.ask()["x"] == pytest.approx(0.7, abs=0.01)
    assert sum(event["kind"] == "specified" for event in again.history()) == 1
    assert "mine:Kernel" in again.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_untrusted_class_is_not_run_and_costs_no_result(mine, tmp_path):
    (tmp_path / "campaign.toml").write_text(FILE)
    campaign = sd.Campaign.open(tmp_path)
    assert len(campaign.tell(ROWS)) == 9
    with pytest.raises(sd.SondageError, match="not trusted"):
        campaign.ask()
    trust.grant(tmp_path)
    assert campaign.ask()["x"] == pytest.approx(0.7, abs=0.01)


def test_a_saved_belief_is_not_used_once_a_method_is_edited(mine, tmp_path):
    (tmp_path / "campaign.toml").write_text(FILE)
    before = sd.Campaign.open(tmp_path, trust=True).spec.modelled["y"].key
    assert sd.Campaign.open(tmp_path).spec.modelled["y"].key == before
    edited = MODULE.replace(
        "(sd.means.Constant):\n    pass", "(sd.means.Constant):\n    level_variance = 3"
    )
    (tmp_path / "mine.py").write_text(edited)
    assert sd.Campaign.open(tmp_path).spec.modelled["y"].key != before


def test_one_that_could_not_be_recorded_is_refused_at_once(mine):
    with pytest.raises(sd.SondageError, match="must keep its argument where"):
        sd.Campaign({"x": (0.0, 1.0)}, sd.Maximize("y"), acquisition=mine["Forgetful"](0.2))
    with pytest.raises(sd.SondageError, match="An option must be"):
        sd.Model(kernel=mine["Kernel"](tag=object()))
    with pytest.raises(sd.SondageError, match='Did you mean "tag"'):
        sd.Model(kernel={"name": mine["Kernel"], "tags": "a"})
