"""Campaigns in words and in JSON. Users' text is printed as it is, never as markup."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sondage.campaign import mending, specfile
from sondage.campaign.campaign import Campaign
from sondage.campaign.drafting import draft
from sondage.campaign.importing import Imported
from sondage.campaign.results import Run
from sondage.campaign.spec import Spec
from sondage.checks import shown
from sondage.cli.app import Report
from sondage.decide.goals import GOALS, Region
from sondage.decide.stopping import Advice
from sondage.errors import NoneWithinLimits
from sondage.inference.belief import SUSPECT
from sondage.tables import sheets


def _quantities(values: Mapping[str, Any], names: Iterable[str], spec: Spec) -> str:
    return ", ".join(
        f"{name} = {mending.shown(values[name])} {getattr(given, 'unit', '')}".strip()
        for name, given in ((name, spec.described.get(name)) for name in names)
        if name in values
    )


def settings_text(settings: Mapping[str, Any], spec: Spec) -> str:
    return _quantities(settings, spec.variables, spec)


def suggestions(runs: list[Run], spec: Spec) -> Report:
    lines, objects = [], []
    for run in runs:
        lines.append(f"Run {run['run']}: {settings_text(run, spec)}")
        if run.expected:
            lines.append(f"  Expected {spec.goal.result}: {run.expected.show(spec.result)}")
        lines.append(f"  {run.why}")
        notes = {"why": run.why, "expected": run.expected and asdict(run.expected)}
        objects.append(dict(run) | {key: note for key, note in notes.items() if key not in run})
    return objects, lines


def _results_text(results: Mapping[str, Any], spec: Spec) -> str:
    return _quantities(results, spec.modelled, spec)


def progress_line(run: Run, results: Mapping[str, Any], spec: Spec) -> str:
    outcome = _results_text(results, spec) or f"failed. {results.get('failed', '')}"
    return f"{run['run']:>3}  {settings_text(run, spec)}  ->  {outcome}"


def waiting(campaign: Campaign) -> list[str]:
    table, lines = campaign.table(doubts=False), []
    for run in campaign.pending:
        state = table["status"][run["run"] - 1]
        lines.append(f"{state.capitalize()}: run {run['run']}, {settings_text(run, campaign.spec)}")
        if state == "interrupted":
            lines.append(
                "  It may have been made, so it is not run again. Tell, fail or cancel it."
            )
    return lines


def _findings(campaign: Campaign) -> Report:
    spec = campaign.spec
    if isinstance(spec.goal, Region):
        region = campaign.region()
        area, low, high = (
            shown(100 * v, 100 * region.sd) for v in (region.area, region.low, region.high)
        )
        found = {key: getattr(region, key) for key in ("area", "sd", "low", "high")}
        return {"region": found}, [f"The region is {area} % of the space (95 %: {low} to {high})."]
    if spec.maps:
        return {}, []
    if len(spec.goals) > 1:
        front, lines = _rows(campaign.front_table()), ["The front, with the expected true results:"]
        for row in front:
            means = {
                k: float(shown(row[k], row[f"{k}_high"] - row[k])) for k in spec.results if k in row
            }
            lines.append(
                f"  Run {row['run']}: {_results_text(means, spec)} at {settings_text(row, spec)}"
            )
        return {"front": front}, lines
    best = campaign.best()
    return {"best": asdict(best)}, [
        f"Best settings: {settings_text(best.at, spec)}",
        *(
            f"  Expected {k}: {v.show(spec.results[k])}"
            for k, v in ({spec.goal.result: best} | best.others).items()
        ),
        f"  Best single reading: {best.observed:.12g} {spec.result.unit}".rstrip(),
    ]


def _rows(table: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def status(campaign: Campaign, advice: Advice) -> Report:
    spec, rows = campaign.spec, _rows(campaign.table())
    counts = Counter(row["status"] for row in rows)
    suspicious = [row for row in rows if row["outlier_probability"] >= SUSPECT]
    impossible = [row for row in rows if row["status"] == "impossible"]
    try:
        found, findings = _findings(campaign) if counts["done"] else ({}, [])
    except NoneWithinLimits as error:
        found, findings = {}, [str(error)]
    lines = [f"Runs: {', '.join(f'{n} {kind}' for kind, n in counts.items()) or 'none yet'}."]
    lines += (
        findings + [f"Cost so far: {campaign.spent:.4g}."] * bool(spec.cost) + waiting(campaign)
    )
    lines += [
        f"Suspicious: run {row['run']}, {_results_text(row, spec)} "
        f"(outlier probability {row['outlier_probability']:.2f}). It is down-weighted."
        for row in suspicious
    ]
    lines += [
        f"Impossible: run {row['run']}, {_results_text(row, spec)}. It is left out of the model."
        for row in impossible
    ]
    lines.append(f"{'Stop' if advice.stop else 'Go on'}. {advice.reason}")
    report = {
        "runs": len(rows),
        "counts": dict(counts),
        **{key: found.get(key) for key in ("best", "front", "region")},
        "cost": campaign.spent if spec.cost else None,
        "pending": [dict(run) for run in campaign.pending],
        "interrupted": [row["run"] for row in rows if row["status"] == "interrupted"],
        "suspicious": [row["run"] for row in suspicious],
        "impossible": [row["run"] for row in impossible],
        "advice": asdict(advice),
    }
    return report, lines


def imported(done: Imported) -> Report:
    used = [
        name if heading == name else f'"{heading}" as {name}' for name, heading in done.used.items()
    ]
    lines = [
        f"Imported {len(done.added)} new, "
        f"with {len(done.unchanged)} known already and {len(done.changed)} changed.",
        *done.changed,
        *done.outdated,
        f"Columns used: {', '.join(used)}.",
        f"Columns left: {', '.join(heading or '(no heading)' for heading in done.left) or 'none'}.",
    ]
    for rows, why in (
        (done.without_result, "with no result yet"),
        (done.passed_over, "taken for units, totals or remarks"),
    ):
        lines += [
            f"Rows {why}: {', '.join(map(str, rows[:20]))}{', ...' * (len(rows) > 20)}."
        ] * bool(rows)
    return asdict(done), lines


def drafted(path: Path, sheet: str | None, kind: str, goal: str | None) -> str:
    """The text of a campaign.toml that the sheet can be imported into."""
    guess = draft(sheets.read(path, [goal] if goal else [], sheet), goal)
    spec = Spec(guess.variables, GOALS[kind](guess.goal), results=guess.results)
    remarks = [
        f"Drafted from {path.name}. Check it before the first ask:",
        "- The goal is a guess. It may be maximize, minimize, target, map or region.",
        "- Ranges are those of the data. Widen them to what is safe, and add any steps.",
        "- Remove the variables that you do not set, or give them context = true.",
        *(f'Left out: "{heading}" ({why}).' for heading, why in guess.left.items()),
    ]
    return "".join(f"# {' '.join(remark.split())}\n" for remark in remarks) + specfile.text_of(spec)


def against_truth(report: Report, campaign: Campaign, settings: Any, truth: np.ndarray) -> Report:
    """Adds how good the map is, for a rehearsal that knows the answer."""
    found, known = campaign.predict(settings), ~np.isnan(truth)
    error = float(np.sqrt(np.mean((found.mean - truth)[known] ** 2)))
    line = (
        f"The map's true error is {campaign.spec.result.show(error)}, where the values' own "
        f"spread is {np.std(truth[known]):.3g}."
    )
    return report[0] | {"true_error": error}, [*report[1], line]
