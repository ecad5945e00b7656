"""The generator, with records as Xopt and libEnsemble send them."""

from copy import deepcopy
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
import pytest
from gest_api.vocs import VOCS, ContextualVariable, ContinuousVariable
from pydantic import TypeAdapter

import sondage as sd
from sondage.integrations.gest import Generator


def vocs(**changes):
    return VOCS(**{"variables": {"x": [0, 1]}, "objectives": {"f": "MAXIMIZE"}} | changes)


def column(generator, name):
    return generator.campaign.table(doubts=False)[name]


def test_every_kind_of_variable_goes_out_and_comes_back_as_it_was_given():
    sets = {"gain": {0.5, 2.0}, "gas": {"N2", "Ar"}, "on": {True, False}, "odd": {1, "1", None}}
    variables = sets | {"n": ContinuousVariable(domain=[1, 9], dtype=int)}
    generator = Generator(vocs(variables=variables, constants={"mode": "fast"}), rules=["n > 2"])
    points = generator.suggest(8)
    for name, values in sets.items():
        assert {repr(point[name]) for point in points} == set(map(repr, values))
    assert all(type(p["n"]) is int and p["n"] > 2 and p["mode"] == "fast" for p in points)
    generator.ingest([point | {"f": 1.0} for point in points])
    assert column(generator, "status") == ["done"] * 8
    assert not any(name.endswith("_requested") for name in generator.campaign.table(doubts=False))


def test_objectives_constraints_and_observables():
    limits = {"a": ["LESS_THAN", 1], "b": ["GREATER_THAN", 2], "c": ["BOUNDS", 3, 4]}
    objectives = {"f": "MAXIMIZE", "g": "MINIMIZE"}
    given = vocs(objectives=objectives, constraints=limits, observables={"t", "image", "f_var"})
    generator = Generator(given, results={"a": sd.Result(unit="K")})
    spec = generator.campaign.spec
    assert spec.goals == (sd.Maximize("f"), sd.Minimize("g"))
    assert spec.limited == {"a": (-np.inf, 1), "b": (2, np.inf), "c": (3, 4)}
    assert spec.results["a"].unit == "K"
    outputs = dict.fromkeys("fgabct", 1.0) | {"f_var": 0.25, "image": np.eye(2)}
    generator.ingest([generator.suggest()[0] | outputs])
    assert (column(generator, "t"), column(generator, "f_var")) == ([1.0], [0.25])
    assert Generator(vocs(objectives={"f": "EXPLORE"})).campaign.goal == sd.Map("f")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"objectives": {}}, "needs an objective"),
        ({"objectives": {"f": "EXPLORE", "g": "EXPLORE"}}, "only goal"),
        ({"variables": {"x": [0, 1], "t": "CONTEXTUAL"}}, "t: It needs a finite domain"),
        ({"variables": {"x": ContinuousVariable(domain=[0, 1], dtype=(float, (3,)))}}, "an array"),
        ({"variables": {"x": ContinuousVariable(domain=[0, 1], dtype=(3,))}}, "an array"),
    ],
)
def test_what_cannot_be_done_is_refused(changes, words):
    with pytest.raises(sd.SondageError, match=words):
        Generator(vocs(**changes))


def test_a_budget_is_the_hosts():
    with pytest.raises(sd.SondageError, match="cannot stop its host"):
        Generator(vocs(), stop=sd.Stop(runs=5))


def test_a_context_is_asked_for_and_not_suggested():
    variables = {"x": [0, 1], "t": ContextualVariable(domain=[0, 9])}
    generator = Generator(vocs(variables=variables), context=lambda: {"t": 4})
    assert generator.suggest()[0].keys() == {"x", "_id"}
    assert column(generator, "t") == [4]


def test_records_as_xopt_sends_them():
    original = Generator(vocs())
    generator = deepcopy(original)
    a, b, c = generator.suggest(3)
    rows = [a | {"f": 1, "f_var": 0.1}, b | {"xopt_error": True}, {"x": 0.123, "f": 2}]
    table = pd.DataFrame(rows).assign(xopt_runtime=0.1)  # which turns the ids into floats
    for _ in range(2):
        generator.ingest(table.to_dict("records"))
    generator.ingest([c | {"xopt_error": True, "xopt_error_str": "Traceback"}])
    assert column(generator, "status") == ["done", "failed", "failed", "done"]
    assert column(original, "run") == []
    with pytest.raises(sd.SondageError, match="exclude"):
        generator.data = table[:1]


def test_equal_outside_data_are_repeats_unless_the_folder_held_them(tmp_path):
    rows = [{"x": 0.1, "f": 1.0}, {"x": 0.1, "f": 1.0}, {"x": 0.1, "f": 1.5}]
    generator = Generator(vocs(), path=tmp_path)
    for row in rows:
        generator.ingest([row])
    again = deepcopy(Generator(vocs(), path=tmp_path))
    again.ingest([{name: np.float64(v) for name, v in row.items()} for row in rows])
    assert column(again, "f") == [1.0, 1.0, 1.5]
    again.ingest(rows[2:])
    assert column(again, "f") == [1.0, 1.0, 1.5, 1.5]


def test_outside_data_at_an_open_runs_settings_leave_room_for_its_own_result():
    generator = Generator(vocs())
    _, point = generator.suggest(2)
    generator.ingest([{"x": point["x"], "f": 1.0}])
    assert column(generator, "status") == ["open", "cancelled", "done"]
    generator.ingest([point | {"f": 2.0}])
    assert column(generator, "f")[1:] == [2.0, 1.0]


@pytest.mark.parametrize("folder", ["first", "another"])
def test_a_restart_from_xopts_table(folder, tmp_path):
    first = Generator(vocs(), path=tmp_path / "first")
    rows = [point | {"f": point["x"] / 7} for point in first.suggest(4)]
    first.ingest(rows[:3])
    table = pd.read_csv(StringIO(pd.DataFrame(rows[::-1]).to_csv(float_format="%.15g")))
    again = Generator(vocs(), path=tmp_path / folder)
    for _ in range(2):
        again.add_data(table)
    assert column(again, "status") == ["done"] * 4
    assert column(again, "f") == pytest.approx([x / 7 for x in column(again, "x")])


def test_a_table_that_predates_a_fix_is_refused():
    generator = Generator(vocs())
    generator.ingest(rows := [generator.suggest()[0] | {"f": 63.0}])
    generator.campaign.fix(1, {"f": 36.0})
    with pytest.raises(sd.SondageError, match="different result"):
        generator.add_data(pd.DataFrame(rows))
    assert column(generator, "f") == [36.0]


@pytest.mark.parametrize(
    ("bad", "words"),
    [({"f": np.inf}, "finite"), ({"F": 1}, "has no f"), ({"f": 1, "_id": 99}, "no run 99")],
)
def test_a_bad_record_does_not_cost_the_others(bad, words):
    generator = Generator(vocs())
    a, b, c = generator.suggest(3)
    with pytest.raises(sd.SondageError, match=f"1 of 3 .*{words}"):
        generator.ingest([a | {"f": 1}, b | bad, c | {"f": np.nan}])
    assert column(generator, "status") == ["done", "open", "failed"]


def test_a_batch_is_whole_or_refused():
    generator = Generator(vocs(variables={"x": {1, 2, 3}}))
    with pytest.raises(sd.Exhausted, match="Only 3"):
        generator.suggest(4)
    assert generator.suggest(0) == []
    assert {point["x"] for point in generator.suggest(3)} == {1, 2, 3}


def test_finalizing_cancels_its_own_points_and_takes_a_late_result():
    generator = Generator(vocs())
    generator.campaign.ask()
    late, _ = generator.suggest(2)
    generator.finalize()
    generator.ingest([late | {"f": 1}])
    assert column(generator, "status") == ["open", "done", "cancelled"]


@pytest.mark.parametrize("limit", [["LESS_THAN", 2], ["GREATER_THAN", 2]])
def test_an_infinite_constraint_is_broken_or_kept(limit):
    generator = Generator(vocs(constraints={"c": limit}))
    outward = 1 if limit[0] == "LESS_THAN" else -1
    beyond = [np.inf, -np.inf, 5, 1e300]
    points = zip(generator.suggest(4), [1, 2, 3, -np.inf], beyond, strict=True)
    rows = [point | {"f": f, "c": 2 + outward * by} for point, f, by in points]
    generator.ingest(rows)
    generator.ingest([{"x": 0.5, "f": 4, "c": 2 + outward * 50}])
    generator.ingest(rows)
    assert column(generator, "status") == ["failed", "done", "done", "failed", "done"]
    assert column(generator, "cause")[0] == "conditions"
    assert column(generator, "f")[:3] == [1, 2, 3]
    assert column(generator, "c")[1] == 2 - outward * 5


@pytest.mark.parametrize("is_spread", [True, False])
@pytest.mark.parametrize(
    ("outputs", "readings"),
    [
        ({"f": [3.0, 3.0, np.nan, 5.0]}, [3, 3, 5]),
        ({"f": 3.0, "profile": np.arange(5.0)}, [3]),
        ({"f": 3.0, "unlisted": np.zeros(5)}, [3]),
    ],
)
def test_shots_are_repeats_and_traces_are_not(outputs, readings, is_spread):
    generator = Generator(vocs(observables={"profile"}))
    points = [*generator.suggest(), {"x": 0.123}]
    table = pd.DataFrame([point | outputs | {"xopt_runtime": 0.1} for point in points])
    if is_spread:
        table = table.explode([name for name, value in outputs.items() if np.ndim(value)])
    for _ in range(2):
        generator.ingest(table.to_dict("records"))
    generator.add_data(table)
    assert column(generator, "f") == readings * 2
    assert column(generator, "x") == [point["x"] for point in points for _ in readings]
    assert np.isnan(column(generator, "profile")).all()


def test_shots_need_only_their_id():
    generator = Generator(vocs())
    (point,) = generator.generate(1)
    generator.ingest([{"_id": point["_id"], "f": [1, 2]}])
    assert (column(generator, "x"), column(generator, "f")) == ([point["x"]] * 2, [1, 2])


@pytest.mark.parametrize("is_kept", [True, False])
def test_edits_to_the_vocs_are_followed(is_kept, tmp_path):
    generator = Generator(vocs(), seed=5, path=tmp_path if is_kept else None)
    *points, late = generator.suggest(7)
    generator.ingest([point | {"f": point["x"]} for point in points])
    generator.vocs.variables["x"].domain[0] = 0.8
    generator.vocs.objectives["f"] = "MINIMIZE"
    generator.ingest([late | {"f": late["x"]}])
    assert all(0.8 <= point["x"] <= 1 for point in generator.suggest(3))
    assert generator.campaign.best().at["x"] == pytest.approx(0.8, abs=0.02)
    assert (column(generator, "status")[:7], generator.campaign.spec.seed) == (["done"] * 7, 5)
    generator.vocs = vocs(variables={"x": [0, 9]}, constraints={"c": ["LESS_THAN", 1]})
    generator.ingest([{"x": 8, "f": 8, "c": 0.5}])
    assert column(generator, "c")[-1] == 0.5


@pytest.mark.parametrize("variables", [{"gas": {"N2", "Ar"}, "y": [0, 1]}, {"gas": {"He", "Ne"}}])
def test_an_edit_that_the_runs_do_not_fit_stops_only_the_asking(variables):
    generator = Generator(original := vocs(variables={"gas": {"N2", "Ar"}}))
    (point,) = generator.suggest()
    generator.vocs = vocs(variables=variables)
    generator.ingest([point | {"f": 1}])
    with pytest.raises(sd.SondageError, match="cannot follow the edit"):
        generator.suggest()
    generator.vocs = original
    generator.suggest()
    assert column(generator, "status") == ["done", "open"]


def test_a_table_from_before_a_range_was_narrowed():
    generator = Generator(vocs())
    with pytest.warns(UserWarning, match="1 records lie far outside"):
        generator.add_data(pd.DataFrame({"x": [0.5, 7], "f": [1, 2]}))
    assert column(generator, "f") == [1]


def test_a_dump_makes_the_same_generator_and_doubles_no_run(tmp_path):
    options = {"seed": 3, "rules": ["x > 0.1"], "model": sd.Model(kernel="matern52")}
    options |= {"results": {"f": sd.Result(unit="mm")}, "path": tmp_path}
    generator = Generator(vocs(constraints={"c": ["LESS_THAN", 0]}), **options)
    points = [*generator.suggest(2), {"x": 1 / 3}]
    generator.ingest(rows := [point | {"f": point["x"] / 7e3, "c": -np.inf} for point in points])
    again = Generator.model_validate(TypeAdapter(Any).dump_python(generator, mode="json"))
    again.add_data(pd.read_json(StringIO(pd.DataFrame(rows).to_json()), precise_float=True))
    assert again.model_dump() == generator.model_dump()
    assert again.model_dump().keys() == {"vocs", *options}
    assert column(again, "f") == [row["f"] for row in rows]


def test_a_dump_says_what_it_could_not_hold():
    dump = Generator(vocs(), rules=[lambda at: at["x"] > 0.5]).model_dump()
    with pytest.raises(sd.SondageError, match="could not hold this generator's rules"):
        Generator.model_validate(dump)
