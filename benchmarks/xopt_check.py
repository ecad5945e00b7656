"""Drives the generator with the real Xopt, which needs torch and so is no part of the tests."""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from gest_api.vocs import VOCS, ContextualVariable, ContinuousVariable
from xopt import AsynchronousXopt, Evaluator, Xopt
from xopt.stopping_conditions import MaxEvaluationsCondition

import sondage as sd
from sondage.integrations.gest import Generator

PROBLEM = VOCS(
    variables={"x": [-1, 1], "turns": {1, 2, 4}},
    objectives={"f": "MINIMIZE"},
    constraints={"c": ["GREATER_THAN", 0]},
    constants={"offset": 0.3},
)


def bowl(point):
    f = (point["x"] - point["offset"]) ** 2 + abs(point["turns"] - 2)
    return {"f": f, "f_var": 1e-6, "c": point["x"] - 0.5, "remark": "fine"}


def shots(point):
    return bowl(point) | {"f": list(bowl(point)["f"] + np.array([-1, 0, 1]) / 700)}


def trace(point):
    return bowl(point) | {"profile": np.linspace(0, point["x"], 50)}


def rough(point):
    """With more digits than a dump keeps, and with numbers that it cannot keep at all."""
    x = point["x"]
    return {
        "f": np.nan if x > 0.8 else x / 7,
        "c": {1: -np.inf, 2: x / 3, 4: np.inf}[point["turns"]],
    }


def xopt(generator, function=bowl, workers=1, **options):
    evaluator = Evaluator(function=function)
    evaluator.max_workers = workers
    return Xopt(generator=generator, evaluator=evaluator, **options)


def check_a_whole_run():
    stop = MaxEvaluationsCondition(max_evaluations=25)
    x = xopt(Generator(PROBLEM), workers=2, stopping_condition=stop, xopt_dump_file="dump.yaml")
    x.random_evaluate(3, seed=0)
    x.run()
    runs, best = x.generator.campaign.runs, x.generator.campaign.best()
    assert list(runs["f"]) == list(x.data["f"]) and set(runs["f_var"]) == {1e-6}
    assert best.at == {"x": pytest.approx(0.5, abs=0.03), "turns": 2}
    assert "Data size: 25" in repr(x)


def check_a_restart():
    x = xopt(Generator(PROBLEM, path="kept"), data_dump_file="data.csv")
    x.random_evaluate(2, seed=0)
    for _ in range(5):
        x.step()
    for options in ({}, {"path": "kept"}):
        again = xopt(Generator(PROBLEM, **options), data=pd.read_csv("data.csv", index_col=0))
        again.step()
        assert list(again.generator.campaign.runs["status"]) == ["done"] * 8
    x.add_data(x.data)
    assert len(x.generator.campaign.runs) == 8


def check_an_evaluation_that_raises():
    x = xopt(Generator(PROBLEM), lambda point: 1 / 0, strict=False)
    x.step()
    assert list(x.generator.campaign.runs["status"]) == ["failed"]
    with pytest.raises(sd.SondageError, match="exclude"):
        x.remove_data([0])


def check_a_context():
    variables = {"x": [-1, 1], "drift": ContextualVariable(domain=[0, 1])}
    generator = Generator(
        VOCS(variables=variables, objectives={"f": "MINIMIZE"}), context=lambda: {"drift": 0.2}
    )
    x = xopt(generator, lambda point: {"f": point["x"] ** 2, "drift": 0.25})
    x.step()
    assert list(x.generator.campaign.runs["drift"]) == [0.25]


def check_shots_and_traces():
    for function, readings in ((shots, 3), (trace, 1)):
        for workers in (1, 2):
            x = xopt(Generator(PROBLEM), function, workers)
            x.random_evaluate(2, seed=0)
            for _ in range(3):
                x.step()
            expected = ["done"] * readings * (2 + 3 * workers)
            x.add_data(x.data)
            for each in (x, xopt(Generator(PROBLEM), function, data=x.data[: len(x.data) // 2])):
                runs = each.generator.campaign.runs
                assert list(runs["status"]) == expected
                assert set(runs["f"]) == set(x.data["f"])


def check_asynchronous_steps():
    for function, readings in ((bowl, 1), (shots, 3), (trace, 1)):
        with ThreadPoolExecutor(3) as pool:
            evaluator = Evaluator(function=function, executor=pool, max_workers=3)
            stop = MaxEvaluationsCondition(max_evaluations=12)
            x = AsynchronousXopt(
                generator=Generator(PROBLEM), evaluator=evaluator, stopping_condition=stop
            )
            x.run()
        done = x.generator.campaign.runs.query("status == 'done'")
        assert len(done) == readings * len(x.data) and not x.generator.campaign.pending
        assert sorted(done["f"]) == sorted(x.data["f"].explode())


def check_an_edited_vocs():
    for options in ({}, {"path": "kept"}):
        x = xopt(Generator(PROBLEM, **options))
        x.random_evaluate(10, seed=0)
        x.vocs.variables["x"] = [0.6, 0.9]
        x.vocs.constraints["c"] = ["GREATER_THAN", 0.2]
        for _ in range(8):
            x.step()
        assert x.data["x"][10:].between(0.6, 0.9).all()
        assert x.generator.campaign.best().at["x"] == pytest.approx(0.7, abs=0.03)
        with pytest.warns(UserWarning, match="far outside"):
            Xopt.from_yaml(x.yaml()).step()
        x.vocs.variables["y"] = [0, 1]
        with pytest.raises(sd.SondageError, match="cannot follow"):
            x.step()
        assert len(x.data) == 18


def check_a_dump_is_loaded():
    results = {"f": sd.Result(unit="mm", possible=(-1, np.inf))}
    usual = {"seed": 3, "rules": ["x > -0.9"], "model": sd.Model(kernel="matern52")}
    for options in ({}, {"path": "kept"}):
        generator = Generator(PROBLEM, results=results, **usual, **options)
        x = xopt(generator, rough, xopt_dump_file="dump.yaml")
        x.random_evaluate(12, seed=0)
        for _ in range(4):
            x.step()
        again = Xopt.from_file("dump.yaml")
        before, after = x.generator.campaign, again.generator.campaign
        assert again.vocs == x.vocs and after.path == before.path
        assert (after.spec.seed, after.spec.model) == (3, usual["model"])
        assert after.spec.results == before.spec.results
        assert list(after.runs["f"]) == pytest.approx(list(x.data["f"]), abs=1e-9, nan_ok=True)
        again.step()
        assert len(after.runs) == 17


def check_every_kind_of_variable_is_dumped():
    variables = {
        "n": ContinuousVariable(domain=[1, 9], dtype=int),
        "gas": {"N2", "Ar"},
        "drift": ContextualVariable(domain=[0, 1]),
    }
    vocs = VOCS(variables=variables, objectives={"f": "EXPLORE"}, observables=["t"])
    x = xopt(Generator(vocs, context={"drift": 0.2}))
    loaded = Xopt.from_yaml(x.yaml()).generator
    assert loaded.campaign.spec.variables == x.generator.campaign.spec.variables
    assert loaded.suggest(2) == x.generator.suggest(2)


def check_a_dump_is_loaded_by_another_program():
    x = xopt(Generator(PROBLEM))
    x.step()
    Path("dump.yaml").write_text(x.yaml().replace("__main__.bowl", "copy.copy"))
    code = (
        "from sondage.integrations.gest import Generator; from xopt import Xopt;"
        "Generator.register(); assert len(Xopt.from_file('dump.yaml').generator.data) == 1"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def check_a_dump_that_cannot_hold_a_function():
    generator = Generator(PROBLEM, rules=[lambda at: at["x"] > 0])
    x = xopt(generator)
    x.step()
    with pytest.raises(ValueError, match="could not hold this generator's rules"):
        Xopt.from_yaml(x.yaml())
    again = Xopt.from_dict(yaml.safe_load(x.yaml()) | {"generator": generator})
    assert len(again.generator.campaign.runs) == 1


def check_the_how_to():
    page = (Path(__file__).parents[1] / "docs/integrations.md").read_text(encoding="utf-8")
    blocks, names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    exec(blocks[0] + next(code for code in blocks if "from xopt" in code), names)
    assert len(names["xopt"].generator.campaign.runs) == 15


if __name__ == "__main__":
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                check()
            print(name, "passed")
