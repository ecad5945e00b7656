"""Words and JSON that only the commands need. Users' text is printed as it is, never as markup."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from sondage.campaign.campaign import Campaign
from sondage.cli.app import Report
from sondage.decide.strategies import GOALS
from sondage.inference.optima import Optimum
from sondage.report.wording import results_text, settings_text
from sondage.results import Run
from sondage.sheets.column_roles import USED
from sondage.sheets.drafts import Draft
from sondage.sheets.importer import Imported
from sondage.spec import tables
from sondage.spec.specification import Spec
from sondage.store.intake import few
from sondage.surrogate.checkup import LISTED


def progress_line(run: Run, results: Mapping[str, Any], spec: Spec) -> str:
    outcome = results_text(results, spec) or f"failed. {results.get('failed', '')}"
    return f"{run['run']:>3}  {settings_text(run, spec)}  ->  {outcome}"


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
    if not done.encoding.lower().startswith("utf") and done.encoding:
        lines.append(f"The text was read as {done.encoding}. --encoding names another.")
    if done.without_result:
        lines.append(f"Rows with no result yet: {few(done.without_result)}.")
    if done.passed_over:
        lines.append(f"Rows taken for units, totals or remarks: {few(done.passed_over)}.")
    return asdict(done), lines


def drafted(found: Draft, kind: str, name: str) -> str:
    """The text of a campaign.toml that the sheet can be imported into."""
    spec = Spec(found.variables, GOALS[kind](found.goal), found.rules, found.results)
    remarks = [
        f"Drafted from {name}. Check it before the first ask:",
        "- The goal may be maximize, minimize, target, map or region.",
        "- Ranges are those of the data. Widen them to what is safe, and add any steps.",
        "- Remove the variables that you do not set, or give them context = true.",
        "- Give a result its limits, like possible = [0, 100], to catch impossible readings.",
        "- For a budget, add a [stop] table with runs = 40.",
        *(f'Left out: "{c.heading}", as {c.why}.' for c in found.columns if c.role not in USED),
    ]
    # A comment in TOML ends at a line break, and can hold no other control character.
    lines = ("".join(c if c.isprintable() else " " for c in remark) for remark in remarks)
    return "".join(f"# {line}\n" for line in lines) + tables.text_of(spec)


def with_optima(report: Report, optima: list[Optimum]) -> Report:
    keys = "values", "log_posterior", "kind", "unpinned", "starts"
    data, earlier = report
    lines = [*earlier, "Optima of the hyperparameters, best first:"]
    for found in optima:
        values = [f"{name} = {value:.3g}" for name, value in found.values.items()]
        if len(values) > LISTED:
            values[LISTED:] = ["..."]
        lines.append(
            f"  A {found.kind}, with log posterior {found.log_posterior:.1f}, "
            f"from {found.starts} of the starts:"
        )
        lines.append(f"    {', '.join(values)}")
    objects = [{key: getattr(found, key) for key in keys} for found in optima]
    return data | {"optima": objects}, lines


def against_truth(report: Report, campaign: Campaign, settings: Any, truth: np.ndarray) -> Report:
    """Adds how good the map is, for a rehearsal that knows the answer."""
    found, known = campaign.predict(settings), ~np.isnan(truth)
    if not known.any():  # every reading is censored
        return report
    error = float(np.sqrt(np.mean((found.mean - truth)[known] ** 2)))
    line = (
        f"The map's true error is {campaign.spec.result.show(error)}, where the values' own "
        f"spread is {np.std(truth[known]):.3g}."
    )
    data, lines = report
    return data | {"true_error": error}, [*lines, line]
