"""Mending runs, failures, and edits to a campaign under way."""

import math
import random
from pathlib import Path

import numpy as np
import pytest

import sondage as sd
from sondage.surrogate.classifier import propagated

GOAL = sd.Maximize("y")


def test_each_verb_from_the_command_line(sondage):
    sd.Campaign({"x": (0, 10)}, GOAL, stop=sd.Stop(runs=4), path=".").ask(4)
    sondage("tell", 1, "y=63", "y_sd=1", "x=4")
    assert "use fix" in sondage("tell", 1, "y=36", status=2).err
    sondage("fix", 1, "y=36", "y_var=4", "--reason", "typo")
    assert sondage.json("exclude", 1)["status"] == "excluded"
    assert sondage.json("restore", 1)["status"] == "done"
    assert sondage.json("fail", 2, "--cause", "conditions", "-m", "clogged")["status"] == "failed"
    assert sondage.json("status")["advice"]["stop"]
    assert sondage.json("cancel", 3)["status"] == "cancelled"
    assert not sondage.json("status")["advice"]["stop"]
    for words in (
        ["cancel", 1],
        ["exclude", 4],
        ["restore", 4],
        ["fix", 9, "y=1"],
        ["fix", 1, "z=1"],
        ["fix", 1, "x=900"],
        ["fail", 4, "--cause", "luck"],
    ):
        sondage(*words, status=2)
    Path("campaign.toml").write_text(
        Path("campaign.toml").read_text().replace("runs = 4", "runs = 9")
    )
    sondage("tell", 3, "y=5")
    story = sondage("log").out
    for words in ("y from 63 to 36", "(typo)", "conditions (clogged)", "stop.runs from 4 to 9"):
        assert words in story
    runs = sd.Campaign.open(".").runs
    assert runs.status.tolist() == ["done", "failed", "done", "open"]
    assert (runs.x[0], runs.y_var[0], "y_sd" in runs) == (4, 4, False)
    assert runs.x_requested[0] != 4


def test_a_fix_or_an_exclusion_reaches_the_model():
    campaign = sd.Campaign({"x": (0, 1)}, GOAL, model=sd.Model(outliers="none", drift=False))
    campaign.tell([{"x": x, "y": x + 5 * (x == 0.5), "y_sd": 0.01} for x in np.linspace(0, 1, 9)])

    def middle():
        campaign.cancel(campaign.ask()["run"])
        return round(campaign.predict({"x": 0.5}).mean[0], 1)

    assert middle() == 5.5
    campaign.exclude(5)
    assert middle() == 0.5
    campaign.restore(5)
    campaign.fix(5, {"y": 0.6})
    assert middle() == 0.6


@pytest.mark.parametrize("signal", ["conditions", "nan"])
@pytest.mark.slow
def test_where_runs_fail_is_learnt(signal):
    def measure(run):
        if run["temp"] <= 140:
            return run["temp"] / 10 - 10 * (run["a"] - 0.4) ** 2 - run["b"]
        if signal == "nan":
            return math.nan
        raise sd.RunFailed("it boiled", cause="conditions")

    campaign = sd.Campaign({"temp": (30, 180), "a": (0, 1), "b": (0, 1)}, GOAL)
    campaign.run(measure, 45)
    late = campaign.runs[25:]
    assert len(late) == 20
    assert (late.temp > 150).sum() <= 1
    assert (late.status == "failed").mean() < 0.4
    assert 128 < campaign.best().at["temp"] <= 140


def test_the_classifier_matches_rejection_sampling():
    x, sides = np.array([0.1, 0.4, 0.55, 0.6, 0.9, 0.7]), np.array([1.0, 1, 1, -1, -1])
    covariance, rng = 1 + np.exp(-0.5 * (x[:, None] - x) ** 2 / 0.3**2), np.random.default_rng(0)
    drawn = rng.multivariate_normal(0 * x, covariance, 400_000)
    kept = drawn[(sides * (drawn[:, :5] + 0.1 * rng.normal(size=(len(drawn), 5))) > 0).all(axis=1)]
    (y,), (noise,), _ = propagated(covariance[None, :5, :5], sides, np.array([0.1]))
    weights = np.linalg.solve(covariance[:5, :5] + np.diag(noise), covariance[:5])
    assert y @ weights == pytest.approx(kept.mean(axis=0), abs=0.03)
    assert np.diag(covariance - covariance[:, :5] @ weights) == pytest.approx(
        kept.var(axis=0), rel=0.2
    )


def test_an_instrument_fault_teaches_nothing():
    def next_after(verb):
        campaign = sd.Campaign({"x": (0, 1)}, GOAL)
        campaign.run(lambda run: -((run["x"] - 0.8) ** 2), 9)
        for _ in range(4):
            getattr(campaign, verb)(campaign.ask()["run"])
        return campaign.ask()["x"]

    assert next_after("fail") == next_after("cancel")


@pytest.mark.parametrize("stored", [False, True])
def test_the_goal_can_change(stored, tmp_path):
    results = {"y": sd.Result(), "waste": sd.Result()}
    campaign = sd.Campaign({"x": (0, 1)}, GOAL, results=results, path=tmp_path if stored else None)
    campaign.run(lambda run: {"y": run["x"], "waste": (run["x"] - 0.3) ** 2}, 10)
    campaign.goal = sd.Minimize("waste")
    assert campaign.best().at["x"] == pytest.approx(0.3, abs=0.03)
    with pytest.raises(sd.SondageError):
        campaign.goal = "waste"
    campaign.goal = [sd.Target("y", 0.9), sd.Minimize("waste")]
    again = sd.Campaign.open(tmp_path) if stored else campaign
    assert again.goal == [sd.Target("y", 0.9), sd.Minimize("waste")]
    assert again.front().x.between(0.25, 0.95).all()


def test_a_wider_range_and_a_new_level_keep_all_the_data(tmp_path):
    campaign = sd.Campaign({"x": (0, 1), "s": ["a", "b"]}, GOAL, path=tmp_path)
    file, measure = (
        tmp_path / "campaign.toml",
        lambda run: -((run["x"] - 1.5) ** 2) + (run["s"] == "c"),
    )
    campaign.run(measure, 10)
    good = file.read_text().replace("high = 1.0", "high = 2.0").replace('["a"', '["c", "a"')
    file.write_text(good.replace("high", "hihg"))
    with pytest.raises(sd.SondageError, match="hihg"):
        campaign.ask()
    file.write_text(good)
    campaign.run(measure, 12)
    assert campaign.check().leave_one_out.readings == 22
    assert campaign.best().at == {"x": pytest.approx(1.5, abs=0.15), "s": "c"}


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_verbs_agrees_with_a_plain_account(seed, tmp_path):
    rng, account = random.Random(seed), {}  # run: [mark, reading]
    campaign = sd.Campaign({"x": (0, 1)}, GOAL, path=tmp_path, seed=seed)
    for _ in range(70):
        verb = rng.choice(
            [
                "ask",
                "ask",
                "outside",
                "tell",
                "tell",
                "fix",
                "fail",
                "cancel",
                "exclude",
                "restore",
                "reopen",
            ]
        )
        run, y = rng.randint(1, len(account) + 1), rng.choice([1.0, 2.0, rng.random()])
        mark, reading = account.get(run, (None, None))
        status = mark or ("open" if reading is None else "done")
        if verb == "reopen":
            campaign = sd.Campaign.open(tmp_path)
        elif verb == "ask":
            account[campaign.ask()["run"]] = "", None
        elif verb == "outside":
            account[min(campaign.tell({"x": rng.random(), "y": y}))] = "", y
        else:
            kept = mark if reading is not None or mark == "excluded" else ""
            allowed, after, arguments = {
                "tell": (reading in (None, y), (kept, y), [{"run": run, "y": y}]),
                "fix": (True, (kept, y), [run, {"y": y}]),
                "fail": (status not in ("excluded", "cancelled"), ("failed", reading), [run]),
                "cancel": (status in ("open", "cancelled"), ("cancelled", reading), [run]),
                "exclude": (status not in ("open", "cancelled"), ("excluded", reading), [run]),
                "restore": (bool(mark), ("", reading), [run]),
            }[verb]
            if allowed and run in account:
                getattr(campaign, verb)(*arguments)
                account[run] = after
            else:
                with pytest.raises(sd.SondageError):
                    getattr(campaign, verb)(*arguments)
        table = campaign.table(doubts=False)
        assert table["run"] == list(account) == list(range(1, len(account) + 1))
        assert table["status"] == [
            m or ("open" if r is None else "done") for m, r in account.values()
        ]
        assert [None if math.isnan(v) else v for v in table["y"]] == [
            r for _, r in account.values()
        ]


@pytest.mark.parametrize("goal", [GOAL, [GOAL, sd.Target("z", 1)]])
def test_finished_runs_are_not_opened_by_a_new_goal(goal, sondage):
    campaign = sd.Campaign({"x": (0, 1)}, goal, results=dict.fromkeys("yz", sd.Result()), path=".")
    campaign.ask(3)
    campaign.tell([{"run": 1, "y": 1, "z": 1}, {"run": 2, "y": 2, "z": 1}, {"run": 3, "z": 1}])
    campaign.goal = sd.Minimize("waste")
    assert campaign.runs.status.tolist() == ["incomplete", "incomplete", "open"]
    assert [run["run"] for run in sd.Campaign.open(".").pending] == [3]
    assert "no waste, which are left out of the model until it is told: 1, 2." in str(
        campaign.status()
    )
    assert campaign.tell(campaign.runs) == {1: "incomplete", 2: "incomplete", 3: "open"}
    assert campaign.tell({"run": 1, "waste": 4}) == {1: "done"}
    assert (campaign.exclude(2), campaign.restore(2)) == ("excluded", "incomplete")
    campaign.goal = goal
    assert campaign.runs.status.tolist() == ["done", "done", "open"]
    assert repr(campaign).endswith("Runs: 2 done, 1 open.>")


def test_a_goal_that_is_not_among_the_results_says_how_to_add_it():
    with pytest.raises(sd.SondageError, match="add it to the results"):
        sd.Campaign({"x": (0, 1)}, GOAL, results={"waste": sd.Result()})


def test_a_refusal_lists_the_runs_that_are_really_open(sondage):
    campaign = sd.Campaign({"x": (0, 1)}, GOAL, path=".")
    campaign.ask(2)
    Path("a.csv").write_text("run,y\n1,5\n9,6\n")
    assert "no run 9. Open runs: 1, 2." in sondage("import", "a.csv", status=2).err
    with pytest.raises(sd.SondageError, match=r"Row 3: There is no run 3\. Open runs: 1, 2\."):
        campaign.tell([{"run": 1, "y": 5}, {"x": 0.5, "y": 1}, {"run": 3, "y": 1}])
