"""A small campaign of each kind, for the report to suit."""

import numpy as np

import sondage as sd

HOSTILE = '</script><img src=x onerror="hacked=1"><b>%{x}&amp;{{7*7}}'
QUICK = sd.Model(inference="mode")


def told(variables, goal, response, runs=14, **options):
    campaign = sd.Campaign(variables, goal, **{"model": QUICK} | options)
    rng, spec = np.random.default_rng(0), campaign.spec
    points = spec.domain.even(4 * runs + 8, rng)[:runs]
    rows = [spec.space.settings(point) for point in points]
    noisy = [{k: v + 0.02 * rng.normal() for k, v in response(row).items()} for row in rows]
    campaign.tell([row | results for row, results in zip(rows, noisy, strict=True)])
    return campaign


def hill(run):
    return {"y": 2 - 4 * (run["a"] - 0.6) ** 2 - (run.get("b", 0.3) - 0.3) ** 2 + run.get("c", 0)}


def two(run):
    return hill(run) | {"waste": run["a"] + run["b"] ** 2}


def chemistry(run):
    return {"y": np.log10(run["load"]) ** 2 + (run["solvent"] == "THF") + 0.1 * run["passes"]}


def mixed(**options):
    variables = {
        "load": sd.Real(0.01, 10, log=True, unit="mol %"),
        "solvent": ["THF", "MeCN", "DMF"],
        "passes": sd.Integer(1, 4),
        "loop": sd.Levels([10, 20, 50], unit="µL"),
        "held": (1, 1),
    }
    campaign = told(variables, sd.Minimize("y"), chemistry, 20, results=POSSIBLE, **options)
    failed, absurd, impossible, _ = campaign.ask(4)
    campaign.fail(failed["run"])
    campaign.tell([{**absurd, "y": 90}, {**impossible, "y": 1e6}])
    return campaign


def hostile(**options):
    variables = {HOSTILE: sd.Real(0, 1, unit=HOSTILE), "b": [HOSTILE, "plain"]}
    name = f"y{HOSTILE}"
    campaign = told(
        variables,
        sd.Maximize(name),
        lambda run: {name: run[HOSTILE] + (run["b"] == HOSTILE)},
        8,
        results={name: sd.Result(unit=HOSTILE)},
        **options,
    )
    campaign.fix(1, {"note": HOSTILE})
    campaign.fix(2, {"note": "=1+1"})
    campaign.ask()
    return campaign


def alike(runs):
    campaign = sd.Campaign(AB, sd.Maximize("y"))
    for run in campaign.ask(runs + 1)[:runs]:
        campaign.tell({**run, "y": 0})
    return campaign


A = {"a": sd.Real(0, 1, unit="mm")}
AB, ABC = A | {"b": A["a"]}, dict.fromkeys("abc", A["a"])
POSSIBLE = {"y": sd.Result(unit="g", possible=(-10, 100))}
ROWS = {"a": np.linspace(0, 1, 40).round(2), "b": (np.arange(40) * 0.37 % 1).round(2)}

# Each with words from its answer, and a figure that it must have.
KINDS = {
    "mixed": (mixed, "an expected y of", "What matters for y"),
    "target": (lambda: told(AB, sd.Target("y", 1.5), hill), "target of 1.5", "Map of y"),
    "front": (
        lambda: told(AB, [sd.Maximize("y"), sd.Minimize("waste")], two),
        "compromises",
        "The Pareto front",
    ),
    "limits": (
        lambda: told(
            AB, sd.Maximize("y"), two, results={"y": sd.Result(), "waste": sd.Result(at_most=0.5)}
        ),
        "best settings",
        "How waste responds",
    ),
    "unmet": (
        lambda: told(
            AB, sd.Maximize("y"), two, results={"y": sd.Result(), "waste": sd.Result(at_most=-5)}
        ),
        "No run keeps to the limits",
        "Progress",
    ),
    "line": (
        lambda: told(A, sd.Map("y"), hill),
        "map of y rests on 14 readings, and has",
        "How y responds",
    ),
    "disc": (
        lambda: told(AB, sd.Map("y"), hill, rules=["a^2 + b^2 <= 1"]),
        "map of y rests on 14 readings, and has",
        "Map of y",
    ),
    "volume": (
        lambda: told(ABC, sd.Map("y"), hill),
        "map of y rests on 14 readings, and has",
        "The runs, in pairs of variables",
    ),
    "region": (
        lambda: told(AB, sd.Region("y", above=1.7), hill),
        "y is above 1.7 covers",
        "Map of y",
    ),
    "context": (
        lambda: told(A | {"b": sd.Context(A["a"])}, sd.Maximize("y"), hill),
        "best settings",
        "How y responds",
    ),
    "listed": (
        lambda: told(AB, sd.Maximize("y"), hill, candidates=ROWS),
        "best settings",
        "How y responds",
    ),
    "blend": (
        lambda: told(ABC, sd.Maximize("y"), hill, rules=["a + b + c == 1"]),
        "best settings",
        "How y responds",
    ),
    "empty": (lambda: alike(0), "no results yet", None),
    "single": (lambda: alike(1), "The only reading of y is 0", "Progress"),
    "equal": (lambda: alike(4), "All 4 readings of y are 0", "Progress"),
}
