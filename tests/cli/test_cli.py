"""The command line, the simulators behind it, and the files that it reads and writes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.simulators import flow
from sondage.simulators.snar import react

SPEC = """
rules = ["lambda <= 0.9"]
[variables]
lambda = { low = 0, high = 1, step = 0.1, column = "λ /nm" }
solvent = ["THF", "=SUM(A1)"]
[goal]
maximize = "yield"
"""


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def test_a_campaign_by_hand(sondage):
    sondage("init", "flow")
    assert "left as it is" in sondage("init", "flow", status=2).err
    assert "no campaign.toml" in sondage("ask", status=2).err
    assert "none yet" in sondage("-C", "flow", "status").out
    assert sondage("-C", "flow", "ask", "-n", 3).out.count("Initial design") == 3
    sondage("-C", "flow", "tell", 1, "yield=81", "temp=116.3")
    sondage("-C", "flow", "tell", "yield=40", "conc=0.5", "ratio=2", "temp=60", "solvent=THF")
    assert "Open: run 3" in sondage("-C", "flow", "status").out
    sondage("-C", "flow", "export", "runs.csv")
    runs = pd.read_csv("runs.csv")
    assert {"conc (M)", "temp (°C)", "temp_requested (°C)", "yield (%)"} < set(runs)
    runs.columns = [heading.partition(" (")[0] for heading in runs]
    assert list(runs) == list(sd.Campaign.open("flow").runs)
    assert runs.status.tolist() == ["done", "open", "open", "done"]
    assert (runs.temp[0], runs["yield"][0]) == (116.3, 81)


def test_json_for_programs(sondage):
    write("campaign.toml", SPEC)
    first, second = sondage.json("ask", "-n", 2)
    assert list(first) == ["run", "lambda", "solvent", "why", "expected"]
    assert sondage.json("tell", 1, "yield=5") == {"run": 1, "status": "done"}
    status = sondage.json("status")
    assert status["best"]["at"] == {"lambda": first["lambda"], "solvent": first["solvent"]}
    assert [run["run"] for run in status["pending"]] == [second["run"]]
    assert status["advice"]["stop"] is False


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tell", 1, "yeild=5"], 'Did you mean "yield"'),
        (["tell", 7, "yield=5"], "no run 7"),
        (["tell", 1, "yield=inf"], "finite"),
        (["tell", 1, "yield"], "like yield=81"),
        (["tell", 1, "yield=1", "yield=2"], "each name once"),
        (["tell", 1], "No yield"),
        (["tell", "yield=5"], "No setting is given for lambda, solvent"),
        (["ask", "-n", 0], "at least 1"),
        (["export", "campaign.toml"], "must end in .csv"),
        (["run"], "either a command"),
        (["run", "-n", 1, "--", "./no-such-program"], "not found"),
        (["run", "--seed", 1, "--replay", "t.csv"], "do not apply"),
        (["run", "--replay", "t.csv"], "cannot be read"),
        (["demo", "wafr"], "not one of flow, wafer"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(sondage, words, message):
    write("campaign.toml", SPEC)
    sondage("ask")
    before = Path("campaign.sqlite").read_bytes()
    assert message in sondage(*words, status=2).err
    assert Path("campaign.sqlite").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[goal]", 'rules = ["lambda < 1"]\n[goal]', '"rules" has landed inside'),
        ('"yield"', '"yield"\nseed = 1', '"seed" has landed inside'),
        ("step", "stepp", '[variables] lambda: The key "stepp"'),
        ("low = 0, ", "", '"low" is missing'),
        ("low = 0", 'low = "0"', "low must be a finite number"),
        ("maximize", "maximise", 'Did you mean "maximize"'),
        ("rules", "rule", 'Did you mean "rules"'),
        ("[goal]", "[goal", "line 6"),
        ("[goal]", "[stop]\nruns = 0\n[goal]", "[stop]: runs must be"),
        ("[goal]", '[model]\nkernel = "rbf"\n[goal]', 'kernel "rbf" is not one of'),
        ("<= 0.9", ">= 9", 'satisfies "lambda >= 9"'),
    ],
)
def test_a_mistake_in_the_file_names_its_key(sondage, old, new, message):
    write("campaign.toml", SPEC.replace(old, new))
    assert message in sondage("ask", status=2).err


def test_text_stays_text_in_an_export_and_comes_back(sondage):
    write("campaign.toml", SPEC)
    sondage("tell", "lambda=0.5", "solvent==SUM(A1)", "yield=-3")
    sondage("export", "runs.csv")
    assert "'=SUM(A1),-3.0" in Path("runs.csv").read_text(encoding="utf-8")
    assert sd.Campaign.open(".").tell("runs.csv") == {1: "done"}


def test_the_loop_on_a_command(sondage):
    write("campaign.toml", SPEC)
    script = """
import json, sys
run = json.load(sys.stdin)
print("pumping")
print(json.dumps({"yield": 9 - (run["lambda"] - 0.6) ** 2 - (run["solvent"] == "THF")}))
print(0)
"""
    write("measure.py", script)
    status = sondage.json("run", "--runs", 14, "--", sys.executable, "measure.py")
    assert status["counts"] == {"done": 14}
    assert status["best"]["at"] == {"lambda": 0.6, "solvent": "=SUM(A1)"}


TABLE = "solvent,λ /nm,yield\nTHF,0.1,1\nTHF,0.1,1.5\nTHF,0.33,2\nTHF,0.7,4\nTHF,1,9\n"


def test_a_replay_reads_each_allowed_row_once_even_when_resumed(sondage):
    write("campaign.toml", SPEC)
    write("table.csv", TABLE)
    sondage("run", "--replay", "table.csv", "--runs", 2)
    assert "Nothing is left" in sondage("run", "--replay", "table.csv").out
    assert sorted(sd.Campaign.open(".").runs["yield"]) == [1, 1.5, 2, 4]


def test_a_replay_with_no_campaign_saves_nothing(sondage):
    write("table.csv", TABLE)
    assert sondage.json("run", "--replay", "table.csv")["best"]["observed"] == 9
    least = sondage.json("run", "--replay", "table.csv", "--minimize", "yield")
    assert least["best"]["at"] == {"solvent": "THF", "λ": 0.1}
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.7,4", "0,7,4", "Row 5 has 4 cells"),
        ("solvent", "yield", "more than one column"),
        ("0.7,4", "0.7,four", 'row 5, column "yield": "four"'),
    ],
)
def test_a_table_that_is_not_clean_is_refused_before_any_run(sondage, old, new, message):
    write("campaign.toml", SPEC.replace("lambda", '"λ /nm"').replace('rules = [""', '# ["'))
    write("table.csv", TABLE.replace(old, new))
    assert message in sondage("run", "--replay", "table.csv", status=2).err
    assert sondage.json("status")["runs"] == 0


@pytest.mark.parametrize(
    ("settings", "space_time_yield"),
    [((0.5, 1, 0.1, 30), 409.836), ((1, 2, 0.3, 90), 3141.187), ((2, 5, 0.5, 120), 35.8506)],
)
def test_the_reactor_matches_an_independent_solution(settings, space_time_yield):
    assert react(*settings).space_time_yield == pytest.approx(space_time_yield, rel=1e-5)
    assert react(1, 2, 0.3, 90).percent_yield == pytest.approx(83.017, abs=1e-3)


def test_the_e_factor_is_the_waste_for_each_mass_of_product():
    """All that goes in and is not product is waste, but for the HF that the model leaves out."""
    outlet = react(1, 2, 0.3, 90)
    product = 0.3 * outlet.percent_yield / 100 * 210.21
    assert outlet.e_factor == pytest.approx(
        (789 + 0.3 * (159.09 + 2 * 71.12 - 20) - product) / product, rel=2e-3
    )


@pytest.mark.slow
def test_the_demo_finds_good_conditions_and_the_garbage(sondage):
    printed = sondage("demo", "flow", "kept")
    runs, status = sd.Campaign.open("kept").runs, sondage.json("demo", "flow", "kept")
    assert printed.err.count("->") == len(runs) == status["runs"]
    assert flow.GARBAGE_RUN in status["suspicious"]
    assert status["true_yield"] > 90.5
    assert np.all(runs.conc * runs.equivalents <= 1.5 + 1e-9)


def test_help_works_without_loading_the_mathematics():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sondage", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "demo" in done.stdout
    assert "numpy" not in done.stderr


def test_the_runs_are_listed(sondage):
    results = {"y": sd.Result(), "area": sd.Result()}
    campaign = sd.Campaign({"x": (0, 1)}, sd.Maximize("y"), results=results, path=".")
    assert "No runs" in sondage("runs").out
    campaign.tell([{"x": 0.25, "y": 12.5}, {"x": 1, "area": 3}])
    assert sondage("runs").out.splitlines() == [
        "run  status  x     y",
        "1    done    0.25  12.5",
        "2    open    1     -",
    ]
    assert sondage.json("runs")[1] == {"run": 2, "status": "open", "x": 1, "y": None}
    assert "until it is told: 2." in sondage("status").out
    assert "Give a name" in sondage("tell", 2, 70, status=2).err
    assert 'area, y_sd, y_var. Did you mean "y"?' in sondage("tell", 2, "Y=70", status=2).err


def test_a_long_status_is_cut_short():
    campaign = sd.Campaign({"x": (0, 1)}, sd.Maximize("y"), initial_runs=40)
    campaign.ask(40)
    status = campaign.status()
    assert (len(status.lines), len(status.data["pending"])) == (27, 40)
    assert "There are more" in str(status)


def test_a_draft_says_what_it_took_for_settings(sondage):
    write("old.csv", "temp,ton,yield\n30,1,5\n60,2,9\n")
    assert "maximize yield by setting temp." in sondage("init", "--from", "old.csv").out
