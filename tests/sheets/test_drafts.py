"""`init --from` writes what the sheet's owner would have, or asks."""

from pathlib import Path

import pytest

import sondage as sd

MESSY = Path(__file__).parents[3] / "shared" / "data" / "messy"


def table(headings, row, count=9):
    Path("s.csv").write_text("\n".join([headings, *map(row, range(count))]), encoding="utf-8")
    return "s.csv"


def drafted(sondage, *words):
    sondage("init", "--from", *words)
    spec = sd.Campaign.open(".").spec
    return list(spec.variables), spec.goal.result


def test_each_column_is_shown_with_its_role(sondage):
    file = table(
        "Entry,Date,ligand,ligand CAS,MW,temp,Expected yield,conversion,Yield,priority",
        lambda i: (
            f"{i},2024-05-0{i + 1},L{i % 3},10{i % 3}-11-1,{300 + i % 3},{40 + 7 * i},"
            f"{30 + i},{50 + i},{'PENDING' if i > 8 else 20 + i},{i % 2}"
        ),
        12,
    )
    roles = {c["heading"]: c["role"] for c in sondage.json("init", "--from", file)["columns"]}
    assert roles == {
        **dict.fromkeys(["Entry", "Date", "ligand CAS", "MW"], "label"),
        **dict.fromkeys(["ligand", "temp"], "setting"),
        **dict.fromkeys(["conversion", "Yield"], "result"),
        **dict.fromkeys(["Expected yield", "priority"], "left out"),
    }
    assert sd.Campaign.open(".").goal == sd.Maximize("Yield")
    assert len(sondage.json("import", file)["added"]) == 12


@pytest.mark.parametrize(
    "results",
    [
        "value",
        "size",
        "Yield loss",
        "conversion,Byproduct yield",
        "impurity",
        "NMR yield,isolated yield",
        "conversion,selectivity",
    ],
)
def test_a_goal_that_is_not_plain_is_asked_for(results, sondage):
    file = table(f"temp,{results}", lambda i: f"{i}" + f",{i * i % 7}" * (results.count(",") + 1))
    assert "--maximize" in sondage("init", "--from", file, status=2).err
    assert not Path("campaign.toml").exists()
    goal = results.split(",")[-1]
    assert drafted(sondage, file, "--minimize", goal) == (["temp"], goal)


@pytest.mark.parametrize(
    ("headings", "row"),
    [
        ("temp,probe,yield", lambda i: f"{10 * i},{10 * i + i % 2},{i}"),
        ("temp,yield,time", lambda i: f"{10 * i},{i},{i % 3}"),
    ],
)
def test_settings_that_are_not_plain_are_asked_for(headings, row, sondage):
    assert "--setting" in sondage("init", "--from", table(headings, row), status=2).err
    assert drafted(sondage, "s.csv", "--setting", "temp") == (["temp"], "yield")


def test_numbering_readbacks_and_units_in_cells(sondage):
    file = table(
        "Batch,Scan,Target temp,time,Ring current (mA),Product mass (mg),Target yield,yield",
        lambda i: (
            f"{i // 2},{i},{40 + i * i} °C,{i % 2 + 1} {'h' if i else 'min'},20{i},{i},90,{i}"
        ),
        4,
    )
    assert drafted(sondage, file) == (["Target temp", "time"], "yield")
    assert sd.Campaign.open(".").variables["time"] == sd.Real(1, 120, unit="min")


def test_a_mixture_gets_its_rule_and_a_summary_row_no_say(sondage):
    rows = [f"{10 * i},{100 - 10 * i},{i * i % 5},{i}" for i in range(9)] + ["Total,,,36"]
    sondage("init", "--from", table("oil (%),water (%),time,yield", rows.__getitem__, 10))
    campaign = sd.Campaign.open(".")
    assert campaign.rules == ("oil + water == 100",)
    assert campaign.variables["oil"] == sd.Real(0, 80, unit="%", column="oil (%)")


@pytest.mark.skipif(not MESSY.exists(), reason="the real files are not part of the project")
@pytest.mark.parametrize(
    ("pattern", "answers", "settings", "goal", "rows"),
    [
        ("reizman*", [], "catalyst t_res temperature catalyst_loading", "yld", 96),
        ("ch_*", [], "Solvent Ligand ResT Temp Mol%", "Yield", 23),
        (
            "lnp*",
            [["--maximize", "Drug_loading"]],
            "Drug_input Solid_lipid Solid_lipid_input Liquid_lipid_input Surfactant_input",
            "Drug_loading",
            128,
        ),
        ("cu_*", [["--map", "mutrans"]], "energy", "mutrans", 408),
        ("reactor*", [["--map", "T_cal"], ["--setting", "T_fs"]], "T_fs", "T_cal", 1662),
    ],
)
def test_real_files(pattern, answers, settings, goal, rows, sondage):
    words = [next(MESSY.glob(pattern))]
    for answer in answers:
        assert answer[0] in sondage("init", "--from", *words, status=2).err
        words += answer
    assert drafted(sondage, *words) == (settings.split(), goal)
    assert len(sondage.json("import", words[0])["added"]) == rows
    sondage("ask")
