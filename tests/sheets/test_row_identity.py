"""Who a row is: an import is exactly right, or it is refused."""

import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from laboratory import PLAIN, Laboratory, history

import sondage as sd

PLATE = [(20, 0), (40, 0), (60, 35), (80, 62)]


@pytest.fixture
def campaign(sondage):
    return sd.Campaign({"temp": (20, 120)}, sd.Maximize("yield"), path=".")


def sheet(name, rows, headings="temp,yield"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([headings, *(",".join(map(str, row)) for row in rows)]))
    return name


def yields(campaign):
    return [value for value in campaign.table(doubts=False)["yield"] if value == value]


@pytest.mark.parametrize(("decimals", "dead"), [(2, 0), (1, 0.3), (0, 0), (0, 0.5)])
@pytest.mark.slow
def test_random_histories_agree_with_the_laboratorys_own_account(decimals, dead, tmp_path):
    outcomes = Counter()
    for seed in range(20):
        (folder := tmp_path / str(seed)).mkdir()
        outcomes.update(history(Laboratory(folder, seed, decimals, dead), 12))

    def count(deeds, *endings):
        return sum(n for (deed, end), n in outcomes.items() if deed in deeds and end in endings)

    everything = {deed for deed, _ in outcomes}
    assert outcomes.total() > 220
    assert count(everything, "wrong") == 0
    assert count(everything, "stuck") <= 1
    # An appended replicate can read just like an earlier plate's well, which is a real doubt.
    assert count(set(PLAIN) - {"append"}, "refused") == 0
    assert count(["append"], "refused") <= 2 - decimals
    assert count(["rename", "sort", "drop a row", "merge"], "refused") <= 4 - 2 * decimals


@pytest.mark.parametrize(
    ("first", "name", "second"),
    [
        (PLATE, "other.csv", [(20, 0), (40, 0), (60, 38), (80, 59)]),
        (PLATE, "first.csv", [(20, 0), (40, 0), (60, 38), (80, 59)]),
        (PLATE, "elsewhere/first.csv", [(20, 0), (40, 0), (60, 38), (80, 59)]),
        (PLATE[:3], "first.csv", [(20, 0), (40, 0), (60, 38)]),
        ([(20, 100), (60, 35)], "first.csv", [(20, 100), (60, 38)]),
        (PLATE[:2], "other.csv", PLATE[:2]),
        ([(60, 35)], "first.csv", [(60, 38)]),
        (PLATE, "other.csv", [(20, 0), (40, 0), (60, 35), (80, 59)]),
        ([(40, 11), (60, 35), (80, 62)], "other.csv", [(42, 11), (62, 35), (82, 62)]),
        ([(40.26, 11.26), (60.71, 35.71)], "other.csv", [(40.3, 11.3), (60.7, 35.7)]),
    ],
)
@pytest.mark.parametrize("answer", ["--as-new", "--overwrite"])
def test_rows_in_doubt_are_refused_until_told_what_they_are(
    first, name, second, answer, campaign, sondage
):
    campaign.import_table(sheet("first.csv", first))
    before = campaign.history()
    said = sondage("import", sheet(name, second), status=2).err
    assert all(words in said for words in ("Row 2: temp = ", "--as-new", "--overwrite"))
    with pytest.raises(sd.SondageError, match="as_new=True"):
        campaign.tell(name)
    assert campaign.history() == before
    sondage("import", name, answer)
    sondage("import", name)
    rows = first + second if answer == "--as-new" else second
    assert list(campaign.runs[["temp", "yield"]].itertuples(index=False, name=None)) == rows


def test_a_sheet_can_be_moved_and_its_folder_is_not_recorded(campaign):
    campaign.import_table(Path(sheet("client-x/plate.csv", PLATE)).absolute())
    campaign.ask(to=Path("client-x/batch.csv").absolute())
    shutil.move("client-x", "client-y")
    mended = sheet("client-y/plate.csv", [*PLATE[:3], (80, 26)])
    assert len(campaign.import_table(Path(mended).absolute()).changed) == 1
    assert yields(campaign) == [0, 0, 35, 26]
    assert b"client-" not in Path("campaign.sqlite").read_bytes()


def test_a_result_that_was_told_by_hand_counts_once(campaign):
    campaign.tell([{"temp": 61.5, "yield": 35.27}, {"temp": 30, "yield": 12.3}])
    assert campaign.import_table(sheet("book.csv", [(61.5, 35.27), (80, 62)])).added == [3]
    with pytest.raises(sd.SondageError, match=r"Run 2 has yield = 12\.3"):
        campaign.import_table(sheet("book.csv", [(61.5, 35.27), (80, 62), (30, 12.34)]))


def test_a_shared_control_does_not_hold_up_another_sheet(campaign):
    campaign.import_table(sheet("monday.csv", PLATE))
    assert len(campaign.import_table(sheet("tuesday.csv", [(20, 0), (50, 9), (70, 8)])).added) == 3


def test_an_instrument_that_repeats_its_reading_has_another_time(campaign):
    campaign.import_table(sheet("latest.csv", [("10:00", 60, 35)], "clock,temp,yield"))
    assert campaign.import_table("latest.csv").unchanged == [1]
    with pytest.raises(sd.SondageError, match="Run 1 has the same"):
        campaign.import_table(sheet("latest.csv", [("10:05", 60, 35)], "clock,temp,yield"))


def test_a_plate_that_truly_reads_the_same_can_be_added(campaign):
    campaign.import_table(sheet("plate.csv", PLATE))
    assert campaign.import_table("plate.csv", as_new=True).added == [5, 6, 7, 8]
    with pytest.raises(sd.SondageError, match="either new or corrections"):
        campaign.import_table("plate.csv", as_new=True, overwrite=True)


def test_overwrite_does_not_choose_between_two_plates(campaign):
    campaign.import_table(sheet("one.csv", [(60, 35), (80, 62)]))
    campaign.import_table(sheet("two.csv", [(60, 38), (80, 59)]), as_new=True)
    with pytest.raises(sd.SondageError, match="Several earlier sheets"):
        campaign.import_table(sheet("three.csv", [(60, 41), (80, 65)]), overwrite=True)


@pytest.mark.parametrize("is_taken", [False, True])
@pytest.mark.parametrize("name", ["first.csv", "renamed.csv"])
def test_a_row_added_to_a_batch_by_hand_is_outside_data_and_can_be_mended(is_taken, name, campaign):
    asked = campaign.ask(2, to="first.csv")
    temp = campaign.ask()["temp"] + 0.5 if is_taken else 77

    def filled(last):
        rows = [(run["run"], run["temp"], 10.5 * run["run"]) for run in asked]
        return sheet(name, [*rows, (3, temp, last)], "run,temp,yield")

    if is_taken:
        with pytest.raises(sd.SondageError, match=r"Row 4: .* Run 3 has temp"):
            campaign.import_table(filled(30))
    campaign.import_table(filled(30), as_new=is_taken)
    assert len(campaign.import_table(filled(33)).changed) == 1
    assert yields(campaign) == [10.5, 21, 33]
    assert [run["run"] for run in campaign.pending] == [3] * is_taken


def test_a_batch_sheet_from_before_a_restore_closes_no_other_run(campaign):
    campaign.tell({"temp": 30, "yield": 5})
    campaign.backup("saved")
    campaign.ask(2, to="batch.csv")
    restored = sd.Campaign.open("saved")
    restored.change(variables={"temp": (20, 120)}, seed=5, rules=["temp > 119"])
    restored.ask(2)
    pd.read_csv("batch.csv").assign(temp=[40, 50], **{"yield": [11, 12]}).to_csv("batch.csv")
    assert restored.import_table("batch.csv").added == [4, 5]


def test_a_second_result_is_filled_in_later(sondage):
    results = {"yield": sd.Result(), "purity": sd.Result()}
    campaign = sd.Campaign({"temp": (20, 120)}, sd.Maximize("yield"), results=results)
    campaign.import_table(sheet("plate.csv", PLATE))
    campaign.import_table(sheet("plate.csv", [(*row, 97) for row in PLATE], "temp,yield,purity"))
    assert campaign.runs.purity.tolist() == [97] * 4


@pytest.mark.parametrize(("name", "last"), [("tue/r.csv", 77), ("other.csv", 71)])
def test_a_plate_with_another_label_is_not_the_same(name, last, campaign):
    def plate(name, label, readings):
        rows = [(label, 20 + 10 * i, y) for i, y in enumerate(readings)]
        return sheet(name, rows, "plate,temp,yield")

    campaign.import_table(plate("mon/r.csv", "P1", [12, 35, 0, 71]))
    with pytest.raises(sd.SondageError, match="could be new measurements"):
        campaign.import_table(plate(name, "P2", [12, 35, 0, last]))
    assert len(campaign.import_table(name, as_new=True).added) == 4


def test_dates_that_are_saved_otherwise_do_not_hide_the_same_sheet(campaign):
    for date in ("2024-03-01", "01/03/2024"):
        rows = [(date, 20 + i, 35.27 + 1.1 * i) for i in range(5)]
        campaign.import_table(sheet("runs.csv", rows, "date,temp,yield"))
    assert len(campaign.runs) == 5


def test_told_results_are_known_by_their_digits_at_the_settings_as_achieved(campaign):
    asked = campaign.ask(3)
    campaign.tell([{"run": run["run"], "yield": 35.27 + run["run"]} for run in asked])
    rows = [(round(run["temp"]) + 2, round(35.27 + run["run"], 2)) for run in asked]
    with pytest.raises(sd.SondageError, match="Run 3 has temp"):
        campaign.import_table(sheet("book.csv", rows))
    assert len(campaign.import_table("book.csv", overwrite=True).changed) == 3


def test_a_batch_sheet_that_is_cut_to_one_new_reading_replaces_nothing(campaign):
    rows = [(run["run"], run["temp"], 44.1 + run["run"]) for run in campaign.ask(2, to="b.csv")]
    campaign.import_table(sheet("b.csv", rows, "run,temp,yield"))
    with pytest.raises(sd.SondageError, match="could be new measurements"):
        campaign.import_table(sheet("b.csv", [(*rows[0][:2], 47.7)], "run,temp,yield"))


def test_an_assay_that_comes_in_a_sheet_of_its_own_joins_its_runs(sondage):
    results = {"yield": sd.Result(), "purity": sd.Result()}
    campaign = sd.Campaign({"temp": (20, 120)}, sd.Maximize("yield"), results=results)
    campaign.import_table(sheet("plate.csv", [(60, 35), (80, 62), (80, 64)]))
    assert campaign.import_table(sheet("one.csv", [(60, 97)], "temp,purity")).added == [1]
    with pytest.raises(sd.SondageError, match="could be new measurements"):
        campaign.import_table(sheet("two.csv", [(80, 91), (80, 92)], "temp,purity"))
    campaign.import_table("two.csv", overwrite=True)
    assert campaign.runs.purity.tolist() == [97, 91, 92]


@pytest.mark.parametrize("as_sheet", [False, True])
def test_runs_that_were_set_aside_elsewhere_stay_so(as_sheet, campaign):
    table = pd.DataFrame({"temp": [30, 40, 50], "yield": [5, 6, 0]})
    table["status"] = ["done", "Excluded", "Failed"]
    table.to_csv("old.csv", index=False)
    statuses = campaign.tell("old.csv" if as_sheet else table)
    assert list(statuses.values()) == ["done", "excluded", "failed"]
