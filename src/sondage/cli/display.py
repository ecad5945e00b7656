"""Words and JSON that only the commands need. Users' text is printed as it is, never as markup."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sondage.analysis.checkup import LISTED
from sondage.campaign import mending, specfile
from sondage.campaign.campaign import Campaign
from sondage.campaign.drafting import draft
from sondage.campaign.importing import Imported
from sondage.campaign.intake import few
from sondage.campaign.results import Run
from sondage.campaign.showing.wording import results_text, rows_of, settings_text
from sondage.campaign.spec import Spec
from sondage.cli.app import Report
from sondage.decide.goals import GOALS
from sondage.inference.optima import Optimum
from sondage.tables import sheets


def progress_line(run: Run, results: Mapping[str, Any], spec: Spec) -> str:
    outcome = results_text(results, spec) or f"failed. {results.get('failed', '')}"
    return f"{run['run']:>3}  {settings_text(run, spec)}  ->  {outcome}"


def runs(campaign: Campaign) -> Report:
    """For people, only what the model uses, so that a row fits on a line."""
    spec, rows = campaign.spec, rows_of(campaign.table(doubts=False))
    names = ["run", "status", *spec.variables, *spec.modelled]
    cells = [names, *([_cell(row[name]) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    shown = [
        {name: None if row[name] != row[name] else row[name] for name in names} for row in rows
    ]
    return shown, lines if rows else ["No runs yet."]


def _cell(value: Any) -> str:
    return "-" if value is None or value != value else mending.shown(value)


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
        lines += [f"Rows {why}: {few(rows)}."] * bool(rows)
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
        "- Give a result its limits, like possible = [0, 100], to catch impossible readings.",
        "- For a budget, add a [stop] table with runs = 40.",
        *(f'Left out: "{heading}" ({why}).' for heading, why in guess.left.items()),
    ]
    return "".join(f"# {' '.join(remark.split())}\n" for remark in remarks) + specfile.text_of(spec)


def with_optima(report: Report, optima: list[Optimum]) -> Report:
    keys = "values", "log_posterior", "kind", "unpinned", "starts"
    lines = ["Optima of the hyperparameters, best first:"]
    for found in optima:
        values = ", ".join(
            f"{name} = {value:.3g}" for name, value in list(found.values.items())[:LISTED]
        )
        lines.append(
            f"  A {found.kind}, with log posterior {found.log_posterior:.1f}, "
            f"from {found.starts} of the starts:"
        )
        lines.append(f"    {values}{', ...' * (len(found.values) > LISTED)}")
    objects = [{key: getattr(found, key) for key in keys} for found in optima]
    return report[0] | {"optima": objects}, [*report[1], *lines]


def against_truth(report: Report, campaign: Campaign, settings: Any, truth: np.ndarray) -> Report:
    """Adds how good the map is, for a rehearsal that knows the answer."""
    found, known = campaign.predict(settings), ~np.isnan(truth)
    error = float(np.sqrt(np.mean((found.mean - truth)[known] ** 2)))
    line = (
        f"The map's true error is {campaign.spec.result.show(error)}, where the values' own "
        f"spread is {np.std(truth[known]):.3g}."
    )
    return report[0] | {"true_error": error}, [*report[1], line]
