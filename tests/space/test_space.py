"""Variables, rules, feasible sampling and the initial design."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import sondage as sd
from sondage.space.design import max_projection
from sondage.space.domains import domain
from sondage.space.rules import rule
from sondage.space.space import Space

GOAL = sd.Maximize("y")
SPACE = Space(
    {
        "a": sd.Real(-5, 5),
        "lambda": sd.Real(0, 9),
        "flow rate": sd.Real(0, 9),
        "solvent": sd.Choice(["THF", "a", "x#1"]),
    }
)


def draws(variables, rules, count=1500):
    space = Space(variables)
    region = domain(space, [rule(text, space) for text in rules], None)
    return region.sample(count, np.random.default_rng(1))


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("a + lambda <= 0.3", True),
        ("a + lambda < 0.3", False),
        ("a + lambda - 0.3 == 0", True),
        ("a + lambda != 0.3", False),
        ("flow rate^2 >= 16 and flow rate ** 2 ≤ 16", True),
        ("0 < a < lambda < 0.15", False),
        ("not 0 < a < lambda < 0.15", True),
        ("a > 1 or sqrt(flow rate) == 2", True),
        ("not (a > 1 or sqrt(flow rate) == 2)", False),
        ("max(a, lambda, 0) / min(a, 1) > 1.9 and -a < 0", True),
        ("log(-a) < 5", False),
        ("1 / (a - a) < 5", False),
        ("9 ** 9 ** 9 ** 9 < a", False),
        ("solvent == 'a' and 'THF' != solvent", True),
        ('solvent in ["THF", "x#1"] or a > 3', False),
        ("solvent not in ['THF']", True),
        ("solvent != solvent", False),
        ("(a + 0.5) % lambda == 0 and floor(0.3 / a) == ceil((a + lambda) / a)", True),
    ],
)
def test_rules_mean_what_they_say(text, holds):
    point = SPACE.point({"a": 0.1, "lambda": 0.2, "flow rate": 4, "solvent": "a"})
    assert (rule(text, SPACE).violation(point[None])[0] == 0) == holds


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("open('made', 'w') == 1", 'function "open"'),
        ("a.real <= 1", "only numbers"),
        ("[a for a in (1,)] == 1", "only numbers"),
        ("lamda <= 1", 'Did you mean "lambda"'),
        ("a = 1", "== for equality"),
        ("a + 1", "must compare"),
        ("solvent == 'TFH'", 'Did you mean "THF"'),
        ("solvent < 1", "is a choice"),
        ("a == 'THF'", "compared with a choice"),
        ("sqrt(a, a) < 1", "number of arguments"),
        ("-" * 300 + "a < 1", "nested"),
        ("a + " * 1000 + "a < 1", "characters long"),
    ],
)
def test_bad_rules_are_refused_with_the_cause(text, words):
    with pytest.raises(sd.SondageError, match=words):
        rule(text, SPACE)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sd.Real(2, 1), "above high"),
        (lambda: sd.Real(0, np.inf), "finite"),
        (lambda: sd.Real(0, 1, log=True), "above 0"),
        (lambda: sd.Real(0, 1, step=0), "above 0"),
        (lambda: sd.Real(0, 1, step=2), "wider"),
        (lambda: sd.Integer(0.5, 4), "whole"),
        (lambda: sd.Levels([1, 1]), "only once"),
        (lambda: sd.Levels([1], unit=None), "must be text"),
        (lambda: sd.Levels([]), "at least one"),
        (lambda: sd.Choice("THF"), "must be a list"),
        (lambda: sd.Choice([1, 2]), "Levels"),
        (lambda: sd.Campaign({"a": [1, 5]}, GOAL), r"sd.Real\(1, 5\) or sd.Levels\(\[1, 5\]\)"),
        (lambda: sd.Campaign({"run": (1, 5)}, GOAL), "reserved"),
        (lambda: sd.Campaign({"y_sd": (1, 5)}, GOAL), "reserved"),
        (lambda: sd.Campaign({}, GOAL), "at least one variable"),
    ],
)
def test_bad_variables_are_refused_with_the_cause(make, words):
    with pytest.raises(sd.SondageError, match=words):
        make()


@pytest.mark.parametrize(
    ("variable", "values"),
    [
        (sd.Real(-0.3, 0.35, step=0.1), [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]),
        (sd.Real(1e-9, 4e-9, step=1e-9), [1e-9, 2e-9, 3e-9, 4e-9]),
        (sd.Integer(1, 10, step=3), [1, 4, 7, 10]),
        (sd.Levels([50, 10, 11]), [10, 11, 50]),
    ],
)
def test_each_step_is_exact_and_equally_likely(variable, values):
    counts = Counter(variable.spread(np.arange(0.5, 8400) / 8400).tolist())
    assert counts == dict.fromkeys(values, 8400 // len(values))


@pytest.mark.parametrize(("text", "total", "free"), [("== 1", 1, 8), ("<= 0.8", 0.8, 9)])
def test_mixtures_are_sampled_evenly(text, total, free):
    names = [f"f{i}" for i in range(9)]
    points = draws(dict.fromkeys(names, sd.Real(0, 1)), [f"{' + '.join(names)} {text}"])
    assert points.sum(axis=1).max() <= total + 1e-11
    assert free == 9 or points.sum(axis=1).min() >= 1 - 1e-11
    for column in points.T:  # a uniform simplex has Beta marginals
        assert stats.kstest(column / total, stats.beta(1, free).cdf).statistic < 0.06


def test_two_mixtures_with_steps_and_a_curved_equation():
    stepped = dict.fromkeys("abcd", sd.Real(0, 100, step=5))
    free = {"e": sd.Real(0.1, 10, log=True), "f": sd.Real(0.1, 10)}
    rules = ["a + b == 100", "b + c + 2 * d == 80", "e * f == 2"]
    a, b, c, d, e, f = draws(stepped | free, rules).T
    assert set(a + b) == {100}
    assert set(b + c + 2 * d) == {80}
    assert e * f == pytest.approx(2, rel=1e-11)
    assert len(set(zip(b, c, strict=True))) == 81
    assert np.ptp(f) > 9


def test_an_equation_under_an_or_is_met_on_its_own_branch():
    variables = {"add": sd.Choice(["none", "LiCl"]), **dict.fromkeys("abcd", sd.Real(0, 1))}
    rules = ['add != "none" or (a == 0 and b + c == 1)', "d in [0.25, 0.75]"]
    add, a, b, c, d = draws(variables, rules).T
    none = add == 0
    assert (none.mean(), (d == 0.25).mean()) == pytest.approx((0.5, 0.5), abs=0.05)
    assert (a[none].max(), np.ptp((b + c)[none])) == pytest.approx((0, 0), abs=1e-12)
    assert min(b[none].std(), a[~none].std(), (b + c)[~none].std()) > 0.25


def test_separate_small_islands_get_their_share():
    disc = "(a - {0})^2 + (b - {0})^2 <= {1}"
    either = f"{disc.format(0.2, 0.0003)} or {disc.format(0.8, 0.0006)}"
    points = draws(dict.fromkeys("ab", sd.Real(0, 1)), [either])
    assert (points[:, 0] < 0.5).mean() == pytest.approx(1 / 3, abs=0.08)


def test_a_python_rule_is_obeyed_in_a_small_region():
    campaign = sd.Campaign(
        {"a": (0, 1), "b": (0, 1)}, GOAL, rules=[lambda s: s["a"] + s["b"] <= 0.05]
    )
    runs = campaign.ask(5)
    assert max(run["a"] + run["b"] for run in runs) <= 0.05
    assert np.ptp([run["a"] for run in runs]) > 0.025


def projection_criterion(points):
    return (1 / np.prod([pdist(column[:, None]) ** 2 for column in points.T], axis=0)).sum()


@pytest.mark.parametrize("one_at_a_time", [False, True])
@pytest.mark.parametrize(("given", "size"), [(None, 5), (10, 10)])
def test_the_design_is_maxpro_within_a_margin(one_at_a_time, given, size):
    campaign = sd.Campaign(dict.fromkeys("abcd", (0, 1)), GOAL, initial_runs=given)
    if one_at_a_time:
        campaign.run(lambda run: run["a"], runs=size + 1)
    else:
        campaign.ask(size + 1)
    assert campaign.runs.why.str.startswith("Initial").tolist() == [True] * size + [False]
    points = campaign.runs[list("abcd")].to_numpy()[:size]
    inside = (points - 1 / size) / (1 - 2 / size)
    assert np.abs(inside - 0.5).max() <= 0.501
    others = [stats.qmc.LatinHypercube(4, seed=seed).random(size) for seed in range(200)]
    assert projection_criterion(inside) < np.quantile(list(map(projection_criterion, others)), 0.05)


def test_the_seed_changes_every_run_of_the_design():
    campaigns = [sd.Campaign(dict.fromkeys("abc", (0, 1)), GOAL, seed=seed) for seed in range(3)]
    starts = {(run["a"], run["b"], run["c"]) for each in campaigns for run in each.ask(5)}
    assert len(starts) == 15


def test_many_levels_do_not_lengthen_the_design():
    campaign = sd.Campaign({"a": (0, 1), "ligand": list("ABCDEFGHIJKLMNOP")}, GOAL)
    campaign.run(lambda run: run["a"], runs=6)
    assert campaign.runs.ligand[:5].nunique() == 5
    assert "expected gain" in campaign.runs.why[5]


def test_a_design_as_large_as_the_space_tries_all_of_it():
    campaign = sd.Campaign({"n": sd.Integer(1, 6)}, GOAL, initial_runs=6)
    runs = campaign.ask(6)
    assert sorted(run["n"] for run in runs) == [1, 2, 3, 4, 5, 6]
    assert all(run.why.startswith("Initial") for run in runs)


def test_one_more_design_point_is_the_best_of_the_pool_by_the_criterion():
    space, rng = Space({name: sd.Integer(0, 9) for name in "abc"}), np.random.default_rng(0)

    def criterion(points):
        gaps = [pdist(column[:, None]) / 9 for column in points.T]
        return (1 / np.prod((np.array(gaps) + 1 / 10) ** 2, axis=0)).sum()

    for _ in range(20):
        fixed, pool = np.split(rng.integers(0, 10, (46, 3)).astype(float), [6])
        totals = [criterion(np.vstack([fixed, point])) for point in pool]
        (chosen,) = max_projection(space, pool, fixed, 1)
        assert totals[chosen] == pytest.approx(min(totals))


@pytest.mark.parametrize("seed", range(4))
def test_the_design_is_feasible_and_balanced_over_choices(seed):
    variables = {"a": (0, 1), "b": (0, 1), "solvent": ["A", "B", "C"], "base": ["x", "y"]}
    campaign = sd.Campaign(variables, GOAL, rules=["a + b <= 0.7"], seed=seed)
    campaign.ask(12)
    runs = campaign.runs
    assert (runs.a + runs.b).max() <= 0.7 + 1e-12
    assert runs.solvent.value_counts().tolist() == [4, 4, 4]
    assert runs.base.value_counts().tolist() == [6, 6]


def test_told_data_count_toward_the_design():
    campaign = sd.Campaign({"a": (0, 1)}, GOAL, initial_runs=3)
    campaign.tell([{"a": 0.1, "y": 1}, {"a": 0.2, "y": 2}])
    first, second = campaign.ask(2)
    assert first.why.startswith("Initial design")
    assert first["a"] > 0.6
    assert "expected gain" in second.why
