"""Drives the generator with the real Xopt, which needs torch and so is no part of the tests."""

import re
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from gest_api.vocs import VOCS, ContextualVariable
from xopt import Evaluator, Xopt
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
