"""The mathematics of bends, ageing and censoring, each against an independent oracle."""

import numpy as np
import pytest
from conftest import unit_frame
from scipy import integrate, stats

import sondage as sd
from sondage.gp.ageing import WANDERING, Ageing
from sondage.gp.bends import Bend, Span
from sondage.gp.frame import Frame
from sondage.gp.process import Conditioning, Process
from sondage.gp.truncation import stand_in
from sondage.inference import saving
from sondage.inference.advance import advance
from sondage.inference.explanations import Explanations, Incident, Perhaps
from sondage.inference.likelihood import Likelihood
from sondage.inference.objective import Objective
from sondage.inference.readings import Readings
from sondage.surrogate.surrogate import Surrogate

SPAN = Span(-1.0, 2.0, 1e-9, 1e-9, -4.0, 5.0, (-1.0, -0.8, 0.0, 0.5, 2.0))
BENT = Bend(SPAN, np.array([[0.0], [3.0], [0.0], [12.0]]), np.array([[0.0], [0.0], [5.0], [2.0]]))
LINE = Frame(unit_frame(0).axes, may_bend=True)


def test_a_bend_is_undone_by_its_inverse_and_has_its_slope():
    y = np.linspace(-7, 8, 61)[None] + 0.01
    assert BENT.inverse(BENT.forward(y)) == pytest.approx(y.repeat(4, axis=0), abs=1e-6)
    differences = (BENT.forward(y + 1e-6) - BENT.forward(y - 1e-6)) / 2e-6
    assert BENT.slope(y) == pytest.approx(differences, rel=1e-3)


def test_a_bend_is_the_logarithm_of_the_distance_from_its_pole():
    marks = np.array(SPAN.marks)
    logs = stats.zscore(np.log(marks + 1 + 3 / np.expm1(3)))
    straight, bent, *_ = BENT.forward(marks[None])
    assert straight == pytest.approx(marks, abs=1e-6)
    assert bent == pytest.approx(marks.mean() + marks.std() * logs, abs=1e-6)


def test_an_explanation_is_off_or_log_normal_as_its_prior_says():
    z = np.random.default_rng(0).normal(size=(40_000, 1))
    sizes = Explanations({"a": Perhaps(0.2, 3.0, 0.5)}).theta(z)["a"][:, 0]
    assert np.mean(sizes > 0) == pytest.approx(0.2, abs=0.01)
    assert stats.kstest(sizes[sizes > 0], stats.lognorm(0.5, scale=3).cdf).pvalue > 0.01


def test_the_aged_covariance_is_that_of_its_definition():
    rng, x, times = (
        np.random.default_rng(0),
        np.array([[0.1], [0.3], [0.35]]),
        np.array([4, 12, 30]),
    )
    values = {
        "signal": 1,
        "length": 0.3,
        "drift": 0.7,
        "step": 0.9,
        "fading": 0.6,
        "reshaping": 0.5,
    }
    theta = {k: np.array([[v]], float) for k, v in values.items()} | {"choice_length": x.T[:, :0]}
    ageing = Ageing(40.0, (("step", 10.0),))
    process = Process(sd.kernels.Matern(), sd.means.Constant(), LINE, ageing=ageing)
    fresh, count = process.matrix(theta, x, x)[0], 400_000

    def surface():
        return rng.multivariate_normal(np.zeros(3), fresh, count)

    def change():
        return rng.normal(size=(count, 1)) + 0.5 * surface()

    steps = [change() * np.sqrt(WANDERING * gap / 40) for gap in np.diff(times, prepend=0)]
    walk = sum(step * (times >= time) for step, time in zip(steps, times, strict=True))
    progress = 0.7 * times / 40 + 0.9 * (times >= 10)
    drawn = 0.6**progress * surface() + 0.7 * (times / 40 * change() + walk)
    drawn += 0.9 * (times >= 10) * change()
    aged = process.matrix(theta, x, x, (times, times))[0]
    assert aged == pytest.approx(np.cov(drawn.T), abs=0.02)
    assert process.variance(theta, x, times)[0] == pytest.approx(aged.diagonal())
    found = Conditioning(process, x, times).log_likelihood(theta, x.T, np.full((1, 3), 0.1))
    assert found == pytest.approx(stats.multivariate_normal.logpdf(x.T, cov=aged + 0.1 * np.eye(3)))


def test_the_gradient_holds_with_every_explanation_on():
    rng = np.random.default_rng(0)
    x = rng.random((14, 1))
    stated = np.where(np.arange(14) % 2, 0.01, np.nan)
    readings = Readings(x, np.exp(3 * x[:, 0]), stated, times=np.arange(14.0))
    incidents = Incident("step", 6), Incident("peak", 3, 2.0, 0.05)
    scaling = readings.scaling(True, bends=True)
    likelihood = Likelihood(sd.Model().completed(), LINE, readings, scaling, incidents)
    z = 0.3 * rng.normal(size=likelihood.unknowns.size)
    for name in likelihood.unknowns.explanations.names:
        z = likelihood.unknowns.with_explanation(z, name) + 0.01
    grades = np.zeros((1, 14), int)

    def height(z):
        return likelihood.log_density(likelihood.conditioning(14), z[None], grades)[0] - z @ z / 2

    value, gradient = Objective(likelihood, grades[0])(z)
    assert value == pytest.approx(height(z))
    differences = [(height(z + step) - height(z - step)) / 2e-5 for step in 1e-5 * np.eye(len(z))]
    assert gradient == pytest.approx(differences, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("lead", [-6.0, -1.0, 0.0, 2.5])
def test_a_stand_in_gives_the_moments_of_the_truncated_normal(lead):
    reading, noise = stand_in(np.array(lead), np.array(4.0))
    truncated = stats.truncnorm(-lead / 2, np.inf, lead, 2)
    assert lead + 4 / (4 + noise) * (reading - lead) == pytest.approx(truncated.mean())
    assert 4 * noise / (4 + noise) == pytest.approx(truncated.var())


def test_censored_readings_give_the_posterior_of_importance_sampling():
    def covariance(a, b):
        return 4 * np.exp(-((a["x"] - b["x"]) ** 2) / 0.18)

    x = np.array([0.0, 0.15, 0.3, 0.55, 0.7, 0.85, 1.0, 0.1, 0.45])
    plain = np.array([0.9, 1.7, 2.2])
    model = sd.Model(
        kernel=covariance, mean=lambda _: 0, noise=sd.noise.Fixed(0.3), outliers="none", drift=False
    )
    campaign = sd.Campaign({"x": (0, 1)}, sd.Minimize("y"), model=model)
    readings = ["<0.5"] * 3 + [*plain, ">2.5"]
    campaign.tell([{"x": at, "y": y} for at, y in zip(x, readings, strict=False)])

    prior = covariance({"x": x[:, None]}, {"x": x})
    gain = np.linalg.solve(prior[3:6, 3:6] + 0.09 * np.eye(3), prior[3:6]).T
    drawn = np.random.default_rng(0).multivariate_normal(
        gain @ plain, prior - gain @ prior[3:6], 400_000
    )
    weights = stats.norm.cdf(0.5, drawn[:, :3], 0.3).prod(axis=1)
    weights *= stats.norm.sf(2.5, drawn[:, 6], 0.3)
    mean = np.average(drawn, axis=0, weights=weights)
    sd_ = np.sqrt(np.average((drawn - mean) ** 2, axis=0, weights=weights))
    found = campaign.predict({"x": x})
    assert found.mean == pytest.approx(mean, abs=0.03)
    assert found.sd == pytest.approx(sd_, rel=0.1)


def test_a_bent_predictive_density_integrates_to_one():
    x = np.linspace(0, 1, 9)[:, None]
    known = np.exp(4 * x[:8, 0])
    scaling = Readings(x[:8], known, np.full(8, np.nan)).scaling(True, bends=True)
    model = sd.Model(outliers="none", drift=False).completed()

    def density(y):
        readings = Readings(x, np.append(known, y), np.full(9, np.nan))
        likelihood = Likelihood(model, LINE, readings, scaling)
        z = likelihood.unknowns.with_explanation(likelihood.unknowns.start, "bend_below")
        members = likelihood.posterior(z[None], np.zeros((1, 8), int))
        return np.exp(likelihood.next_readings(members, 1).log_joint).item()

    grid = np.linspace(5.01, 150, 300)
    assert integrate.trapezoid(list(map(density, grid)), grid) == pytest.approx(1, abs=0.01)


def test_a_saved_belief_keeps_its_bend_its_step_and_its_censored_readings():
    rng = np.random.default_rng(0)
    x, times = rng.random((30, 1)), np.arange(30.0)
    y = np.exp(4 * x[:, 0] - 2 * (times >= 18) + 0.02 * rng.normal(size=30))
    readings = Readings(
        x, np.maximum(y, 0.5), np.full(30, np.nan), times=times, sides=-1 * (y < 0.5)
    )
    model = sd.Model().completed()
    belief = advance(None, model, LINE, readings, rng).carried
    again = saving.from_bytes(saving.to_bytes(belief), model, LINE)
    assert again.chance_of("step[18]") > 0.9
    assert again.likelihood.continues(belief.likelihood)
    before, after = (Surrogate.of(each, []).predict(x) for each in (belief, again))
    assert after.high == pytest.approx(before.high)
