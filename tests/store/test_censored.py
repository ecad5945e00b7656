"""Readings like "<0.05" keep their sign, through every interface."""

import copy
import json
import pickle
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from serving import served

import sondage as sd
from sondage.results import Censored, side_of

SHEET = "x,y\n1,3.27\n2,<0.05\n3,0.05\n4,>99\n5,41.83\n6,n.d.\n"
READ = [3.27, "<0.05", 0.05, ">99", 41.83, "<0.02"]


def campaign_of(path=None, x=(0, 10), **result):
    result = {"unit": "%", "detection_limit": 0.02} | result
    return sd.Campaign({"x": x}, sd.Minimize("y"), results={"y": sd.Result(**result)}, path=path)


def held(campaign, name="y"):
    return campaign.table(doubts=False)[name]


def saved(text, name="s.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def filled(path=None):
    campaign = campaign_of(path)
    campaign.tell([{"x": x, "y": y} for x, y in enumerate(READ, 1)])
    return campaign


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_value_is_told_from_its_number_and_from_the_other_side():
    below = Censored(0.05, -1)
    assert len({below, Censored(0.05, -1), Censored(0.05, 1), 0.05}) == 3
    assert below != 0.05 != below != Censored(0.05, 1)
    assert [str(below), repr(Censored(99, 1)), f"{below:.1e}"] == ["<0.05", ">99", "<5.0e-02"]
    assert (float(below), side_of(below), side_of(float(below))) == (0.05, -1, 0)
    assert pickle.loads(pickle.dumps(below)) == copy.copy(below) == copy.deepcopy(below) == below


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        ("<0.05|< 0.05| <.05|≤0.05|<=0.05|=<0.05|<5e-2|\uff1c0.05", "<0.05"),
        (">99|≥ 99|>=99.0|>99 %|>99%", ">99"),
        ("n.d.|ND|N.D.|n. d.|N/D|Not Detected|non-detect|undetected|bdl|B.D.L.", "<0.02"),
        ("<LOD|< LoD|<DL|<MDL|≤LOD|below LOD|below the detection limit", "<0.02"),
    ],
)
def test_spellings(spellings, expected):
    rows = [{"x": i, "y": spelling} for i, spelling in enumerate(spellings.split("|"))]
    told, imported = campaign_of(), campaign_of()
    told.tell(rows)
    imported.tell(saved(pd.DataFrame(rows).to_csv(index=False)))
    assert held(told) == held(imported) == [expected] * len(rows)
    assert set(held(told, "status")) == set(held(imported, "status")) == {"done"}


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"y": "n.d."}, "no detection_limit"),
        ({"y": "< LOD"}, "no detection_limit"),
        ({"y": "<LOQ"}, "not the detection limit"),
        ({"y": ">ULOQ"}, "not the detection limit"),
        *(({"y": y}, "a number") for y in ("<", "<<5", "<nan", "<-", "<5 or so", "<>5")),
        ({"y": "<1e999"}, "finite"),
        ({"x": "<5"}, "Only a result"),
        ({"y_sd": "<0.1"}, "Only a result"),
        ({"y_var": "n.d."}, "Only a result"),
    ],
)
def test_refusals(cells, words):
    campaign, row = campaign_of(detection_limit=None), {"x": 1, "y": 2} | cells
    for data in (row, saved(pd.DataFrame([row]).to_csv(index=False))):
        with pytest.raises(sd.SondageError, match=words):
            campaign.tell(data)
    assert not campaign.history()


def test_a_level_may_look_censored():
    campaign = campaign_of(x=["<45", "Nd"])
    campaign.tell(saved("x,y\nNd,n.d.\n<45,<1\n<45,7\n<1: a trace was seen\n"))
    assert (held(campaign, "x"), held(campaign)) == (["Nd", "<45", "<45"], ["<0.02", "<1", 7])


def test_only_a_bound_that_rules_out_all_that_is_possible_is_impossible():
    campaign = campaign_of(possible=(0, 100))
    readings = ["<150", ">-50", "<0", ">100", 0.001, ">150", "<-50"]
    statuses = campaign.tell([{"x": 1, "y": y} for y in readings])
    assert list(statuses.values()) == ["done"] * 5 + ["impossible"] * 2
    assert held(campaign) == readings
    counts = campaign_of(noise="counts")
    assert counts.tell([{"x": 1, "y": "<3"}, {"x": 1, "y": ">0"}]) == {1: "done", 2: "done"}
    with pytest.raises(sd.SondageError, match="cannot be negative: <0"):
        counts.tell({"x": 1, "y": "<0"})


@pytest.mark.parametrize(
    "options",
    [
        {"detection_limit": "0.05"},
        {"detection_limit": 0, "possible": (0, 1)},
        {"detection_limit": 0, "log": True},
    ],
)
def test_a_detection_limit_is_checked(options):
    with pytest.raises(sd.SondageError, match="detection_limit"):
        sd.Result(**options)


@pytest.mark.parametrize("log", [True, False, None])
def test_the_keys_survive_the_file(log, sondage):
    campaign_of("c", log=log)
    assert sd.Campaign.open("c").results["y"] == sd.Result(unit="%", detection_limit=0.02, log=log)
    keys = json.loads(sondage("schema").out)["properties"]["results"]["additionalProperties"]
    assert keys["properties"]["log"] == {"anyOf": [{"type": "boolean"}]}
    assert keys["properties"]["detection_limit"] == {"anyOf": [{"type": "number"}]}


def test_telling_again_and_fixing():
    campaign = filled()
    campaign.tell({"run": 2, "y": "≤ 0.050"})
    assert len(campaign.history()) == 7
    for run, other in ((2, 0.05), (2, ">0.05"), (3, "<0.05")):
        with pytest.raises(sd.SondageError, match="different result"):
            campaign.tell({"run": run, "y": other})
    campaign.fix(3, {"y": "<0.05"})
    campaign.fix(4, {"x": 4.5}, request_id="a")
    campaign.fix(4, {"y": ">99"}, request_id="b")
    assert held(campaign)[1:4] == ["<0.05", "<0.05", ">99"]
    assert campaign.history()[7]["text"] == "Fixed run 3: y from 0.05 to <0.05."


def test_the_log_and_its_copies():
    campaign = filled("c")
    with closing(sqlite3.connect("c/campaign.sqlite")) as db:
        (body,) = db.execute("SELECT body FROM events WHERE position = 2").fetchone()
    assert json.loads(body)["results"] == {"y": "<0.05"}
    campaign.backup("b")
    campaign.backup("b")
    for other in (sd.Campaign.open("c"), sd.Campaign.open("b"), sd.Campaign.salvage("c", "s")):
        assert held(other) == READ
        assert other.tell({"run": 2, "y": "<0.05"}) == {2: "done"}


def test_the_model_is_given_bounds_and_sides():
    seen = filled()._asker.now().models.observed["y"]
    assert seen.values.tolist() == [3.27, 0.05, 0.05, 99, 41.83, 0.02]
    assert seen.sides.tolist() == [0, -1, 0, 1, 0, -1]


def test_a_bound_is_converted_and_a_detection_limit_is_not():
    campaign = campaign_of("c", unit="mg")
    campaign.tell(saved("x,y (g)\n1,<0.05\n2,n.d.\n3,> 20 µg\n4,0.5\n"))
    assert held(campaign) == ["<50", "<0.02", ">0.02", 500]
    campaign.results = {"y": sd.Result(unit="g")}
    campaign.tell({"x": 5, "y": "<1 g"})
    assert held(sd.Campaign.open("c")) == ["<0.05", "<2e-05", ">2e-05", 0.5, "<1"]


def test_decimal_commas():
    campaign = campaign_of()
    campaign.tell(saved("x;y\n1;<0,05\n2;1,250\n3;>1,500\n"))
    assert held(campaign) == ["<0.05", 1.25, ">1.5"]
    with pytest.raises(sd.SondageError, match=r"could be 1\.200 or 1200"):
        campaign_of().tell(saved("x;y\n1;>1,200\n2;7\n"))


def test_a_sign_in_a_number_format():
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    forms = ['"<"0.00', r"\>\ 0%", '[<0.1]"<"0.0;0.00', "0.00"]
    for row, form in enumerate(forms, 2):
        book.active.append([row, 5 if row != 3 else 0.99])
        book.active.cell(row, 2).number_format = form
    book.save("s.xlsx")
    campaign = campaign_of()
    campaign.tell("s.xlsx")
    assert held(campaign) == ["<5", ">99", 5, 5]


def test_a_mean_row_leaves_censored_cells_out_as_a_spreadsheet_does():
    campaign = campaign_of()
    campaign.tell(saved("id,x,y\na,1,2\nb,2,<1\nc,3,4\nMean,2,3\n"))
    assert held(campaign) == [2, "<1", 4]


def test_importing_again():
    campaign = campaign_of()
    campaign.import_table(saved(SHEET))
    header, *rows = SHEET.replace("<0.05", "≤ 0.05").splitlines()
    for again in (saved(SHEET), saved("\n".join([header, *rows[::-1]]), "sorted.csv")):
        assert len(campaign.import_table(again).unchanged) == 6
    assert held(campaign) == READ
    mended = campaign.import_table(saved(SHEET.replace("3,0.05", "3,<0.05")))
    assert mended.changed == ["Row 4 changed run 3: y from 0.05 to <0.05."]


def test_equal_bounds_do_not_make_a_second_plate_the_first():
    campaign = campaign_of()
    campaign.import_table(saved("x,y\n1,<0.0125\n2,>99.95\n3,35\n", "first.csv"))
    second = saved("x,y\n1,<0.0125\n2,>99.95\n4,38\n", "second.csv")
    with pytest.raises(sd.SondageError, match="could be new measurements"):
        campaign.import_table(second)


@pytest.mark.parametrize("name", ["runs.csv", "runs.tsv", "runs.xlsx"])
def test_exports_come_back(name):
    campaign, other = filled(), campaign_of(detection_limit=None)
    campaign.tell([{"x": 7, "y": "<1.234"}, {"x": 8, "y": f">{1 / 3}"}])
    campaign.export(name)
    campaign.export(name)
    assert len(campaign.import_table(name).unchanged) == 8
    other.tell(name)
    assert held(other) == [*READ, "<1.234", f">{1 / 3}"]


def test_the_frame_of_runs():
    runs, other = filled().runs, campaign_of()
    assert (runs.y.tolist(), runs.x.dtype) == (READ, float)
    other.tell(runs.drop(columns="run"))
    other.tell(runs)
    assert held(other) == READ


def test_the_loop():
    campaign, answers = campaign_of(), iter(["<0.05", {"y": ">99"}, "n.d."])
    campaign.run(lambda run: next(answers), runs=3)
    assert held(campaign) == ["<0.05", ">99", "<0.02"]
    with pytest.raises(sd.SondageError, match="no detection_limit"):
        campaign_of(detection_limit=None).run(lambda run: "n.d.", runs=1)


def test_the_commands(sondage):
    campaign_of(".")
    sondage("tell", "x=1", "y=<=0.05")
    sondage("tell", "x=2", "y=99")
    sondage("fix", 2, "y=>99")
    assert [row["y"] for row in sondage.json("runs")] == ["<0.05", ">99"]
    assert sondage("runs").out.split()[-1] == ">99"
    assert sondage.json("log")[1]["results"] == {"y": "<0.05"}


def test_a_measuring_command(sondage, caplog):
    results = {"y": sd.Result(), "z": sd.Result()}
    campaign = sd.Campaign({"x": (0, 1)}, sd.Minimize("y"), results=results, path=".")
    outputs = ["warming up\n< 0.05", '{"y": ">99", "z": "n.d."}', "n.d."]
    code = f"import json; print({outputs}[json.loads(input())['run'] - 1])"
    printed = sondage("run", "-n", 3, "--", sys.executable, "-c", code)
    assert held(campaign)[:2] == ["<0.05", ">99"]
    assert 'z is "n.d.", but has no detection_limit' in caplog.text
    assert 'y is "n.d.", but has no detection_limit' in printed.err
    assert held(campaign, "status") == ["done", "done", "failed"]


def test_a_draft_and_a_replay(sondage):
    rows = ["<45,30,<5,n.d.", ">45,40,n.d.,<1", "<45,50,ND,<1", ">45,60,71,<1"]
    sheet = saved("\n".join(["mesh,temp,yield,impurity", *rows]))
    sondage("init", "--from", sheet)
    campaign = sd.Campaign.open(".")
    assert campaign.variables["mesh"].choices == ("<45", ">45")
    assert "detection_limit" in sondage("import", sheet, status=2).err
    campaign.results = dict.fromkeys(campaign.results, sd.Result(detection_limit=0.5))
    campaign.variables = dict(campaign.variables) | {"temp": sd.Levels([30, 40, 50, 60])}
    sondage("run", "-n", 4, "--replay", sheet)
    assert sorted(map(str, held(campaign, "yield"))) == ["71.0", "<0.5", "<0.5", "<5"]
    assert sorted(held(campaign, "impurity")) == ["<0.5", "<1", "<1", "<1"]


def test_the_service(tmp_path):
    campaign_of("c")
    with served(tmp_path / "c") as client:
        body = {"x": 1, "y": "<0.05", "request_id": "a"}
        for _ in range(2):
            assert client.post("/api/tell", json=body).json() == {"run": 1, "status": "done"}
        assert client.post("/api/tell", json=body | {"y": 0.05}).status_code == 409
        assert [row["y"] for row in client.get("/api/runs").json()] == ["<0.05"]
        client.post("/api/fix", json={"run": 1, "changes": {"y": "n.d."}})
        assert [row["y"] for row in client.get("/api/runs").json()] == ["<0.02"]


def test_a_generator_knows_its_records_again():
    from gest_api.vocs import VOCS

    from sondage.integrations.gest import Generator

    vocs = VOCS(
        variables={"x": [0, 1]},
        objectives={"y": "MINIMIZE"},
        constraints={"c": ["LESS_THAN", 1]},
        observables={"t"},
    )
    generator = Generator(vocs, results={"y": sd.Result(detection_limit=0.02)})
    records = [
        {"x": 0.1, "y": "n.d.", "c": "< 0.5", "t": "≥ 7"},
        {"x": 0.2, "y": 3.0, "c": -float("inf"), "t": 1.0},
    ]
    generator.ingest(records)
    generator.add_data(pd.DataFrame(records))
    campaign = generator.campaign
    assert [held(campaign, name)[0] for name in "yct"] == ["<0.02", "<0.5", ">7"]
    assert held(campaign, "run") == [1, 2]


def test_figures_have_triangles():
    campaign = campaign_of(log=True)
    readings = ["<0.5", 1.1, 1.9, 3.2, 3.9, 5.1, ">5.5"]
    campaign.tell([{"x": x, "y": y} for x, y in enumerate(readings)])
    traces = {trace.name: trace for trace in campaign.plot.progress().data}
    below, above = traces["Below this value"], traces["Above this value"]
    assert (below.marker.symbol, below.y) == ("triangle-down", (0.5,))
    assert (above.marker.symbol, above.hovertext) == ("triangle-up", ("Run 7: &gt;5.5 %",))
    assert traces["Reading"].x == (2, 3, 4, 5, 6)
    symbols = {
        trace.marker.symbol for trace in campaign.plot.backward().data if trace.xaxis == "x2"
    }
    assert {"triangle-left", "triangle-right"} <= symbols
    assert campaign.document().data["y"] == readings


def test_triangles_in_a_plane():
    goals = [sd.Maximize("a"), sd.Minimize("b")]
    campaign = sd.Campaign({"x": (0, 9), "z": (0, 9)}, goals)
    pairs = [(1, "<1"), (2, 2), (">3", 3), (">3", "<1")]
    campaign.tell([{"x": i, "z": i % 2, "a": a, "b": b} for i, (a, b) in enumerate(pairs)])
    front, plane = campaign.plot.front().data[0], campaign.plot.pairs("b").data[0]
    assert front.marker.symbol == ("triangle-down", "circle", "triangle-right", "triangle-se")
    assert plane.marker.symbol == ("triangle-down", "circle", "circle", "triangle-down")
