"""A number means what its own column says."""

import re
import time
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest

import sondage as sd

pytestmark = pytest.mark.usefixtures("sondage")


def campaign_of(unit="", y_unit="", **variables):
    variables = variables or {"x": sd.Real(0, 2000, unit=unit)}
    return sd.Campaign(variables, sd.Maximize("y"), results={"y": sd.Result(unit=y_unit)})


def text(content, encoding="utf-8"):
    Path("s.csv").write_bytes(content.encode(encoding))
    return "s.csv"


def book(rows, formats=(), merges=(), rewrite=lambda part: part):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for place, number_format in dict(formats).items():
        made.active[place].number_format = number_format
    for span in merges:
        made.active.merge_cells(span)
    made.save("s.xlsx")
    with zipfile.ZipFile("s.xlsx") as old:
        parts = {name: rewrite(old.read(name).decode()) for name in old.namelist()}
    with zipfile.ZipFile("s.xlsx", "w") as new:
        for name, part in parts.items():
            new.writestr(name, part)
    return "s.xlsx"


def read(file, column="y", campaign=None):
    campaign = campaign or campaign_of()
    campaign.import_table(file)
    return campaign.table(doubts=False)[column]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("date;x;y\n12.03;40;1,250\n13.03;60;2,5", [1.25, 2.5]),
        ("date;x;y\n12.03;40,5;1,250\n13.03;60;2,500", [1.25, 2.5]),
        ("price\tx\ty\n1,5\t40\t1.250\n2,5\t60\t2.500", [1.25, 2.5]),
        ('x,y\n40.5,"1,250"\n60,"2,500"', [1250, 2500]),
        ("x;y\n40,5;1.250\n60;950", [1250, 950]),
        ("x;y\n" + "1;0.5\n" * 2500 + "2;1,5\n3;1,250", None),
        ("date;x;y\n12.03;40;1,250\n13.03;60;2,500", None),
        ("price;x;y\n1,5;40;1.250\n2,5;60;2.500", None),
        ("x;y\n40.5;1,250\n60;2,500", None),
    ],
    ids=range(9),
)
def test_the_decimal_mark(content, expected):
    if expected:
        assert read(text(content)) == expected
    else:
        with pytest.raises(sd.SondageError, match="could be"):
            read(text(content))


@pytest.mark.parametrize(
    ("content", "unit", "expected"),
    [
        ("x (min),y\n2,1", "s", 120),
        ("x,y\n[mg],\n5,1", "g", 0.005),
        ("x,y\n500 mM,1", "mol/L", 0.5),
        ("x (g),y\n5 mg,1", "g", 0.005),
        ("x /mL min-1,y\n6,1", "µL/s", 100),
        ("X (MIN),y\n2,1", "min", 2),
        ("x (ml),y\n2,1", "mL", 2),
        ("x (ºC),y\n2,1", "degC", 2),
        ("x (mPa),y\n2,1", "MPa", "slip for MPa"),
        ("x,y\n2 mPa,1", "MPa", "slip for MPa"),
        ("x (K),y\n300,1", "°C", "different zeros"),
        ("x (rpm),y\n60,1", "Hz", "cannot be converted"),
        ("x (mol%),y\n2,1", "%", "cannot be converted"),
        ("x,y\n2 kg,1", "", "has no unit"),
        ("x,y (predicted)\n2,1", "", "no column for y"),
        ("x,y [calc]\n2,1", "", "no column for y"),
        ("x,y\n,predicted\n2,1", "", "is no unit"),
        ("h,%\nx,y\n2,1", "min", "also says h"),
        ("x,y\nmin,\n2,1\n\nx,y\nh,\n3,4", "min", "also says h"),
        ("x,unit,y\n2,min,1\n3,h,4", "min", "also says h"),
        ("x,y,y %\n2,152,61", "", "more than one column for y"),
        ("X,x /°C,y\n30,80,5", "°C", "more than one column for x"),
        ("x,y\n2 min,pending\n3,1", "min", 3),
        (",Predicted\nx,y\n2,1", "", "no column for y"),
    ],
)
def test_a_unit_is_converted_or_refused(content, unit, expected):
    if isinstance(expected, str):
        with pytest.raises(sd.SondageError, match=expected):
            read(text(content), "x", campaign_of(unit))
    else:
        assert read(text(content), "x", campaign_of(unit)) == [expected]


def test_a_forecast_beside_the_reading_is_left():
    assert read(text("x,y (predicted),y (%)\n2,50,47")) == [47]


def test_a_named_column_in_another_unit_is_converted_both_ways():
    campaign = campaign_of(x=sd.Real(0, 600, unit="s", column="ResT /min"))
    assert read(text("ResT /min,y\n2,1"), "x", campaign) == [120]
    campaign.ask(to="batch.csv")
    assert "x (s)" in Path("batch.csv").read_text()


def test_the_first_sheet_gives_a_unit_to_what_has_none():
    campaign = campaign_of()
    campaign.import_table(text("x (min),y\n2,1"))
    assert read(book([["x (s)", "y"], [30, 5]]), "x", campaign) == [2, 0.5]


def test_noise_is_converted_with_its_result():
    assert read(text("x,y (mg),y_sd (mg)\n1,50,2"), "y_sd", campaign_of(y_unit="g")) == [0.002]
    assert read(text("x,y (mg),y_var (mg²)\n1,50,4"), "y_var", campaign_of(y_unit="g")) == [4e-6]
    with pytest.raises(sd.SondageError, match="has no unit, while y is converted"):
        read(text("x,y (mg),y_sd\n1,50,2"), campaign=campaign_of(y_unit="g"))


@pytest.mark.parametrize(
    ("number_format", "unit", "expected"),
    [
        ('0.0 "mg"', "g", 0.0005),
        (r"0.0\ \m\g", "g", 0.0005),
        ('General" g"', "g", 0.5),
        ("0.0_%", "", 0.5),
        ('0.0"%"', "%", 0.5),
        ("0.0%", "%", 50),
        ("0.0;0%", "", 0.5),
        ("#,##0.00_);[Red](#,##0.00)", "g", 0.5),
        ("0.00E+00", "g", 0.5),
        ('0 "mL"', "g", None),
        ('0.0, "kg"', "g", None),
        ('[<1]0 "mg";0 "g"', "g", None),
    ],
)
def test_a_cell_is_what_its_format_shows(number_format, unit, expected):
    file = book([["x", "y"], [1, 0.5]], {"B2": number_format})
    if expected:
        assert read(file, campaign=campaign_of(y_unit=unit)) == [expected]
    else:
        with pytest.raises(sd.SondageError, match="cannot be converted"):
            read(file, campaign=campaign_of(y_unit=unit))


def test_levels_are_as_shown():
    rows = [["lot", "y"], [1.1, 1], [1.1, 2], [7, 3], [7, 4], [0.05, 5]]
    campaign = campaign_of(lot=["1.1", "1.10", "007", "5%"])
    file = book(rows, {"A3": "0.00", "A4": "000", "A6": "0%"})
    assert read(file, "lot", campaign) == ["1.1", "1.10", "007", "007", "5%"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,x,y,note\nSD-01,40,10,cloudy\nSD-02,60,35,\nSD-03,80,62,", [10, 35, 62]),
        ("id,x,y,note\nAnn,40,10,cloudy\nMax,60,35,\nMin,80,62,", [10, 35, 62]),
        ("id,x,y\nMax,40,10\nMax,60,35\nMax,60,35", [10, 35, 35]),
        ("id,x,y\nA,40,10\nStd 1,60,35\nStd 2,80,62", [10, 35, 62]),
        ("x,y,note\n40,10,\n60,35,mean of two injections\n80,62,best", [10, 35, 62]),
        ("x,y,\n40,10,\n60,35,\n80,62,\n\n40,10,Min\n80,62,Max\n20,26,SD", [10, 35, 62]),
        ("x,y,note\n40,10,\n60,35,\n80,62,\n60,35.7,Average", [10, 35, 62]),
        ("id,x,y\nMean,60,35.7\na,40,10\nb,60,35\nc,80,62", [10, 35, 62]),
        ("id,x,y\na,40,10\nb,40,12\nmean,40,11\nSD,40,1.41\nc,60,35", [10, 12, 35]),
        ("id,x,y\na,40,10\nb,60,35\nMax,,99", [10, 35]),
        ("id,x,y\na,40,10\nb,60,35\nMean,55,20", None),
        ("id,x,y\na,40,10\nb,60,35\na-b mean,50,22.5", [10, 35]),
        ("id,x,y\na,40,10\nb,60,35\nc,9,9\nAverage (excl. a),55,20", None),
        ("x,y,\n40,10,\n60,35,\n\n70,50,Max", None),
    ],
    ids=range(14),
)
def test_summaries_are_told_from_samples_by_their_numbers(content, expected):
    if expected:
        assert read(text(content)) == expected
    else:
        with pytest.raises(sd.SondageError, match="may be a run, or a summary"):
            read(text(content))


@pytest.mark.parametrize("first", ["~5", "trace"])
def test_a_first_run_with_no_number_is_not_taken_for_units(first):
    with pytest.raises(sd.SondageError, match="nan for a failed run"):
        read(text(f"s,y (%)\nTHF,{first}\nDMF,9"), campaign=campaign_of(s=["THF", "DMF"]))


def test_a_fraction_among_formatted_percentages_is_refused():
    with pytest.raises(sd.SondageError, match="could be a fraction"):
        read(book([["x", "y"], [1, 0.35], [2, 45], [3, 0.5]], {"B2": "0%"}))


def test_a_tab_that_is_added_to_a_batch_is_not_passed_over():
    campaign = campaign_of()
    campaign.ask(to="batch.xlsx")
    made = openpyxl.load_workbook("batch.xlsx")
    made.create_sheet("extra").append(["x", "y"])
    made["extra"].append([5, 6])
    made.save("batch.xlsx")
    with pytest.raises(sd.SondageError, match="could each be meant"):
        campaign.import_table("batch.xlsx")


def test_a_level_may_be_called_max():
    file = text("stir,y\nmin,1\nmax,2\nmax,2")
    assert read(file, campaign=campaign_of(stir=["min", "max"])) == [1, 2, 2]


@pytest.mark.parametrize(
    ("stored", "is_marked", "expected"), [(0, True, None), (7, True, None), (0, False, [0])]
)
def test_a_formula_counts_only_once_it_was_calculated(stored, is_marked, expected):
    def rewrite(part):
        part = re.sub(r"</f><v\s*/>|</f><v></v>", f"</f><v>{stored}</v>", part)
        return part if is_marked else part.replace('fullCalcOnLoad="1"', "")

    file = book([["x", "y", "unused"], [40, "=A2*0", "=1"]], rewrite=rewrite)
    if expected:
        assert read(file) == expected
    else:
        with pytest.raises(sd.SondageError, match="open the workbook in Excel"):
            read(file)


@pytest.mark.parametrize(
    ("rows", "merges", "expected"),
    [
        ([["x", "y"], [40, 35], [40], [40], [80, 62]], ["B2:B4"], [35, 62]),
        ([["x", "y"], [40, 35], [None, 36]], ["A2:A3"], [35, 36]),
        ([["x", "y", None], [40, None, 35]], ["B1:C1"], [35]),
        ([["x", "Results", None], [None, "z", "y"], [40, 1, 35]], ["A1:A2", "B1:C1"], [35]),
        ([["x", "y"], [40, 35], [50], [60]], ["B2:B4"], "merged over different runs"),
        ([["x", "y"], [None, "model", "found"], [4, 3, 5]], ["B1:C1"], "more than one column"),
    ],
)
def test_merged_cells(rows, merges, expected):
    if isinstance(expected, str):
        with pytest.raises(sd.SondageError, match=expected):
            read(book(rows, merges=merges))
    else:
        assert read(book(rows, merges=merges)) == expected


def test_empty_cells_far_to_the_right_cost_nothing():
    rows = [["x", "y"], *([i, i] for i in range(1000))]
    padded = "".join(f"{x},{y}{',' * 16_000}\n" for x, y in rows)
    files = book(rows, {f"XFD{i}": "0.0" for i in range(1, 1001)}), text(padded)
    tracemalloc.start()
    start = time.perf_counter()
    assert [read(file) for file in files] == [list(range(1000))] * 2
    assert tracemalloc.get_traced_memory()[1] < 10 * len(padded)
    tracemalloc.stop()
    assert time.perf_counter() - start < 20


def test_escapes_in_a_note_are_read_and_written():
    def escaped(part):
        return part.replace("BREAK", "_x000D_")

    campaign = campaign_of()
    file = book([["x", "y", "note"], [1, 2, "firstBREAK\nsecond"]], rewrite=escaped)
    campaign.tell({"x": 5, "y": 5, "note": "file_x0041_.raw"})
    notes = ["file_x0041_.raw", "first\nsecond"]
    assert read(file, "note", campaign) == notes
    campaign.export("out.xlsx")
    assert read("out.xlsx", "note") == notes


def test_strict_open_xml():
    def strict(part):
        usual = "http://schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/(main|rel)"
        return re.sub(usual, r"http://purl.oclc.org/ooxml/\1/\2", part)

    assert read(book([["x", "y"], [1, 2]], rewrite=strict)) == [2]


@pytest.mark.parametrize(
    ("encoding", "note"),
    [
        ("cp1252", "précipité très trouble"),
        ("cp1250", "mętny roztwór, żółty osad"),
        ("cp1251", "мутный раствор"),
        ("shift_jis", "沈殿あり、再測定"),
        ("gbk", "溶液浑浊，有沉淀"),
        ("utf-16", "−10 µ"),
    ],
)
def test_text_in_a_windows_code_page(encoding, note):
    file = text("x;y;note\n" + "1;2;\n" * 200 + f"3;4;{note}\n", encoding)
    assert read(file, "note")[-1] == note


def test_an_encoding_can_be_named(sondage):
    campaign = sd.Campaign({"x": (0, 9)}, sd.Maximize("y"), path=".")
    file = text("x,y,note\n1,2,θολό\n", "cp1253")
    assert "is not an encoding" in sondage("import", file, "--encoding", "greek!?x", status=2).err
    assert "not text in utf-8" in sondage("import", file, "--encoding", "utf-8", status=2).err
    assert "read as cp1253" in sondage("import", file, "--encoding", "cp1253").out
    assert campaign.runs.note[0] == "θολό"


@pytest.mark.parametrize("extra", ["hidden", "veryHidden", "comment"])
def test_a_workbook_that_holds_more_than_its_batch_is_not_replaced(extra):
    campaign = campaign_of()
    campaign.ask(to="batch.xlsx")
    made = openpyxl.load_workbook("batch.xlsx")
    if extra == "comment":
        made.active["A2"].comment = openpyxl.comments.Comment("71.5 by NMR", "")
    else:
        made.create_sheet("raw").append([55, 71.5])
        made["raw"].sheet_state = extra
    made.save("batch.xlsx")
    for write in (campaign.export, lambda path: campaign.ask(to=path)):
        with pytest.raises(sd.SondageError, match="Choose another name"):
            write("batch.xlsx")


@pytest.mark.parametrize(("value", "is_typo"), [(250, 1), (25, 1), (0.001, 1), (12, 0), (0.008, 0)])
def test_a_slipped_point_on_a_logarithmic_range(value, is_typo):
    campaign = campaign_of(x=sd.Real(0.01, 10, log=True))
    if is_typo:
        with pytest.raises(sd.SondageError, match="typo"):
            campaign.tell({"x": value, "y": 1})
    else:
        assert campaign.tell({"x": value, "y": 1}) == {1: "done"}


@pytest.mark.parametrize("count", [40, 60, 200])
def test_a_design_in_many_variables_does_not_overflow(count):
    runs = campaign_of(**{f"x{i}": (0, 1) for i in range(count)}).ask(12)
    assert len({run["x0"] for run in runs}) >= 9
