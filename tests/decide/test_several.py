"""Limits on results, targets, fronts and contexts."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from test_gain import mixture

import sondage as sd
from sondage.decide.limits import Limit, Limits
from sondage.decide.pareto import Aim, hypervolume_improvement, undominated
from sondage.space.space import Space
from sondage.surrogate.classifier import propagated

SQUARE = {"a": (0, 1), "b": (0, 1)}
IMPURE = {"yield": sd.Result(), "impurity": sd.Result(at_most=2)}


def volume(points, reference):
    """By inclusion and exclusion."""
    return sum(
        (-1) ** (size + 1) * np.maximum(np.min(subset, axis=0) - reference, 0).prod(axis=-1)
        for size in range(1, len(points) + 1)
        for subset in itertools.combinations(points, size)
    )


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_the_gain_in_volume_matches_simulation(count):
    rng, x = np.random.default_rng(count), np.array([[0.58]])
    goals = [sd.Target("t", 0.3), *map(sd.Maximize, "abc")][:count]
    aims = [Aim(goal, mixture([0.3, 0.7], [0.1, 0.3], seed)) for seed, goal in enumerate(goals)]
    front, reference = rng.uniform(-0.6, 0.7, (6, count)), np.full(count, -1.0)
    front[:, 0] = -np.abs(front[:, 0]) - 0.1
    front = front[undominated(front)]
    drawn = np.hstack([aim.model.sample(x, 60_000, rng) for aim in aims])
    drawn[:, 0] = -np.abs(drawn[:, 0] - 0.3)
    gains = volume([drawn, *(point + 0 * drawn for point in front)], reference) - volume(
        front, reference
    )
    assert hypervolume_improvement(aims, front, reference)(x) == pytest.approx(
        gains.mean(), rel=0.03
    )
    assert aims[0].utility(x) == pytest.approx(drawn[:, 0].mean(), rel=0.02)


def test_the_chance_of_keeping_to_every_limit_matches_simulation():
    rng, x = np.random.default_rng(0), np.array([[0.18], [0.58]])
    limits = [
        Limit(mixture([0.3, 0.7], [0.1, 0.3], seed), *ends)
        for seed, ends in enumerate([(-np.inf, 0.3), (-0.2, 0.6), (0, np.inf)])
    ]
    kept = np.ones((100_000, len(x)), bool)
    for belief, above, below, *_ in limits:
        drawn = belief.sample(x, len(kept), rng)
        kept &= (above < drawn) & (drawn < below)
    found = Limits(Space({"a": sd.Real(0, 1)}), tuple(limits[:2]), working=limits[2]).chance(x)
    assert found == pytest.approx(kept.mean(axis=0), abs=0.005)


def test_expectation_propagation_matches_quadrature_for_a_success_and_a_failure():
    prior, sides, blurs = np.array([[2, 0.6], [0.6, 1]]), np.array([1.0, -1]), np.array([0.3, 2])
    grid = np.array(list(itertools.product(np.linspace(-8, 8, 161), repeat=2)))
    readings, variances, _ = propagated(np.array([prior, prior]), sides, blurs)
    for y, noise, blur in zip(readings, variances, blurs, strict=True):
        weights = stats.multivariate_normal.pdf(grid, cov=prior)
        weights *= stats.norm.cdf(sides * grid / blur).prod(axis=1)
        smoother = prior @ np.linalg.inv(prior + np.diag(noise))
        assert smoother @ y == pytest.approx(np.average(grid, 0, weights), abs=0.002)
        assert np.diag(prior - smoother @ prior) == pytest.approx(
            np.diag(np.cov(grid.T, aweights=weights, ddof=0)), rel=0.02
        )


def test_the_best_of_two_is_the_one_within_its_limit():
    campaign = sd.Campaign(SQUARE, sd.Maximize("yield"), results=IMPURE)
    campaign.tell({"a": 0.2, "b": 0.2, "yield": 90, "impurity": 5})
    with pytest.raises(sd.NoneWithinLimits, match="impurity at most 2"):
        campaign.best()
    campaign.tell({"a": 0.8, "b": 0.7, "yield": 70, "impurity": 1})
    assert (campaign.best().at, campaign.best().observed) == ({"a": 0.8, "b": 0.7}, 70)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_an_optimum_on_a_limit_is_approached_from_inside(seed):
    rng, campaign = (
        np.random.default_rng(seed),
        sd.Campaign(SQUARE, sd.Maximize("yield"), results=IMPURE, seed=seed),
    )

    def impurity(at):
        return 4 * (at["a"] ** 2 + at["b"] ** 2)

    campaign.run(
        lambda run: {
            "yield": rng.normal(50 * (run["a"] + run["b"]), 0.5),
            "impurity": rng.normal(impurity(run), 0.03),
        },
        26,
    )
    best = campaign.best()
    assert 1.8 < impurity(best.at) < 2.02
    assert best.mean > 46.5
    assert best.others["impurity"].mean == pytest.approx(impurity(best.at), abs=0.1)
    assert impurity(campaign.runs[12:]).quantile(0.8) < 2.2


def test_a_run_within_the_limits_is_sought(sondage):
    campaign = sd.Campaign(SQUARE, sd.Maximize("yield"), results=IMPURE, path=".")

    def measure(run):
        return {
            "yield": 90 * run["a"],
            "impurity": 1.8 + 40 * ((run["a"] - 0.1) ** 2 + (run["b"] - 0.9) ** 2),
        }

    assert "No run keeps" in campaign.run(measure, 5).reason
    assert "No run keeps" in sondage("status").out
    campaign.run(measure, 19)
    assert measure(campaign.best().at)["impurity"] <= 2.02


def test_a_target_is_hit():
    campaign = sd.Campaign(SQUARE, sd.Target("size", 50), stop=sd.Stop(runs=40, gain_below=0.1))
    campaign.run(lambda run: 10 + 100 * run["a"] ** 2 + 30 * np.sin(3 * run["b"]))
    best = campaign.best()
    assert 10 + 100 * best.at["a"] ** 2 + 30 * np.sin(3 * best.at["b"]) == pytest.approx(
        50, abs=0.5
    )
    assert len(campaign.runs) < 40


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.slow
def test_a_front_fills_the_trade_off(count, sondage):
    """The front of distances from some corners is the polygon between them."""
    corners = dict(
        zip("pqrs"[:count], [(0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7)], strict=False)
    )
    campaign = sd.Campaign(SQUARE, list(map(sd.Minimize, corners)), path=".")

    def measure(run):
        return {k: (run["a"] - a) ** 2 + (run["b"] - b) ** 2 for k, (a, b) in corners.items()}

    campaign.run(measure, 20)
    assert len({run["a"] for run in campaign.ask(3)}) == 3
    front = campaign.front()
    assert len(front) >= 7
    assert front.b.between(0.2, 0.4 if count == 2 else 0.8).mean() > 0.8
    assert np.ptp(front.a) > 0.25
    assert front.p.to_numpy() == pytest.approx(measure(front)["p"], abs=0.02)
    assert [row["run"] for row in sondage.json("status")["front"]] == front.run.tolist()
    with pytest.raises(sd.SondageError, match="Use front"):
        campaign.best()


def test_a_run_waits_for_all_of_its_goals():
    campaign = sd.Campaign(SQUARE, [sd.Maximize("p"), sd.Minimize("q")])
    run = campaign.ask()["run"]
    assert campaign.tell({"run": run, "p": 1}) == {run: "open"}
    assert campaign.tell({"run": run, "q": 2}) == {run: "done"}


def test_the_best_settings_follow_the_context():
    variables = {"a": sd.Real(0, 1), "wet": sd.Context(sd.Real(20, 80, step=5))}
    campaign, rng = (
        sd.Campaign(variables, sd.Maximize("y"), rules=["a <= wet / 50"]),
        np.random.default_rng(0),
    )
    with pytest.raises(sd.SondageError, match="Give the context wet"):
        campaign.ask()
    campaign.run(
        lambda run: -((run["a"] - run["wet"] / 100) ** 2),
        25,
        context=lambda: {"wet": rng.uniform(20, 80)},
    )
    assert [campaign.best({"wet": wet}).at["a"] for wet in (30, 70)] == pytest.approx(
        [0.3, 0.7], abs=0.04
    )
    assert [(run["wet"], run["a"] <= 0.34) for run in campaign.ask(2, context={"wet": 17})] == [
        (17, True)
    ] * 2


def test_a_context_from_the_command_line_with_candidates(sondage):
    Path("list.csv").write_text("a\n0.1\n0.5\n0.9\n")
    Path("campaign.toml").write_text(
        'candidates = "list.csv"\n[variables]\na = { low = 0, high = 1 }\n'
        'lot = { choices = ["old", "new"], context = true }\n[goal]\ntarget = "y"\nvalue = 3\n'
    )
    asked = sondage.json("ask", "-n", 3, "--context", "lot=new")
    assert {(run["a"], run["lot"]) for run in asked} == {(0.1, "new"), (0.5, "new"), (0.9, "new")}


def test_an_earlier_campaign_helps_a_new_one():
    def truth(at):
        return 80 * np.exp(-((at["a"] - 0.8) ** 2 + (at["b"] - 0.25) ** 2) / 0.08)

    old = [
        dict(zip("ab", point, strict=True)) for point in np.random.default_rng(0).random((30, 2))
    ]
    campaign = sd.Campaign(SQUARE | {"lot": sd.Context(["old", "new"])}, sd.Maximize("y"))
    campaign.tell([at | {"lot": "old", "y": 5 + 0.8 * truth(at)} for at in old])
    campaign.run(truth, 4, context={"lot": "new"})
    assert truth(campaign.best().at) > 75


@pytest.mark.parametrize(
    ("goal", "options", "words"),
    [
        ([sd.Maximize(name) for name in "pqrst"], {}, "at most 4"),
        ([sd.Maximize("p"), sd.Minimize("p")], {}, "another result"),
        ([sd.Maximize("p"), sd.Map("q")], {}, "only goal"),
        ([], {}, "goal must be like"),
        (sd.Target("p", 1), {"acquisition": "thompson"}, "their own acquisition"),
        ([sd.Maximize("p"), sd.Minimize("q")], {"stop": sd.Stop(gain_below=1)}, "stop at runs"),
    ],
)
def test_goals_that_do_not_fit_together(goal, options, words):
    with pytest.raises(sd.SondageError, match=words):
        sd.Campaign(SQUARE, goal, **options)
