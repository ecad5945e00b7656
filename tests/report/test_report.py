"""The figures' values against independent ones, and the report for each kind of campaign."""

import json
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import pytest
from kinds import AB, ABC, KINDS, QUICK, A, alike, hill, mixed, told, two
from scipy import stats
from test_docs import blocks

import sondage as sd
from sondage.cli import ticker
from sondage.report import course
from sondage.report.views import pages
from sondage.report.views.pages import templates
from sondage.report.views.panels import Quantity, combined
from sondage.simulators import flow
from sondage.surrogate import marginals
from sondage.surrogate.effects import total_effects

FIXED = {"signal": 1.5, "length": 0.4, "noise": 0.1}


def trace(figure, name):
    return next(each for each in figure.data if each.name == name)


def drawn(document):
    return {chart.title: chart for group in document.charts.values() for chart in group}


@pytest.mark.parametrize("kind", KINDS)
def test_the_report_suits(kind):
    make, answer, title = KINDS[kind]
    campaign = make()
    document = campaign.document()
    assert answer in document.answer.sentence
    assert title in drawn(document) if title else not document.charts
    units = {name for name, unit in document.units.items() if unit}
    for panel in json.loads(json.dumps(pages.contents(document), allow_nan=False))["panels"]:
        for axis in ("xaxis", "yaxis"):
            assert panel["layout"][axis]["title"]["text"] not in {"", *units}


def test_notebooks_get_every_figure():
    campaign, front = mixed(), KINDS["front"][0]()
    for name in (name for name in dir(campaign.plot) if not name.startswith("_")):
        assert getattr((front if name == "front" else campaign).plot, name)().data
    for chart in drawn(KINDS["region"][0]().document()).values():
        go.Figure(combined(chart))  # which refuses any key that Plotly does not know
    with pytest.raises(sd.SondageError, match="several goals"):
        campaign.plot.front()
    with pytest.raises(sd.SondageError, match="no two readings of y differ"):
        alike(3).plot.slices()
    with pytest.raises(sd.SondageError, match='Did you mean "waste"'):
        front.plot.slices("wast")


def test_progress_marks_what_went_wrong_and_ends_at_the_answer():
    campaign = mixed()
    figure, best = campaign.plot.progress(), campaign.best()
    assert trace(figure, "Failed").x == (21, 23)
    assert trace(figure, "Suspicious, off the scale").hovertext == ("Run 22: 90 g",)
    assert figure.layout.yaxis.range[1] < 10
    assert trace(figure, "Estimated best").y[-1] == best.mean
    assert figure.layout.yaxis.title.text == "y (g)"


def test_total_effects_of_the_ishigami_function():
    def ishigami(x):
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    rng = np.random.default_rng(0)
    shares = total_effects(ishigami, rng.uniform(-np.pi, np.pi, (100_000, 3)), rng)
    assert shares == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.01)


def test_importance_of_a_plane_and_of_a_context():
    variables = ABC | {"c": sd.Context(A["a"])}
    campaign = told(variables, sd.Maximize("y"), lambda run: {"y": 2 * run["a"] + run["c"]}, 30)
    figure = campaign.plot.importance()
    shares = dict(zip(figure.layout.yaxis.ticktext, figure.data[0].x, strict=True))
    assert shares == pytest.approx({"a": 80, "b": 0, "c": 20}, abs=6)


@pytest.mark.parametrize(
    ("goal", "options", "ends"),
    [
        (sd.Maximize("y"), {}, lambda m: (0.6 - (m / 4) ** 0.5, 0.6 + (m / 4) ** 0.5)),
        (sd.Maximize("y"), {"rules": ["a <= 0.62"]}, lambda m: (0.6 - (m / 4) ** 0.5, 0.62)),
        (sd.Minimize("y"), {}, lambda m: (0, m / 4.8)),
        (sd.Target("y", 1), {}, lambda m: (0.1 - m / 4, 0.1 + m / 4)),
    ],
)
def test_about_as_good_on_a_parabola(goal, options, ends):
    campaign = told(A, goal, hill, 30, **options)
    best, (setting,) = campaign.best(), campaign.document().answer.settings
    low, high = ends((best.high - best.low) / 2)
    assert setting.bar[::2] == pytest.approx((low, high), abs=0.015)
    assert setting.bar[2] - setting.bar[0] == pytest.approx(high - low, rel=0.35)


def test_about_as_good_stops_at_a_dip_and_at_a_limit():
    twins = told(A, sd.Maximize("y"), lambda run: {"y": np.sin(2 * np.pi * run["a"]) ** 2}, 40)
    start, _, end = twins.document().answer.settings[0].bar
    assert 0 < end - start < 0.1
    results = {"y": sd.Result(), "waste": sd.Result(at_most=0.5)}
    limited = told(AB, sd.Maximize("y"), two, results=results)
    a, b = (setting.bar for setting in limited.document().answer.settings)
    assert a[2] + b[1] ** 2 < 0.52


def test_on_a_list_only_candidates_are_about_as_good():
    rows = {"a": [0.1, 0.58, 0.6, 0.63, 0.9], "b": [0.3, 0.28, 0.3, 0.33, 0.3]}
    campaign = told(AB, sd.Maximize("y"), hill, candidates=rows)
    good = [setting.good for setting in campaign.document().answer.settings]
    assert good == ["0.58 to 0.63 mm", "0.28 to 0.33 mm"]


def dense_mean(x, y, at):
    def kernel(a, b):
        r = np.sqrt(3) * np.abs(a[:, None] - b) / FIXED["length"]
        return FIXED["signal"] ** 2 * (1 + r) * np.exp(-r)

    return kernel(at, x) @ np.linalg.solve(kernel(x, x) + FIXED["noise"] ** 2 * np.eye(len(x)), y)


def test_imported_runs_are_predicted_from_the_earlier_ones_alone():
    @sd.mean()
    def nothing(x):
        return 0 * x["a"]

    model = sd.Model(kernel="matern32", mean=nothing, outliers="none", priors=FIXED)
    campaign = told(A, sd.Maximize("y"), hill, 9, model=model)
    x, y = campaign.runs["a"].to_numpy(), campaign.runs["y"].to_numpy()
    forward = trace(campaign.plot.forward(), "Predicted")
    assert forward.x == tuple(range(3, 10))
    assert forward.y == pytest.approx(
        [dense_mean(x[:i], y[:i], x[[i]])[0] for i in range(2, 9)], abs=1e-4
    )
    assert trace(campaign.plot.backward(), "Predicted").y == pytest.approx(
        dense_mean(x, y, x), abs=1e-4
    )


def test_asked_runs_show_what_was_expected_unless_the_goal_has_changed():
    campaign = told(AB, sd.Maximize("y"), two, results={"y": sd.Result(), "waste": sd.Result()})
    runs = campaign.ask(2)
    campaign.tell([{**run, **two(run)} for run in runs])
    assert trace(campaign.plot.forward(), "Predicted").y[-2:] == tuple(
        run.expected.mean for run in runs
    )
    assert campaign.plot.gain().data[-1].x[:2] == (15, 16)
    campaign.goal = sd.Minimize("waste")
    campaign.ask()
    wastes = [two(run)["waste"] for run in runs]
    assert trace(campaign.plot.forward(), "Predicted").y[-2:] == pytest.approx(wastes, abs=0.2)


def test_a_kept_replay_equals_a_fresh_one():
    watched = told(AB, sd.Maximize("y"), hill, 8)
    fresh = deepcopy(watched)
    watched.plot.learning()
    for campaign in (watched, fresh):
        campaign.fix(5, {"y": 1.0})
        campaign.tell({"a": 0.5, "b": 0.5, "y": 1.9})
    assert watched.plot.learning() == fresh.plot.learning()


@pytest.mark.parametrize("inference", [sd.inference.SMC(600), "mode"])
def test_a_posterior_against_quadrature(inference):
    priors = FIXED | {"noise": sd.LogNormal(0.1, 1.0)}
    model = sd.Model(kernel="matern32", outliers="none", priors=priors, inference=inference)
    fit = told(A, sd.Map("y"), hill, 25, model=model).belief
    values, posterior, prior, is_log = marginals.marginal(fit.surrogate, "noise")
    assert is_log
    assert prior == pytest.approx(stats.norm.pdf(np.log10(values), -1, 1 / np.log(10)), rel=1e-4)
    exact = prior * np.exp([fit.log_likelihood({"noise": value}) for value in values])
    exact /= np.trapezoid(exact, np.log10(values))
    assert np.trapezoid(np.abs(exact - posterior), np.log10(values)) < 0.3
    mean = np.trapezoid(exact * values, np.log10(values))
    assert marginals.means(fit.surrogate)["noise"] == pytest.approx(mean, rel=0.15)


def test_a_map_is_the_right_way_round_and_keeps_to_the_rules():
    figure = told(AB, sd.Map("y"), hill, 30, rules=["a + 2 * b <= 2"]).plot.map()
    a, b = np.meshgrid(figure.data[0].x, figure.data[0].y)
    z = np.array(figure.data[0].z, float)
    assert np.array_equal(np.isnan(z), a + 2 * b > 2 + 1e-9)
    assert np.nanmean(np.abs(z - hill({"a": a, "b": b})["y"])) < 0.04


def test_thinning_spares_the_suspicious_and_the_table(monkeypatch):
    monkeypatch.setattr(course, "DRAWN", 10)
    campaign = told(AB, sd.Map("y"), hill, 60)
    campaign.fix(31, {"y": 1e4})
    figure = campaign.plot.progress()
    assert len(trace(figure, "Reading").x) <= 11
    assert trace(figure, "Suspicious, off the scale").x == (31,)
    assert pages.contents(campaign.document())["table"][0]["cells"] == list(range(1, 61))


def test_looking_changes_nothing_and_needs_no_lock(tmp_path):
    seen, unseen = (
        told(AB, sd.Maximize("y"), hill, 8, model=None, path=tmp_path / k) for k in "ab"
    )
    for campaign in (seen, unseen):
        campaign.run(hill, 1)
    with closing(sqlite3.connect(seen.path / "campaign.sqlite")) as db:
        db.execute("BEGIN IMMEDIATE")
        seen.report(tmp_path / "report.html")
    assert [dict(run) for run in seen.ask(2)] == [dict(run) for run in unseen.ask(2)]


def test_a_broken_model_still_leaves_the_data(tmp_path):
    @sd.mean()
    def slope(x):
        return x["a"]

    told(A, sd.Maximize("y"), hill, 3, model=sd.Model(mean=slope), path=tmp_path).ask()
    document = sd.Campaign.open(tmp_path).document()
    assert "cannot be fitted" in document.answer.sentence
    assert "slope" in document.answer.remarks[0]
    assert document.data["run"] == [1, 2, 3, 4]


def test_the_command_replaces_only_a_report(sondage):
    told(AB, sd.Maximize("y"), hill, 4, model=QUICK, path="here")
    assert sondage("-C", "here", "report").out == f"Wrote {Path('here', 'report.html')}.\n"
    sondage("-C", "here", "report")
    Path("thesis.html").write_text("Chapter 1")
    assert "not a report" in sondage("-C", "here", "report", "thesis.html", status=2).err
    assert "end in .html" in sondage("-C", "here", "report", "here/campaign.toml", status=2).err
    assert Path("thesis.html").read_text() == "Chapter 1"


def test_check_lists_the_optima(sondage):
    found = told(A, sd.Maximize("y"), hill, 8, path=".").belief.optima[0]
    assert sondage.json("check", "--optima")["optima"][0]["values"] == found.values
    assert f"log posterior {found.log_posterior:.1f}" in sondage("check", "--optima").out


def test_asking_loads_nothing_for_drawing(tmp_path):
    sd.Campaign(A, sd.Maximize("y"), path=tmp_path)
    words = [sys.executable, "-X", "importtime", "-m", "sondage", "-C", tmp_path, "ask"]
    loaded = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "sondage.campaign" in loaded
    assert not re.search("plotly|jinja2|fastapi|uvicorn", loaded)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_command_shows_life_on_a_terminal(is_terminal, sondage, monkeypatch):
    sd.Campaign(A, sd.Maximize("y"), path=".")
    monkeypatch.setattr(ticker, "PATIENCE", 0.02)
    monkeypatch.setattr(ticker, "TICK", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sd.Campaign, "history", lambda _: time.sleep(0.3) or [])
    printed = sondage("log")
    assert printed.out == "Nothing yet.\n"
    assert re.fullmatch(r"(Working: \d+ s\r)+ +\r" if is_terminal else "", printed.err)


def test_the_example_in_the_manual(sondage, capsys):
    exec(blocks("docs/report.md", "python")[0], {})
    assert "Best settings" in capsys.readouterr().out
    assert "give an expected yield of" in Path("report.html").read_text(encoding="utf-8")


def test_the_demo_leaves_a_report(sondage, monkeypatch):
    monkeypatch.setattr(flow, "Stop", lambda **_: sd.Stop(runs=4))
    assert sondage.json("demo", "flow")["report"] == "flow-report.html"
    sondage("demo", "flow", "kept")
    for path in ("flow-report.html", "kept/report.html"):
        assert "Runs: 4 done" in Path(path).read_text(encoding="utf-8")


def test_the_last_level_is_named_even_if_it_overhangs():
    axis = Quantity("ligand", levels=("SPhos", "XantPhos")).axis([0, 1])
    assert go.layout.XAxis(axis).ticklabeloverflow == "allow"


def test_an_open_run_folds_away_many_minor_results():
    results = dict.fromkeys(["y", "area", "mass", "volume", "purity"], sd.Result())
    campaign = sd.Campaign(AB, sd.Maximize("y"), results=results)
    campaign.ask()
    desk = templates("sondage.web").get_template("desk.html")
    shown, folded = desk.render(campaign.document().desk._asdict()).split("<details")[:2]
    assert re.findall(r'data-name="(\w+)"', shown) == ["y"]
    assert 'data-name="mass"' in folded
