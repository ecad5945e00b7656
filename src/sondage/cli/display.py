"""Campaigns in words and in JSON. Users' text is printed as it is, never as markup."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from sondage.campaign.campaign import Campaign
from sondage.campaign.results import Run
from sondage.campaign.spec import Spec
from sondage.checks import shown
from sondage.decide.goals import Region
from sondage.decide.stopping import Advice
from sondage.inference.belief import SUSPECT

Report = tuple[Any, list[str]]  # for programs, and for people


def settings_text(settings: Mapping[str, Any], spec: Spec) -> str:
    def one(name: str) -> str:
        value, unit = settings.get(name), getattr(spec.variables[name], "unit", "")
        return f"{name} = {f'{value:.12g}' if isinstance(value, float) else value} {unit}".strip()

    return ", ".join(map(one, spec.variables))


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


def progress_line(run: Run, results: Mapping[str, Any], spec: Spec) -> str:
    reading = f"{spec.goal.result} = {results.get(spec.goal.result)} {spec.result.unit}".strip()
    return f"{run['run']:>3}  {settings_text(run, spec)}  ->  {reading}"


def status(campaign: Campaign, advice: Advice) -> Report:
    spec, table, pending = campaign.spec, campaign.table(), campaign.pending
    name, counts = spec.goal.result, Counter(table["status"])
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    suspicious = [row for row in rows if row["outlier_probability"] >= SUSPECT]
    impossible = [row for row in rows if row["status"] == "impossible"]
    best = campaign.best() if counts["done"] and not spec.maps else None
    region = campaign.region() if counts["done"] and isinstance(spec.goal, Region) else None
    lines = [f"Runs: {', '.join(f'{n} {kind}' for kind, n in counts.items()) or 'none yet'}."]
    if best:
        lines += [
            f"Best settings: {settings_text(best.at, spec)}",
            f"  Expected {name}: {best.show(spec.result)}",
            f"  Best single reading: {best.observed:.12g} {spec.result.unit}".rstrip(),
        ]
    if region:
        area, low, high = (
            shown(100 * v, 100 * region.sd) for v in (region.area, region.low, region.high)
        )
        lines.append(f"The region is {area} % of the space (95 %: {low} to {high}).")
    if spec.cost:
        lines.append(f"Cost so far: {campaign.spent:.4g}.")
    lines += [f"Open: run {run['run']}, {settings_text(run, spec)}" for run in pending]
    lines += [
        f"Suspicious: run {row['run']}, {name} = {row[name]:.12g} "
        f"(outlier probability {row['outlier_probability']:.2f}). It is down-weighted."
        for row in suspicious
    ]
    lines += [
        f"Impossible: run {row['run']}, {name} = {row[name]:.12g}. It is left out of the model."
        for row in impossible
    ]
    lines.append(f"{'Stop' if advice.stop else 'Go on'}. {advice.reason}")
    report = {
        "runs": len(rows),
        "counts": dict(counts),
        "best": best and asdict(best),
        "region": region and {k: getattr(region, k) for k in ("area", "sd", "low", "high")},
        "cost": campaign.spent if spec.cost else None,
        "pending": [dict(run) for run in pending],
        "suspicious": [row["run"] for row in suspicious],
        "impossible": [row["run"] for row in impossible],
        "advice": asdict(advice),
    }
    return report, lines


def against_truth(report: Report, campaign: Campaign, settings: Any, truth: np.ndarray) -> Report:
    """Adds how good the map is, for a rehearsal that knows the answer."""
    found, known = campaign.predict(settings), ~np.isnan(truth)
    error = float(np.sqrt(np.mean((found.mean - truth)[known] ** 2)))
    line = (
        f"The map's true error is {campaign.spec.result.show(error)}, where the values' own "
        f"spread is {np.std(truth[known]):.3g}."
    )
    return report[0] | {"true_error": error}, [*report[1], line]
