"""The log checks itself, and whatever goes wrong around it, the runs can be had."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import sondage as sd

GOAL, LOG = sd.Maximize("y"), Path("campaign.sqlite")
posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals or locks")


def with_readings(*readings, **options):
    campaign = sd.Campaign({"x": sd.Real(0, 600, unit="min")}, GOAL, path=".", **options)
    for y in readings:
        campaign.tell({"x": 5, "y": y})
    return campaign


def stored(folder="."):
    return sd.Campaign.open(folder).table(doubts=False)["y"]


def sql(statement, *values):
    with closing(sqlite3.connect(LOG)) as db, db:
        db.execute(statement, values)


def edit(old, new):
    file = Path("campaign.toml")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("written_since", [0, 2, 5])
def test_a_log_that_is_exchanged_under_a_process_is_refused_and_both_are_kept(
    written_since, sondage
):
    live = with_readings(1)
    older = LOG.read_bytes()
    live.tell([{"x": 5, "y": 2}, {"x": 5, "y": 3}])
    LOG.write_bytes(older)
    with_readings(*[9] * written_since)
    for action in (lambda: live.tell({"x": 5, "y": 4}), live.ask, live.table):
        with pytest.raises(sd.SondageError, match=r"exchanged.*campaign-until-"):
            action()
    assert stored() == [1] + [9] * written_since
    (held,) = Path().glob("campaign-until-*")
    held.replace(LOG)
    assert stored() == [1, 2, 3]


def test_a_log_that_is_exchanged_in_the_middle_of_an_ask_is_not_written_to(sondage):
    def rule(_):
        if armed:
            LOG.write_bytes(armed.pop())
        return True

    armed = []
    live = with_readings(1, rules=[rule])
    older = LOG.read_bytes()
    live.tell({"x": 5, "y": 2})
    armed.append(older)
    with pytest.raises(sd.SondageError, match=r"exchanged.*campaign-until-"):
        live.ask()
    assert LOG.read_bytes() == older


@pytest.mark.parametrize("spoil", [LOG.unlink, lambda: LOG.write_bytes(b"")])
def test_a_log_that_vanishes_under_a_process_is_no_fresh_start(spoil, sondage):
    live = with_readings(1)
    spoil()
    with pytest.raises(sd.SondageError, match=r"removed|empty"):
        live.tell({"x": 5, "y": 2})
    assert not LOG.exists() or not LOG.stat().st_size


def test_an_emptied_log_is_refused_but_a_refused_first_tell_leaves_none(sondage):
    campaign = with_readings()
    sondage("tell", "x=9999", "y=1", status=2)
    assert not LOG.exists()
    campaign.tell({"x": 5, "y": 1})
    LOG.write_bytes(b"")
    assert "Put back a backup" in sondage("ask", status=2).err


@pytest.mark.parametrize(
    "change",
    [
        "body = substr(body, 1, 20)",
        "body = '[1]'",
        "body = x'ff00'",
        "time = 'noon'",
        "body = '{}'",
    ],
)
def test_a_damaged_event_is_named_and_the_others_can_be_salvaged(change, sondage):
    with_readings(1, 2, 3)
    sql(f"UPDATE events SET {change} WHERE position = 2")
    said = sondage("runs", status=2).err
    assert "event 2 is damaged" in said and "about 2 runs" in said and "sondage salvage" in said
    sondage("salvage", "saved")
    sondage("-C", "saved", "tell", "x=1", "y=4")
    assert sd.Campaign.open("saved").runs[["run", "y"]].values.tolist() == [[1, 1], [3, 3], [4, 4]]


def test_a_file_that_is_cut_short_gives_up_its_beginning(sondage):
    with_readings().tell([{"x": 5, "y": y} for y in range(500)])
    LOG.write_bytes(LOG.read_bytes()[:40_000])
    assert "sondage salvage" in sondage("runs", status=2).err
    saved = sd.Campaign.salvage(".", "saved").table(doubts=False)
    assert saved["y"][:150] == list(range(150))
    assert saved["y"] == [run - 1 for run in saved["run"]]


def test_a_log_with_a_gap_opens_with_all_that_it_holds(sondage):
    campaign = with_readings(1, 2, 3, 4)
    campaign.exclude(2)
    campaign.fix(3, {"y": 33})
    sql("DELETE FROM events WHERE position IN (2, 3)")
    # As release 0.1 then did: it numbered the next run by counting those that were left.
    body = '{"kind": "told", "run": 4, "settings": {"x": 7.0}, "results": {"y": 5.0}}'
    sql("INSERT INTO events VALUES (9, '2027-01-01T00:00:00+00:00', ?)", body)
    assert sorted(stored()) == [1, 4, 5, 33]
    with_readings(6, 7)
    assert sorted(stored()) == [1, 4, 5, 6, 7, 33]
    assert "Told run 3" in sondage("log").out


@posix
@pytest.mark.slow
def test_copying_the_folder_in_another_thread_does_not_let_a_second_writer_in(sondage):
    def rule(_):
        if armed and armed.pop():
            shutil.copy(LOG, "copy")  # which drops all of this process's POSIX locks on it
            others.append(subprocess.Popen([sys.executable, "-m", "sondage", "tell", "x=1", "y=7"]))
            with pytest.raises(subprocess.TimeoutExpired):
                others[0].wait(1.5)
        return True

    armed, others = [], []
    campaign = with_readings(1, rules=[rule])
    armed.append(True)
    assert campaign.ask()["run"] == 2
    assert others[0].wait() == 0
    assert campaign.table(doubts=False)["status"] == ["done", "open", "done"]


@posix
@pytest.mark.parametrize("begin", ["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
@pytest.mark.slow
def test_a_wait_for_the_log_is_announced_and_ctrl_c_ends_it(begin, sondage):
    with_readings(1)
    words = [sys.executable, "-m", "sondage", "tell", "x=1", "y=2"]
    with closing(sqlite3.connect(LOG, isolation_level=None)) as db:
        db.execute(begin)
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as waiter:
            assert "Waiting for another process" in waiter.stderr.readline()
            waiter.send_signal(signal.SIGINT)
            assert waiter.wait(2) == 130
    assert stored() == [1]


def test_backups_during_a_loop_each_open_with_a_beginning_of_it(sondage):
    campaign = sd.Campaign({"x": (0, 1)}, GOAL, candidates={"x": [0.1, 0.5, 0.9]}, path="live")
    loop = threading.Thread(target=campaign.run, args=(lambda run: run["run"], 30))
    loop.start()
    copies = []
    while loop.is_alive() or not copies:
        copies.append(campaign.backup(f"copy{len(copies)}"))
    for copy in copies[:: 1 + len(copies) // 10]:
        readings = [y for y in stored(copy) if y == y]
        assert readings == list(range(1, len(readings) + 1))
    assert sd.Campaign.open(copies[-1]).ask()["x"] in (0.1, 0.5, 0.9)


def test_a_backup_replaces_only_an_earlier_one(sondage):
    campaign = with_readings(1)
    sondage("backup", "copy")
    campaign.tell({"x": 5, "y": 2})
    sondage("backup", "copy")
    sondage("-C", "copy", "tell", "x=1", "y=3")
    for target in ("copy", ".", "campaign.toml"):
        assert "Choose another name" in sondage("backup", target, status=2).err
    assert (stored(), stored("copy")) == ([1, 2], [1, 2, 3])


def test_a_campaign_in_memory_and_a_distant_list_of_candidates_are_backed_up(sondage):
    campaign = sd.Campaign({"x": (0, 1)}, GOAL, candidates={"x": [0.25]})
    campaign.tell({"x": 0.5, "y": 1})
    campaign.backup("kept")
    Path("kept/candidates.csv").rename("library.csv")
    toml = Path("kept/campaign.toml")
    toml.write_text(toml.read_text().replace("candidates.csv", "../library.csv"))
    copy = sd.Campaign.open(sd.Campaign.open("kept").backup("far/away"))
    assert (copy.ask()["x"], copy.runs.y[0]) == (0.25, 1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda: edit("[goal]", "[stop]\ncost = 100\n[goal]"),
        lambda: edit("[goal]", "[goal"),
        lambda: edit("x = ", "renamed = "),
        lambda: edit("seed = 0", 'candidates = "gone.csv"'),
        lambda: edit('"min"', '"kg"'),
        lambda: Path("campaign.toml").unlink(),
    ],
)
def test_whatever_is_wrong_with_the_specification_the_runs_can_be_had(spoil, sondage):
    with_readings(1, 2)
    spoil()
    sondage("ask", status=2)
    assert [run["y"] for run in sondage.json("runs")] == [1, 2]
    for words in (["log"], ["export", "out.csv"], ["backup", "copy"]):
        sondage(*words)
    assert pd.read_csv("out.csv")["x (min)"].tolist() == [5, 5]
    assert stored("copy") == [1, 2]


def test_stored_numbers_follow_a_change_of_unit(sondage):
    campaign = with_readings(results={"y": sd.Result(unit="g")})
    campaign.tell([{"x": 5, "y": 2, "y_sd": 0.1}, {"x": 0.1, "y": 3, "y_var": 0.04}])
    asked = campaign.ask(to="batch.csv")
    campaign.export("before.csv")
    edit('"min"', '"s"')
    edit("600", "36000")
    edit('"g"', '"mg"')
    assert campaign.pending[0]["x"] == pytest.approx(60 * asked["x"])
    assert campaign.pending[0].expected.mean == pytest.approx(1000 * asked.expected.mean)
    assert campaign.import_table("before.csv").unchanged == [1, 2]
    pd.read_csv("batch.csv").assign(**{"y (g)": 4}).to_csv("batch.csv", index=False)
    assert campaign.import_table("batch.csv").added == [3]
    runs = sd.Campaign.open(".").runs
    assert runs.x.tolist() == [300, 6, pytest.approx(60 * asked["x"])]
    assert (runs.y.tolist(), runs.y_sd[0], runs.y_var[1]) == ([2000, 3000, 4000], 100, 40_000)
    assert "every stored x by a factor of 60" in sondage("log").out


def test_a_unit_does_not_change_under_bare_candidates(sondage):
    campaign = with_readings(1, candidates={"x": [10]})
    edit('"min"', '"s"')
    assert campaign.ask()["x"] == 600
    Path("candidates.csv").write_text("x\n10\n")
    edit('"s"', '"h"')
    assert "does not say" in sondage("ask", status=2).err


def test_salvage_says_when_a_change_of_unit_may_be_lost(sondage, caplog):
    campaign = with_readings(1)
    edit('"min"', '"s"')
    campaign.tell({"x": 500, "y": 2})
    sql("UPDATE events SET body = '' WHERE body LIKE '%factors%'")
    sd.Campaign.salvage(".", "saved")
    assert "The unit of x was changed" in caplog.text


def test_a_good_backup_is_not_replaced_by_one_that_would_not_open(sondage):
    with_readings(1).backup("copy")
    edit("[goal]", "[goal")
    assert "left as it is" in sondage("backup", "copy", status=2).err
    sondage("-C", "copy", "ask")


def test_a_unit_is_remembered_while_none_is_declared(sondage):
    campaign = with_readings(1)
    edit(', unit = "min"', "")
    campaign.tell({"x": 2, "y": 1})
    edit("600.0", '600.0, unit = "s"')
    assert campaign.runs.x.tolist() == [300, 120]


@pytest.mark.parametrize(("unit", "words"), [("kg", "cannot be converted"), ("s", "")])
def test_a_unit_that_was_a_mistake_is_relabelled(unit, words, sondage):
    campaign = with_readings(1)
    assert "nothing to relabel" in sondage("relabel", "x", status=2).err
    edit('"min"', f'"{unit}"')
    assert not words or words in sondage("tell", "x=1", "y=1", status=2).err
    sondage("relabel", "x")
    campaign.tell({"x": 1, "y": 1})
    assert campaign.runs.x.tolist() == [5, 1]


@pytest.mark.parametrize("path", [None, "."])
def test_an_option_that_is_assigned_takes_effect(path, sondage):
    @sd.mean
    def flat(x):
        return 0 * x["x"] + 50

    campaign = sd.Campaign({"x": (0, 1)}, GOAL, path=path)
    if path:
        edit("[goal]", "# Ask Kim first\n[goal]")
    campaign.rules = ["x <= 0.1"]
    campaign.stop = sd.Stop(runs=6)
    campaign.acquisition = "expected-improvement"
    campaign.initial_runs = 3
    campaign.run(lambda run: run["x"])
    assert len(campaign.runs) == 6 and campaign.runs.x.max() <= 0.1
    assert "expected improvement" in " ".join(campaign.runs.why)
    campaign.model = sd.Model(mean=flat, kernel="matern52")
    assert campaign.predict({"x": 1e6}).mean[0] == pytest.approx(50, abs=0.05)
    campaign.model, campaign.rules = None, None
    for name, value in [("rules", ["z < 1"]), ("stop", 5), ("variables", {"z": (0, 1)})]:
        with pytest.raises(sd.SondageError):
            setattr(campaign, name, value)
    again = sd.Campaign.open(path) if path else campaign
    assert (again.rules, again.stop, again.model) == ((), sd.Stop(runs=6), sd.Model())
    assert not path or "# Ask Kim first" in Path("campaign.toml").read_text()


def test_an_ask_has_every_key_of_the_file_format_even_if_it_is_empty(tmp_path):
    sd.Campaign({"x": (0.0, 1.0)}, sd.Maximize("y"), path=tmp_path).ask()
    asked = sd.Campaign.open(tmp_path).history()[-1]
    assert asked.keys() >= {"run", "settings", "why", "motive", "readings"}
    assert (asked["expected"], asked["gain"], asked["error"]) == (None, None, None)
