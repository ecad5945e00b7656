"""Files as people and instruments save them, and sheets that come back."""

import time
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sondage as sd
from sondage.tables import reader

SPEC = """
initial_runs = 6
[variables]
solvent = ["THF", "Me CN", "=A1"]
temp = { low = 30, high = 1500, unit = "°C" }
conc = { low = 0.1, high = 2, unit = "M" }
[results]
yield = { unit = "%", possible = [0, 100] }
[goal]
maximize = "yield"
"""
CLEAN = "solvent,temp,conc,yield\nTHF,60,0.5,81\nMe CN,1200,1.25,7.5\nTHF,60,0.5,79\n"
ROWS = [["THF", 60, 0.5, 81], ["Me CN", 1200, 1.25, 7.5], ["THF", 60, 0.5, 79]]
HEADINGS = ["solvent", "temp", "conc", "yield"]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def campaign(sondage):
    Path("campaign.toml").write_text(SPEC, encoding="utf-8")
    return sd.Campaign.open(".")


def saved(content, name="runs.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(rows, name="runs.xlsx", change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(name)
    return name


def held(campaign):
    return campaign.runs[HEADINGS].to_numpy().tolist()


def numbered(heading, prefix):
    return "\n".join(
        f"{f'{prefix}{i}' if i else heading},{row}" for i, row in enumerate(CLEAN.splitlines())
    )


FORMS = {
    "clean": CLEAN,
    "semicolons": GERMAN,
    "thousands": GERMAN.replace("1200", "1.200"),
    "spaced thousands": GERMAN.replace("1200", "1\xa0200"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": CLEAN.replace("temp", "Temp /°C").replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "hint": "sep=;\n" + GERMAN,
    "title": "Flow runs, May 2024\nOperator:,,,\n\n" + CLEAN,
    "units": CLEAN.replace("yield\n", "yield\n-,degC,mol/L,[%]\n"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "case and spaces": CLEAN.upper().replace(",", " ,  ").replace("ME CN", "me  cn"),
    "percent": CLEAN.replace("81", "81 %").replace("7.5", "7.5%"),
    "units in cells": CLEAN.replace("60", "60 °C"),
    "quoted commas": CLEAN.replace("1.25", '"1,25"')
    .replace("0.5", '"0,5"')
    .replace("7.5", '"7,5"'),
    "totals": CLEAN + "Max,,,81\nMean,440,0.75,55.8\nExported by the LIMS\n",
    "header again": CLEAN.replace("7.5\n", "7.5\nsolvent,temp,conc,yield\n"),
    "own run numbers": numbered("Run", ""),
    "comments": "# today\n# " + CLEAN.replace(",", " ").replace("Me CN", '# pause\n"Me CN"'),
    "full width": CLEAN.replace("THF", "ＴＨＦ").replace("0.5", "０．５"),
    "aligned": CLEAN.replace(",", "    "),
    "sample numbers": numbered("#", "#"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_like_the_clean_file(form, campaign):
    campaign.tell(saved(FORMS[form]))
    assert held(campaign) == ROWS


def test_a_workbook_with_percent_formats_merged_cells_and_other_sheets(campaign):
    def change(sheet):
        for row in (4, 5, 6):
            sheet.cell(row, 4).number_format = "0.0%"
        sheet.merge_cells("A4:A5")
        sheet.parent.create_sheet("Notes", 0).append(["Pump", "serviced", 3])

    rows = [
        ["Title"],
        [],
        HEADINGS,
        ["THF", 60, "0,5", 0.81],
        [None, 60, 0.5, 0.79],
        ["Me CN", 1200, 1.25, 0.075],
    ]
    campaign.tell(workbook(rows, change=change))
    assert held(campaign) == [ROWS[0], ROWS[2], ROWS[1]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("Me CN", "TFH"), 'row 3: solvent "TFH" is not one of.*Did you mean "THF"'),
        (CLEAN.replace("7.5", "n.d."), 'row 3: yield is "n.d.", but has no detection_limit'),
        (CLEAN.replace("7.5", "~5"), 'row 3, column "yield"'),
        (CLEAN.replace("1.25", ""), 'row 3, column "conc": the cell is empty'),
        (CLEAN.replace("1.25", "1,25"), "Row 3 has 5 cells"),
        ("solvent;temp;conc;yield\nTHF;1.200;1;5", "could be 1.200 or 1200"),
        (CLEAN.replace("temp", "temp (K)"), "is in K, but temp is in °C"),
        (CLEAN.replace("0.5", "500 mg"), "mg cannot be converted into M"),
        (CLEAN.replace("conc", "concentration"), "no column for conc"),
        (CLEAN.replace("yield", "area"), "no column for yield"),
        (
            CLEAN.replace("81", "81%").replace("79", "79%").replace("7.5", "0.075"),
            "could be a fraction",
        ),
        (CLEAN.replace("Me CN", '"Me CN'), "quotation mark"),
        ("1,2,3\n4,5,6\n", "no row of headings"),
        ("", "empty"),
        (b"PK\x03\x04rubbish", "cannot be read as a workbook"),
        (b"\xd0\xcf\x11\xe0old", "old .xls"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named_and_nothing_is_imported(content, words, campaign):
    with pytest.raises(sd.SondageError, match=words + ".*Nothing was imported"):
        campaign.import_table(saved(content))
    assert campaign.history() == []


def test_a_formula_with_no_value_and_rival_sheets_are_refused(campaign):
    with pytest.raises(sd.SondageError, match="formula with no value"):
        campaign.tell(workbook([HEADINGS, ["THF", 60, 0.5, "=80+1"]]))
    name = workbook([HEADINGS, *ROWS], change=lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(sd.SondageError, match="could each be meant"):
        campaign.import_table(name)
    assert len(campaign.import_table(name, sheet="Sheet Copy").added) == 3


def test_input_past_a_limit_is_refused_quickly(campaign):
    with Path("huge.csv").open("wb") as file:
        file.truncate(2**30)
    with (
        zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x", "w") as part,
    ):
        for _ in range(501):
            part.write(bytes(2**20))
    start = time.perf_counter()
    for name in (
        "huge.csv",
        "packed.xlsx",
        saved("a,b\n" + "1,2\n" * 1_200_000),
        saved("a," * 3000, "wide.csv"),
    ):
        with pytest.raises(sd.SondageError, match="over"):
            campaign.import_table(name)
    with pytest.raises(sd.SondageError, match="at most 200 variables"):
        sd.Campaign({f"x{i}": (0, 1) for i in range(100_000)}, sd.Maximize("y"))
    assert time.perf_counter() - start < 20


def test_importing_again_doubles_nothing(campaign, sondage):
    first = sondage.json("import", saved(CLEAN.replace("yield", "yield,Operator")))
    assert (first["added"], first["left"], list(first["used"])) == (
        [1, 2, 3],
        ["Operator"],
        HEADINGS,
    )
    longer = campaign.import_table(saved(CLEAN + "THF,60,0.5,81\n", "copy.csv"))
    assert (longer.added, longer.unchanged, longer.changed) == ([4], [1, 2, 3], [])
    assert campaign.tell("copy.csv") == dict.fromkeys([1, 2, 3, 4], "done")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("79", "97", "yield from 79 to 97"), ("1200", "120", "temp from 1200 to 120")],
)
def test_a_mended_cell_is_refused_by_tell_and_reported_by_import(
    old, new, words, campaign, sondage
):
    campaign.tell(saved(CLEAN))
    mended = saved(CLEAN.replace(old, new))
    with pytest.raises(sd.SondageError, match="use fix"):
        campaign.tell(mended)
    assert words in sondage("import", mended).out
    # The sheet from before does not undo it.
    assert campaign.import_table(saved(CLEAN, "before.csv")).changed == []
    assert len(held(campaign)) == 3
    assert float(new) in np.ravel(campaign.runs[["temp", "yield"]])


def test_a_sheet_is_merged_cell_by_cell(campaign):
    first, second = campaign.ask(2, to="batch.csv")
    campaign.fix(1, {"temp": 170})
    sheet = pd.read_csv("batch.csv")

    def typed(**columns):
        sheet.assign(**{"yield (%)": [4, None]} | columns).to_csv("batch.csv", index=False)
        return campaign.import_table("batch.csv")

    assert "keeps its later 170" in typed().outdated[0]
    campaign.fix(1, {"yield": 40})
    campaign.export("out.csv")
    campaign.tell({"run": 2, "yield": 5, "temp": 41})
    campaign.export("out.csv")
    assert typed(note=["late", None]).changed == []
    assert held(campaign) == [
        [first["solvent"], 170, first["conc"], 40],
        [second["solvent"], 41, second["conc"], 5],
    ]
    for value in (45, 50):
        assert len(typed(**{"yield (%)": [value, None]}).changed) == 1
    with pytest.raises(sd.SondageError, match=r"Run 1 has .*yield = 50"):  # or it is an old copy
        typed(**{"yield (%)": [45, None]})
    assert len(campaign.import_table("batch.csv", overwrite=True).changed) == 1


def test_its_own_sheet_keeps_its_run_numbers_whatever_was_achieved(campaign):
    campaign.ask(to="batch.csv")
    campaign.tell(saved("run,solvent,temp,conc,yield\n1,THF,700,1,5\n", "batch.csv"))
    assert held(campaign) == [["THF", 700, 1, 5]]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("1,done,Me CN,60,0.5,10\n", "Run 1 has solvent = THF"),
        ("1,done,THF,60,0.5,10\n2,done,Me CN,1200,1.25,11\n", "Run 2 has yield = 7.5"),
        ("1,done,THF,60,0.5,81\n1,done,THF,60,0.5,84\n", "stands twice"),
    ],
)
def test_other_runs_under_the_same_numbers_replace_nothing(rows, words, campaign):
    campaign.tell(saved(CLEAN))
    with pytest.raises(sd.SondageError, match=words):
        campaign.import_table(saved("run,status,solvent,temp,conc,yield\n" + rows, "other.csv"))
    assert held(campaign) == ROWS
    if "twice" not in words:
        assert campaign.import_table("other.csv", overwrite=True).changed


def test_tabs_and_files_that_are_written_afresh_are_other_sheets(campaign):
    def add_tab(sheet):
        sheet.parent.create_sheet("Tue").append(HEADINGS)
        sheet.parent["Tue"].append(["THF", 65, 0.5, 44])

    name = workbook([HEADINGS, ROWS[0]], change=add_tab)
    assert [campaign.import_table(name, tab).added for tab in ("Sheet", "Tue")] == [[1], [2]]
    campaign.tell(saved("solvent,temp,conc,yield\nTHF,70,1,1\nTHF,80,1,2\n"))
    assert campaign.import_table(saved("solvent,temp,conc,yield\nTHF,90,1,3\n")).added == [5]


def test_a_setting_is_mended_in_a_sheet_that_grew(campaign):
    lines = CLEAN.splitlines(keepends=True)
    for rows in (2, 3, 4):
        campaign.tell(saved("".join(lines[:rows])))
    campaign.fix(2, {"yield_sd": 1})
    assert "1200 to 120" in campaign.import_table(saved(CLEAN.replace("1200", "120"))).changed[0]


def test_a_run_outlives_its_range(campaign):
    campaign.tell(saved(CLEAN))
    campaign.export("out.csv")
    Path("campaign.toml").write_text(SPEC.replace("1500", "100"), encoding="utf-8")
    assert campaign.fix(2, {"yield": "8 %"}) == "done"
    assert campaign.import_table("out.csv").added == []


def test_a_chemist_works_in_a_workbook(campaign, sondage):
    asked = sondage.json("ask", "-n", 4, "--to", "batch.xlsx")
    book = openpyxl.load_workbook("batch.xlsx")
    assert [cell.value for cell in book.active[1]] == [
        "run",
        "solvent",
        "temp (°C)",
        "conc (M)",
        "yield (%)",
        "note",
    ]
    book.active["E2"], book.active["E3"], book.active["E4"] = 71.2, "#DIV/0!", "55 %"
    book.active["C2"], book.active["F2"] = asked[0]["temp"] + 2, "cloudy"
    book.save("batch.xlsx")
    assert "import any results" in sondage("ask", "--to", "batch.xlsx", status=2).err
    assert sondage.json("import", "batch.xlsx")["without_result"] == [5]
    runs = campaign.runs
    assert runs.status.tolist() == ["done", "failed", "done", "open"]
    assert (runs.temp[0] - runs.temp_requested[0], runs.note[0]) == (pytest.approx(2), "cloudy")
    assert sondage.json("ask", "--to", "batch.xlsx")[0]["run"] == 5


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx"])
def test_an_export_comes_back_the_same(name, campaign, tmp_path):
    note = "=HYPERLINK(\"x\"), 'and'\n+1; °"
    campaign.tell(
        [
            {
                "solvent": "=A1",
                "temp": 100 / 3,
                "conc": 1.234,
                "yield": 50,
                "yield_sd": 1,
                "note": note,
            }
        ]
    )
    campaign.tell(saved(CLEAN))
    campaign.exclude(2)
    campaign.fail(campaign.ask()["run"])
    campaign.export(name)
    campaign.export(name)
    if name.endswith("xlsx"):
        assert all(
            cell.data_type != "f" for row in openpyxl.load_workbook(name).active for cell in row
        )
    assert campaign.import_table(name).added == []
    (other := tmp_path / "other").mkdir()
    (other / "campaign.toml").write_text(SPEC, encoding="utf-8")
    sd.Campaign.open(other).tell(name)
    columns = ["run", "status", *HEADINGS, "yield_sd", "note", "cause"]
    pd.testing.assert_frame_equal(sd.Campaign.open(other).runs[columns], campaign.runs[columns])


def test_an_export_does_not_replace_someones_own_sheet(campaign):
    campaign.tell(saved(CLEAN))
    with pytest.raises(sd.SondageError, match="Choose another name"):
        campaign.export("runs.csv")
    assert Path("runs.csv").read_text() == CLEAN


def test_a_specification_is_drafted_from_a_sheet(sondage):
    saved(
        "Entry;Solvent;Temp /°C;Yield (%);Area;Notes\n"
        "1;THF;60;81,5;3;ok\n2;thf;90;70;4;\n3;DMF;75;;;\n"
    )
    sondage("init", "--from", "runs.csv")
    spec = sd.Campaign.open(".").spec
    assert spec.variables == {
        "Solvent": sd.Choice(["DMF", "THF"]),
        "Temp": sd.Real(60, 90, unit="°C", column="Temp /°C"),
    }
    assert (spec.goal, list(spec.results)) == (sd.Maximize("Yield"), ["Yield", "Area"])
    assert sondage.json("import", "runs.csv")["added"] == [1, 2]


def test_a_changed_status_is_pointed_out(campaign, sondage, caplog):
    campaign.tell(saved(CLEAN))
    campaign.export("all.csv")
    assert not campaign.import_table("all.csv").outdated
    campaign.exclude(3)
    saved(Path("all.csv").read_bytes().replace(b"2,done", b"2,Excluded"), "all.csv")
    said = sondage("import", "all.csv").out
    assert 'Row 3 says "excluded", but run 2 stays done. To change that, use exclude.' in said
    assert 'Row 4 says "done", but run 3 stays excluded. To change that, use restore.' in said
    campaign.tell("all.csv")
    assert "run 2 stays done" in caplog.text


def test_a_word_for_a_result_says_what_to_write(campaign):
    with pytest.raises(sd.SondageError, match="nan for a failed run"):
        campaign.tell(saved(CLEAN.replace("81", "trace")))


def test_one_rare_sign_does_not_hide_that_a_file_is_utf_8(sondage):
    text = "solvent,temp,conc,yield\nTHF,60,0.5,81.25\nMeCN,1200,1.25,7.5\nTHF,−10.5,0.125,79\n"
    assert reader.read(Path(saved(text)), []).numbers(1, "") == [60, 1200, -10.5]
