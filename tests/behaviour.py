"""What small campaigns of every kind do, so that any change of behaviour is a deliberate one.

`python tests/behaviour.py` renews the record that the tests compare with. For a refactoring,
`python tests/behaviour.py --all FILE` records every campaign, with its report, before and after.
"""

import argparse
import json
from dataclasses import asdict, is_dataclass
from pathlib import Path

import numpy as np

import sondage as sd
from sondage import kernels, noise

RECORD = Path(__file__).with_suffix(".json")
LASTING = ("optimum", "front", "map", "region")
SQUARE, MOST = {"a": (0, 1), "b": (0, 1)}, sd.Maximize("y")
LIMITED = {"waste": sd.Result(at_most=1.0)}


@sd.kernel(reach=sd.LogNormal(0.4, 0.5))
def near(a, b, *, reach):
    return np.exp(-np.hypot(a["a"] - b["a"], a["b"] - b["b"]) / reach)


def case(goal=MOST, runs=16, variables=SQUARE, told=0, **options):
    return {"goal": goal, "runs": runs, "variables": variables, "told": told, "options": options}


CASES = {
    "optimum": case(results={"y": sd.Result(unit="%", possible=(0, 120))}),
    "minimum": case(sd.Minimize("y"), stop=sd.Stop(gain_below=0.5), runs=24),
    "target": case(sd.Target("y", 40)),
    "front": case([MOST, sd.Minimize("waste")], runs=12),
    "front with a target": case([sd.Target("y", 40), sd.Minimize("cost")], results=LIMITED),
    "limit": case(results=LIMITED),
    "limit out of reach": case(results={"waste": sd.Result(at_most=-5)}, runs=11),
    "map": case(sd.Map("y"), runs=22),
    "region": case(sd.Region("y", above=50), runs=22),
    "map to an error": case(sd.Map("y"), runs=60, stop=sd.Stop(error_below=8)),
    "map with travel": case(sd.Map("y"), runs=24, cost=sd.Travel({"a": 0.2, "b": 0.2})),
    "map of counts": case(sd.Map("n"), runs=24, results={"n": sd.Result(noise="counts")}),
    "map by variance": case(sd.Map("y"), runs=20, acquisition="variance", results=LIMITED),
    "large map": case(sd.Map("y"), runs=2, told=3100),
    "large region": case(sd.Region("n", above=40), runs=2, told=3100),
    "mixed": case(
        variables={"a": sd.Integer(0, 1), "b": sd.Levels([0.1, 0.5, 0.7]), "s": ["p", "q"]}
    ),
    "logarithm and rule": case(
        variables={"a": sd.Real(0.01, 1, log=True), "b": sd.Real(0, 1, step=0.05)},
        rules=["a + b <= 0.9"],
    ),
    "mixture": case(variables=SQUARE | {"c": (0, 1)}, rules=["a + b + c == 1"]),
    "candidates": case(candidates={"a": np.arange(60) % 7 / 6, "b": np.arange(60) % 11 / 10}),
    "context": case(variables={"a": (0, 1), "b": sd.Context((0, 1))}),
    "failures": case(variables=SQUARE | {"clogs": (0, 1)}, runs=22),
    "flat": case(sd.Maximize("zero"), runs=10),
    "laplace": case(model=sd.Model(kernel=near, inference="laplace"), runs=11),
    "mcmc": case(model=sd.Model(inference=sd.inference.MCMC(chains=4, draws=20)), runs=1, told=12),
    "optimize": case(
        model=sd.Model(
            kernel=kernels.Matern(1.5) + kernels.Linear(),
            mean="quadratic",
            outliers=noise.StudentT(),
            inference="optimize",
        ),
        acquisition="upper-confidence-bound",
        runs=12,
    ),
    "noise field": case(
        model=sd.Model(kernel="varying-length", noise="field", inference="mode", local_scale=True),
        acquisition="thompson",
        runs=12,
    ),
}


def measured(settings, rng, names):
    """A hill with noise, and now and then a gross error."""
    a, b = settings["a"], settings["b"]
    hill = 100 * np.exp(-((a - 0.3) ** 2 + (b - 0.7) ** 2) / 0.15) - 9 * (settings.get("s") == "q")
    y = hill + 2 * rng.normal() + 60 * (settings.get("run") == 10)
    if settings.get("clogs", 0) > 0.6:
        raise sd.RunFailed("It clogged.", "conditions")
    read = {"y": y, "waste": a + b, "cost": a, "n": rng.poisson(abs(hill)), "zero": 0}
    return {name: float(read[name]) for name in names}


def answer(call):
    try:
        return call()
    except sd.SondageError as error:
        return str(error)


def behaviour(name, with_report=False):
    given, rng = CASES[name], np.random.default_rng(0)
    campaign = sd.Campaign(given["variables"], given["goal"], **given["options"])
    names, context = list(campaign.results), {"b": 0.6} if name == "context" else None
    earlier = [{"a": a, "b": b} for a, b in rng.random((given["told"], 2))]
    campaign.tell([row | measured(row, rng, names) for row in earlier])
    advice = campaign.run(lambda run: measured(run, rng, names), given["runs"], context=context)
    batch = answer(lambda: [(dict(r), r.why, r.expected) for r in campaign.ask(3, context=context)])
    table = {key: column[given["told"] :] for key, column in campaign.table().items()}
    probes = [{key: table[key][i] for key in campaign.variables} for i in (0, -1)]
    region = answer(lambda: campaign.region(above=None if "region" in name else 30))
    found = {
        "runs": table,
        "batch": batch,
        "advice": advice,
        "best": answer(campaign.best),
        "front": answer(lambda: campaign.front().to_dict("list")),
        "region": [region.area, region.low, region.high, region.probability(probes)],
        "predictions": campaign.predictions(probes),
        "draws": campaign.belief.sample(probes),
        "status": campaign.status(),
    }
    if with_report:
        found |= {"checks": campaign.check(), "report": vars(campaign.document()) | {"made": ""}}
    return json.loads(
        json.dumps(found, default=plain), parse_float=lambda v: float(f"{float(v):.8g}")
    )


def plain(value):
    return asdict(value) if is_dataclass(value) else value.tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FILE")
    file = parser.parse_args().all
    records = {name: behaviour(name, bool(file)) for name in (CASES if file else LASTING)}
    lines = [
        f'"{name}": {json.dumps(found, ensure_ascii=False)}' for name, found in records.items()
    ]
    (file or RECORD).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
