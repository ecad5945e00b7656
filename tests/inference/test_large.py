"""Many readings: the approximate posteriors against dense algebra and against the exact GP."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from conftest import unit_frame
from scipy.spatial.distance import cdist

import sondage as sd
from sondage.analysis import arrays
from sondage.decide import repeats
from sondage.gp.fitc import FITC, InducingPoints
from sondage.gp.means import Constant
from sondage.gp.process import Process
from sondage.gp.vecchia import Vecchia, stretch
from sondage.inference import readings

LENGTHS = np.array([0.5, 0.2])


def smooth(x):
    return np.sin(5 * x[:, 0]) * np.cos(3 * x[:, -1]) + x.sum(axis=1)


def rough(x):
    return smooth(x) + 0.3 * np.abs(np.sin(23 * x[:, 0] + 9 * np.sin(11 * x[:, -1])))


def hand_over_at(monkeypatch, runs):
    monkeypatch.setattr(readings, "MANY", runs)
    monkeypatch.setattr(arrays, "MANY", runs)
    monkeypatch.setattr(repeats, "RECENT", 1)


def covariance(a, b):
    s = np.sqrt(5) * cdist(a / LENGTHS, b / LENGTHS)
    return 4 * (1 + s + s**2 / 3) * np.exp(-s) + Constant.level_variance


def dense(x, y, noise, new):
    weights = np.linalg.solve(covariance(x, x) + np.diag(noise), covariance(x, new))
    return y @ weights, covariance(new, new) - covariance(new, x) @ weights


def members(x, y, noise):
    process = Process(sd.kernels.Matern(2.5), Constant(), unit_frame(0, 0))
    theta = {"signal": np.array([[2.0]]), "length": LENGTHS[None], "choice_length": np.ones((1, 0))}
    nearby = Vecchia(process, theta, x, y, noise, np.zeros((2, len(x))))
    return {
        "nearby": nearby,
        "inducing": FITC.like(nearby, InducingPoints.among(process, theta, x, 0, 99)),
    }


@pytest.fixture
def few():
    """So few settings, most of them repeated, that neither method leaves anything out."""
    rng = np.random.default_rng(0)
    x = rng.random((14, 2))[np.append(np.arange(14), rng.integers(0, 9, 26))]
    return x, smooth(x) + rng.normal(0, 0.2, 40), rng.uniform(0.01, 0.1, 40), rng.random((7, 2))


@pytest.mark.parametrize("kind", ["nearby", "inducing"])
def test_with_nothing_left_out_it_is_the_dense_solution(kind, few):
    x, y, noise, new = few
    member = members(x[:30], y[:30], 5 * noise[:30])[kind].with_noise(noise[:30])
    member = member.extended(member.at(x[30:]), y[30:], noise[30:])
    at, (mean, joint) = member.at(new), dense(x, y, noise, new)
    assert at.mean[0] == pytest.approx(mean, abs=1e-5)
    assert at.variance[0] == pytest.approx(joint.diagonal(), abs=1e-5)
    assert member.covariance(at, at)[0] == pytest.approx(joint, abs=1e-5)


@pytest.mark.parametrize("kind", ["nearby", "inducing"])
def test_leaving_one_out_is_refitting_without_it(kind, few):
    x, y, noise, _ = few
    errors, variances = members(x, y, noise)[kind].predicted_by_others(np.arange(40))
    for run in range(40):
        mean, joint = dense(*(np.delete(v, run, axis=0) for v in (x, y, noise)), x[[run]])
        assert (errors[run], variances[run]) == pytest.approx((y[run] - mean[0], joint[0, 0]), 1e-3)


def test_neighbours_are_chosen_in_the_kernels_own_distance(few):
    member = members(*few[:3])["nearby"]
    assert stretch(member.process, member.theta, member.x) == pytest.approx([0.4, 1], rel=0.02)


@pytest.mark.parametrize(
    ("truth", "variables", "noise", "model", "kind"),
    [
        (smooth, 2, 0.3, None, FITC),
        (smooth, 5, 0.05, None, FITC),
        (rough, 2, 0.01, None, Vecchia),
        (rough, 2, 0.01, sd.Model(kernel="matern12", mean="linear", outliers="student-t"), Vecchia),
    ],
)
def test_it_predicts_as_the_exact_process_does(truth, variables, noise, model, kind, monkeypatch):
    rng = np.random.default_rng(1)
    x, new = rng.random((700, variables)), rng.random((500, variables))
    y = truth(x) + rng.normal(0, noise, 700)
    exact = sd.fit(x, y, model=model).predict(new)
    hand_over_at(monkeypatch, 300)
    monkeypatch.setattr("sondage.inference.large.members.CANDIDATES", 200 if kind is FITC else 50)
    fit = sd.fit(x, y, model=model)
    found = fit.predict(new)
    assert type(fit.surrogate.belief.members) is kind
    error, exact_error = (np.sqrt(np.mean((p.mean - truth(new)) ** 2)) for p in (found, exact))
    assert error < 1.12 * exact_error + 1e-4
    assert np.median(found.sd / exact.sd) == pytest.approx(1, abs=0.25)
    held, exactly = (np.mean((p.low < truth(new)) & (truth(new) < p.high)) for p in (found, exact))
    assert held == pytest.approx(exactly, abs=0.05)


@pytest.mark.parametrize("truth", [smooth, rough])
@pytest.mark.slow
def test_gross_errors_are_flagged_and_do_no_harm(truth, monkeypatch):
    hand_over_at(monkeypatch, 300)
    rng = np.random.default_rng(2)
    x, wrong = rng.random((1500, 2)), np.arange(1500) % 40 == 7
    y = truth(x) + rng.normal(0, 0.02, 1500) + wrong * rng.choice([-3, 2, 1000], 1500)
    fit = sd.fit(x, y)
    assert (fit.outlier_probability[wrong] > 0.5).mean() > 0.9
    assert (fit.outlier_probability[~wrong] > 0.5).mean() < 0.005
    assert np.median(np.abs(fit.predict(x[wrong]).mean - truth(x[wrong]))) < 0.1


@pytest.mark.slow
def test_intervals_hold_between_scan_lines_that_each_have_their_own_error(monkeypatch):
    hand_over_at(monkeypatch, 300)
    rng = np.random.default_rng(3)
    ends, along = rng.random((2, 220, 1, 2)), np.linspace(0, 1, 25)[:, None]
    ends[1] = ends[0] + 0.15 * (ends[1] - 0.5)
    x = (ends[0] + along * (ends[1] - ends[0])).reshape(-1, 2)
    y = rough(x) + rng.normal(0, 0.1, 220).repeat(25) + rng.normal(0, 0.002, len(x))
    found = sd.fit(x[:4000], y[:4000]).predict(x[4000:])
    reach = np.hypot((found.high - found.low) / 2, 1.96 * found.noise_sd)
    assert 0.88 < np.mean(np.abs(y[4000:] - found.mean) < reach) < 0.995


@pytest.mark.slow
def test_a_narrow_peak_among_many_smooth_readings_is_kept():
    rng = np.random.default_rng(8)
    x, top = rng.random((20_000, 2)), np.array([[0.4, 0.6]])

    def truth(x):
        return smooth(x) + 3 * np.exp(-0.5 * cdist(x, top, "sqeuclidean")[:, 0] / 0.006**2)

    fit = sd.fit(x, truth(x) + rng.normal(0, 0.02, len(x)))
    near = x[cdist(x, top)[:, 0] < 0.012]
    assert fit.predict(near).mean == pytest.approx(truth(near), rel=0.15)


def test_rounded_repeats_keep_their_noise(monkeypatch):
    hand_over_at(monkeypatch, 300)
    rng = np.random.default_rng(9)
    x = rng.random((12, 2)).repeat(60, axis=0)
    fit = sd.fit(x, (smooth(x) + rng.normal(0, 0.1, len(x))).round(1))
    assert fit.hyperparameters["noise"].value == pytest.approx(
        np.hypot(0.1, 0.1 / 12**0.5), rel=0.1
    )


def test_own_kernels_stated_noise_and_the_rest_of_a_belief(monkeypatch):
    @sd.kernel(period=sd.LogNormal(1.0, 0.2))
    def waves(a, b, *, period):
        return np.cos(2 * np.pi * (a["x"] - b["x"]) / period)

    hand_over_at(monkeypatch, 300)
    rng = np.random.default_rng(4)
    x, variance = rng.uniform(0, 3, 900), rng.uniform(0.01, 0.2, 900)
    y = np.sin(2 * np.pi * x / 1.1) + rng.normal(0, np.sqrt(variance))
    fit, new = sd.fit(x, y, variance, sd.Model(kernel=waves)), np.array([0.5, 3.5, 4.0])
    found = fit.predict(new)
    assert found.mean == pytest.approx(np.sin(2 * np.pi * new / 1.1), abs=0.12)
    assert fit.hyperparameters["period"].value == pytest.approx(1.1, rel=0.01)
    assert fit.sample(new, 2000).std(axis=0) == pytest.approx(found.sd, rel=0.1)
    assert fit.gradient([0.0])[0, 0] == pytest.approx(2 * np.pi / 1.1, rel=0.1)
    assert fit.check().leave_one_out.coverage == pytest.approx(0.95, abs=0.03)


@pytest.mark.slow
def test_memory_is_in_proportion_and_what_needs_the_exact_process_says_so():
    rng = np.random.default_rng(5)
    x = rng.random((12_000, 2))
    tracemalloc.start()
    fit = sd.fit(x, rough(x) + rng.normal(0, 0.01, len(x)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * 8 * len(x) ** 2
    assert fit.predict(x[:99]).mean == pytest.approx(rough(x[:99]), abs=0.04)
    with pytest.raises(sd.SondageError, match="exact Gaussian process"):
        _ = fit.log_evidence
    with pytest.raises(sd.SondageError, match="at most 5000"):
        sd.fit(x, x[:, 0], model=sd.Model(inference="mcmc"))


def half_mapped(goal, truth, **options):
    """With a hole about (0.7, 0.7)."""
    rng = np.random.default_rng(6)
    x = rng.random((900, 2))
    x = x[np.abs(x - 0.7).max(axis=1) > 0.15]
    campaign = sd.Campaign({"a": (0, 1), "b": (0, 1)}, goal, **options)
    campaign.tell(
        pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": truth(x) + rng.normal(0, 0.01, len(x))})
    )
    return campaign, lambda run: float(truth(np.array([[run["a"], run["b"]]]))[0])


@pytest.mark.parametrize("truth", [smooth, rough])
def test_a_large_map_fills_its_hole_and_resumes(truth, monkeypatch, tmp_path):
    hand_over_at(monkeypatch, 300)
    campaign, measure = half_mapped(sd.Map("y"), truth, path=tmp_path / "one")
    batch = campaign.ask(3)
    spots = np.array([[run["a"], run["b"]] for run in batch])
    assert np.abs(spots[0] - 0.7).max() < 0.15
    assert cdist(spots, spots)[np.triu_indices(3, 1)].min() > 0.02
    before = campaign.advice().error
    campaign.tell([{**run, "y": measure(run)} for run in batch])
    campaign.run(measure, 4)
    assert campaign.advice().error < before
    resumed = sd.Campaign.open(shutil.copytree(tmp_path / "one", tmp_path / "two"))
    assert resumed.ask() == campaign.ask()


@pytest.mark.slow
def test_a_large_region_follows_its_edge(monkeypatch):
    hand_over_at(monkeypatch, 300)
    campaign, measure = half_mapped(sd.Region("y", above=1.2), rough)
    campaign.run(measure, 12)
    assert np.median(np.abs(campaign.runs["y"][-12:] - 1.2)) < 0.1
    region = campaign.region()
    assert (
        region.low < np.mean(rough(np.random.default_rng(0).random((10**5, 2))) > 1.2) < region.high
    )
    assert region.high - region.low < 0.05


def test_a_surprise_on_a_large_map_is_read_again_and_then_believed(monkeypatch):
    hand_over_at(monkeypatch, 300)
    campaign, _ = half_mapped(sd.Map("y"), rough)
    spike = campaign.ask()
    campaign.tell({**spike, "y": 9.0})
    assert campaign.predict(spike).mean < 3
    again = campaign.ask()
    assert (again["a"], again["b"]) == (spike["a"], spike["b"])
    campaign.tell({**again, "y": 9.01})
    assert campaign.predict(spike).mean == pytest.approx(9, abs=1)


def test_a_map_carries_on_across_the_hand_over_among_offered_points(monkeypatch):
    hand_over_at(monkeypatch, 300)
    rng = np.random.default_rng(7)
    x, offer = rng.random((298, 2)), pd.DataFrame(rng.random((200, 2)).round(2), columns=["a", "b"])
    campaign = sd.Campaign(
        {"a": (0, 1), "b": (0, 1)}, sd.Map("y"), cost=sd.Travel({"a": 1, "b": 1})
    )
    campaign.tell(pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": rough(x)}))
    campaign.run(lambda r: rough(np.array([[r["a"], r["b"]]]))[0], 8, among=lambda: offer)
    assert campaign.belief.surrogate.belief.likelihood.is_large
    assert len(campaign.runs[-8:].merge(offer.drop_duplicates())) == 8
