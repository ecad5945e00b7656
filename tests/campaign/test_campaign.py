"""The campaign in Python: telling, the loop, stopping, and the folder."""

import copy
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sondage as sd

GOAL = sd.Maximize("y")
LINE = {"x": (0, 1)}


def peak(run):
    return 80 - 100 * (run["x"] - 0.3) ** 2 + 0.2 * np.random.default_rng(run["run"]).normal()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"acquisition": "expected-improvement"},
        {"acquisition": sd.acquisitions.EGU("tried")},
        {"model": sd.Model(kernel="matern12", mean="quadratic", outliers="student-t")},
        {"model": sd.Model(kernel=sd.kernels.SquaredExponential(), mean="linear", outliers="none")},
    ],
)
def test_the_loop_finds_an_optimum(options):
    campaign = sd.Campaign(LINE, GOAL, **options)
    campaign.run(peak, runs=16)
    best = campaign.best()
    assert best.at["x"] == pytest.approx(0.3, abs=0.05)
    assert best.low < 80 - 100 * (best.at["x"] - 0.3) ** 2 < best.high < best.low + 2
    assert "acquisition" not in options or best.at["x"] in set(campaign.runs.x)


def test_best_is_not_the_luckiest_reading():
    campaign = sd.Campaign({"c": ["steady", "lucky"]}, GOAL)
    campaign.tell([{"c": "steady", "y": y} for y in (10, 11, 9, 10.5, 9.5, 10)])
    campaign.tell([{"c": "lucky", "y": y} for y in (7, 11.5, 8, 7.5, 9, 6.5)])
    best = campaign.best()
    assert (best.at, best.observed) == ({"c": "steady"}, 11.5)
    assert best.low < 10 < best.high


def test_a_suggestion_says_what_is_expected_and_why():
    campaign = sd.Campaign(LINE, GOAL, results={"y": sd.Result(unit="%")})
    campaign.run(peak, runs=8)
    gain, run = campaign.advice().expected_gain, campaign.ask()
    assert run.expected.mean == pytest.approx(campaign.predict(run).mean[0])
    assert run.expected.low < run.expected.mean < run.expected.high
    assert run.why.startswith("The largest expected gain in the best y, with runs to follow.")
    assert run.why.endswith(f"One alone could gain {gain:.3g} %.")
    assert campaign.pending[0].expected == run.expected


def test_the_budget_is_a_total_and_runs_is_that_many_more():
    campaign = sd.Campaign(LINE, GOAL, stop=sd.Stop(runs=9))
    campaign.tell({"x": 0.5, "y": 76})
    assert not campaign.run(peak, runs=3).stop
    assert len(campaign.runs) == 4
    assert "budget of 9" in campaign.run(peak).reason
    assert len(campaign.runs) == 9
    with pytest.raises(sd.SondageError, match="never end"):
        sd.Campaign(LINE, GOAL).run(peak)


def test_stopping_by_gain_is_in_the_users_units():
    def runs_needed(factor, gain_below):
        campaign = sd.Campaign(LINE, GOAL, stop=sd.Stop(runs=25, gain_below=gain_below))
        advice = campaign.run(lambda run: factor * peak(run))
        assert advice.stop
        return len(campaign.runs)

    assert 6 < runs_needed(1, 0.1) == runs_needed(1024, 102.4) < 20
    assert runs_needed(1, 1e-6) == 25


def test_achieved_and_requested_settings_are_both_kept():
    campaign = sd.Campaign(LINE, GOAL)
    run = campaign.ask()
    campaign.tell({**run, "x": 1.04, "y": 3})
    assert campaign.runs[["x", "x_requested"]].to_numpy().tolist() == [[1.04, run["x"]]]


def test_a_result_told_twice_does_not_double_and_cannot_be_overwritten():
    campaign = sd.Campaign(LINE, GOAL)
    run = campaign.ask()
    assert campaign.tell({**run, "y": 3}) == campaign.tell({"run": 1, "y": 3.0}) == {1: "done"}
    with pytest.raises(sd.SondageError, match="already has a different result"):
        campaign.tell({**run, "y": 4})
    assert campaign.runs.y.tolist() == [3]


def test_failed_and_impossible_readings_are_kept_out_of_the_model(caplog):
    campaign = sd.Campaign(LINE, GOAL, results={"y": sd.Result(possible=(0, 100))})
    readings = iter([np.nan, None, "#DIV/0!", 250, 100.8, 95])
    campaign.run(lambda _: next(readings), runs=6)
    assert campaign.runs.status.tolist() == ["failed"] * 3 + ["impossible", "done", "done"]
    assert "Run 4 is kept but left out" in caplog.text
    assert campaign.best().observed == 100.8
    assert campaign.best().high <= 100


def test_an_empty_cell_leaves_its_run_open(tmp_path):
    campaign = sd.Campaign(LINE, GOAL)
    campaign.ask(3)
    campaign.tell(campaign.runs.assign(y=[1, np.nan, np.nan]))
    campaign.export(tmp_path / "runs.csv")
    assert campaign.tell(tmp_path / "runs.csv") == {1: "done"}
    assert campaign.tell(campaign.runs.to_dict("records")) == {1: "done"}
    assert campaign.runs.status.tolist() == ["done", "open", "open"]


def test_a_result_that_the_loop_cannot_record_is_quoted_and_its_run_stays_open():
    campaign = sd.Campaign(LINE, GOAL)
    with pytest.raises(sd.SondageError, match=r"Run 1 gave \{'yeild': 71.5\}, and is still open"):
        campaign.run(lambda _: {"yeild": 71.5}, runs=2)
    with pytest.raises(KeyboardInterrupt):
        campaign.run(lambda _: (_ for _ in ()).throw(KeyboardInterrupt), runs=2)
    assert [run["run"] for run in campaign.pending] == [1, 2]


def test_noise_can_be_stated_for_some_runs():
    campaign = sd.Campaign(LINE, GOAL)
    campaign.tell([{"x": x, "y": peak({"x": x, "run": i})} for i, x in enumerate(np.arange(9) / 8)])
    campaign.tell(pd.DataFrame({"x": 0.3, "y": [90, 80], "y_sd": [20, 0.01]}))
    found = campaign.predict({"x": 0.3})
    assert (found.mean[0], found.sd[0]) == pytest.approx((80, 0.01), abs=0.005)
    assert campaign.runs.outlier_probability.max() < 0.5


def test_a_copy_goes_its_own_way():
    campaign = sd.Campaign(LINE, GOAL, rules=["x <= 0.9"])
    campaign.run(peak, runs=8)
    twin = copy.deepcopy(campaign)
    run = twin.ask()
    assert campaign.pending == []
    assert campaign.ask() == run


RICH = {
    "variables": {
        "flow rate": sd.Real(0.1, 10, log=True, unit="µL/min", column="Flow /µL"),
        "n": sd.Integer(2, 8, step=2),
        "loop": sd.Levels([10, 20, 50.5]),
        "seed": ["=A1", 'a "b", c'],
    },
    "goal": sd.Minimize("y"),
    "rules": ["flow rate * n <= 30"],
    "results": {"y": sd.Result(unit="%", possible=(0, np.inf)), "purity": sd.Result()},
    "stop": sd.Stop(runs=30, gain_below=0.5),
    "initial_runs": 5,
    "model": sd.Model(kernel="matern32", outliers=sd.noise.StudentT(5)),
    "acquisition": sd.acquisitions.EGU("tried"),
    "seed": 7,
}


@pytest.mark.parametrize("listed", [False, True])
def test_every_option_survives_the_folder(listed, tmp_path):
    rows = [dict(run) for run in sd.Campaign(**RICH).ask(4)]
    options = RICH | {"candidates": rows if listed else None}
    sd.Campaign(**options, path=tmp_path).ask()
    sd.Campaign(**options, path=tmp_path)
    spec, twin = sd.Campaign.open(tmp_path).spec, sd.Campaign(**options)
    for name in RICH:
        assert getattr(spec, name) == getattr(twin.spec, name)
    twin.ask()
    assert sd.Campaign.open(tmp_path).ask() == twin.ask()


def test_resuming_with_other_arguments_lists_the_differences(tmp_path):
    sd.Campaign(LINE, GOAL, seed=1, path=tmp_path)
    before = (tmp_path / "campaign.toml").read_text()
    with pytest.raises(
        sd.SondageError, match=r"variables.x is .* seed is 2 here and 1 there.* edit"
    ):
        sd.Campaign({"x": (0, 2)}, GOAL, seed=2, path=tmp_path)
    assert (tmp_path / "campaign.toml").read_text() == before


def test_a_python_rule_is_never_silently_dropped(tmp_path):
    rules = [lambda s: s["x"] < 0.5, lambda s: s["x"] > 0.4]
    sd.Campaign(LINE, GOAL, rules=rules, path=tmp_path).ask()
    with pytest.raises(sd.SondageError, match="is a Python function"):
        sd.Campaign.open(tmp_path).ask()
    sd.Campaign.open(tmp_path).tell({"run": 1, "y": 2})
    assert 0.4 < sd.Campaign(LINE, GOAL, rules=rules, path=tmp_path).ask()["x"] < 0.5


def test_an_edit_takes_effect_at_the_next_step_and_keeps_the_data(tmp_path):
    campaign = sd.Campaign(LINE, GOAL, path=tmp_path)
    campaign.run(peak, runs=9)
    file = tmp_path / "campaign.toml"
    file.write_text(file.read_text().replace("maximize", "minimize").replace("1.0", "0.9"))
    assert campaign.best().at == {"x": 0.9}
    assert campaign.ask()["x"] <= 0.9
    assert len(campaign.runs) == 10


def test_the_cached_belief_can_be_lost(tmp_path):
    sd.Campaign(LINE, GOAL, path=tmp_path).run(peak, runs=12)
    with closing(sqlite3.connect(tmp_path / "campaign.sqlite")) as db, db:
        assert db.execute("DELETE FROM cache").rowcount == 1
    assert sd.Campaign.open(tmp_path).best().at["x"] == pytest.approx(0.3, abs=0.03)


def test_handles_on_one_folder_never_issue_an_id_twice(tmp_path):
    sd.Campaign(LINE, GOAL, path=tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sd.Campaign.open(tmp_path).run(peak, runs=3), range(4)))
    runs = sd.Campaign.open(tmp_path).runs
    assert runs.run.tolist() == list(range(1, 13))
    assert set(runs.status) == {"done"}


def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path):
    sd.Campaign(LINE, GOAL, path=tmp_path).ask()
    file = tmp_path / "campaign.sqlite"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(sd.SondageError, match="newer Sondage"):
        sd.Campaign.open(tmp_path)
    file.write_text("not a database, but somebody's notes")
    with pytest.raises(sd.SondageError, match="cannot be used"):
        sd.Campaign.open(tmp_path)
    assert file.read_text() == "not a database, but somebody's notes"


@pytest.mark.parametrize("first", ["y", "purity"])
def test_results_may_arrive_in_any_order(first):
    campaign = sd.Campaign(LINE, GOAL, results={"y": sd.Result(), "purity": sd.Result()})
    run, readings = campaign.ask(), {"y": 50, "purity": 97}
    state = campaign.tell(pd.Series({**run, first: readings.pop(first), "y_sd": pd.NA}))
    assert state == {1: "done" if first == "y" else "open"}
    campaign.tell({"run": 1, **readings})
    assert campaign.runs.loc[0, ["status", "y", "purity"]].tolist() == ["done", 50, 97]


def test_another_campaigns_rows_do_not_close_open_runs():
    old, new = sd.Campaign(LINE, GOAL, seed=1), sd.Campaign(LINE, GOAL)
    old.run(peak, runs=2)
    new.ask(2)
    with pytest.raises(sd.SondageError, match="another campaign"):
        new.tell(old.runs)


def test_the_loop_keeps_a_reading_despite_a_stray_key_or_a_half_saved_file(tmp_path):
    campaign = sd.Campaign(LINE, GOAL, path=tmp_path)
    file = tmp_path / "campaign.toml"
    text = file.read_text()
    with pytest.raises(sd.SondageError, match='recorded without this: The name "clock"'):
        campaign.run(lambda _: {"y": 1, "clock": "12:00"}, runs=2)
    with pytest.raises(sd.SondageError, match=r"campaign\.toml"):
        campaign.run(lambda _: file.write_text("[var"), runs=2)
    file.write_text(text)
    assert campaign.runs.y.tolist() == [1, 4]


def test_failures_are_not_asked_for_without_end():
    campaign = sd.Campaign(LINE, GOAL, stop=sd.Stop(gain_below=0.1))
    assert "last 5 runs" in campaign.run(lambda _: None).reason
    campaign = sd.Campaign({"c": list("ABCD")}, GOAL)
    campaign.run(lambda run: np.nan if run["c"] == "B" else ord(run["c"]) + run["run"] % 2, 20)
    assert 1 <= (campaign.runs.status == "failed").sum() <= 2


def test_old_gains_do_not_stop_a_widened_campaign(tmp_path):
    campaign = sd.Campaign(LINE, GOAL, stop=sd.Stop(gain_below=0.1), path=tmp_path)
    assert campaign.run(lambda run: 10 * run["x"]).stop
    campaign.tell({**(run := campaign.ask()), "y": 10 * run["x"]})
    file = tmp_path / "campaign.toml"
    file.write_text(file.read_text().replace("1.0", "3.0"))
    campaign.run(lambda run: 10 * run["x"], runs=3)
    assert campaign.best().at == {"x": 3}


def test_noise_alone_is_no_reason_to_stop():
    def runs_made(seed):
        campaign = sd.Campaign(LINE, GOAL, stop=sd.Stop(runs=20, gain_below=1), seed=seed)
        rng = np.random.default_rng(seed)
        campaign.run(lambda _: 0.2 * rng.normal())
        return len(campaign.runs)

    assert np.median([runs_made(seed) for seed in range(5)]) == 20


@pytest.mark.parametrize(("readings", "width"), [([0] * 7, 50), ([103, 104, 103.5, 103.2], 0.1)])
def test_intervals_are_never_falsely_sharp(readings, width):
    campaign = sd.Campaign(LINE, GOAL, results={"y": sd.Result(possible=(0, 100))})
    campaign.tell([{"x": i / 10, "y": y} for i, y in enumerate(readings)])
    assert 0 <= campaign.best().low < campaign.best().high - width < 100


def test_candidates_survive_float32_and_follow_their_file(tmp_path):
    variables = {"a": sd.Levels([0.1, 0.2, 0.5]), "b": (0.1, 0.3), "n": sd.Integer(1, 4)}
    frame = pd.DataFrame({"a": [0.1, 0.2, 0.5], "b": 0.3, "n": [1, 2, 2.5]}, dtype="float32")
    runs = sd.Campaign(variables, GOAL, candidates=frame).ask(3)
    assert sorted((run["a"], run["b"]) for run in runs[:2]) == [(0.1, 0.3), (0.2, 0.3)]
    assert len(runs) == 2

    sd.Campaign(LINE, GOAL, candidates={"x": [0.1]}, path=tmp_path)
    file = tmp_path / "campaign.toml"
    file.write_text(file.read_text().replace("candidates.csv", "library.csv"))
    library = (tmp_path / "candidates.csv").rename(tmp_path / "library.csv")
    campaign = sd.Campaign.open(tmp_path)
    with pytest.raises(sd.SondageError, match="list of candidates"):
        campaign.export(library)
    library.write_text("x\n0.7\n")
    assert campaign.ask()["x"] == 0.7


def test_a_renamed_result_is_an_error_and_not_a_loss(tmp_path):
    campaign = sd.Campaign(LINE, GOAL, path=tmp_path)
    campaign.run(peak, runs=2)
    file = tmp_path / "campaign.toml"
    file.write_text(file.read_text().replace("y =", "z =").replace('"y"', '"z"'))
    with pytest.raises(sd.SondageError, match="have results, but no z"):
        campaign.ask()
    assert campaign.runs.y.notna().all()


def test_too_many_readings_are_kept_but_not_modelled():
    campaign = sd.Campaign(LINE, GOAL)
    campaign.tell(pd.DataFrame({"x": 0.5, "y": range(5001)}))
    with pytest.raises(sd.SondageError, match="at most 5000"):
        campaign.ask()
    assert len(campaign.runs) == 5001


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_campaign_in_each_format_opens_whole(version, tmp_path):
    shutil.copytree(
        Path(__file__).parents[1] / "campaigns" / f"format-{version}", tmp_path, dirs_exist_ok=True
    )
    campaign = sd.Campaign.open(tmp_path)
    expected = pd.read_csv(tmp_path / "runs.csv").drop(columns=["outlier_probability", "why"])
    expected.columns = [heading.partition(" (")[0] for heading in expected]
    expected = expected.fillna(dict.fromkeys(["note", "cause", "reason"], "")).replace(
        "^'", "", regex=True
    )
    pd.testing.assert_frame_equal(campaign.runs[expected.columns], expected, check_dtype=False)
    assert campaign.ask()["run"] == len(expected) + 1
    assert len(sd.Campaign.open(tmp_path).history()) > 2 * len(expected) - 4


def test_asking_does_not_move_the_best_settings():
    campaign = sd.Campaign({"a": (0, 1), "b": (0, 1), "idle": (0, 1)}, sd.Maximize("y"))
    campaign.run(lambda run: np.sin(run["run"]) / 20 - (run["a"] - run["b"]) ** 2, 15)
    before = campaign.best()
    campaign.ask(2)
    assert campaign.best() == before
