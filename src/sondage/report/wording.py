"""A campaign in words and in JSON, for the command line, the service and the report alike."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from sondage.analysis.snapshot import Snapshot
from sondage.checks import shown
from sondage.decide.conclusions import FoundRegion, Statement
from sondage.decide.stopping import Advice
from sondage.parts import spelling
from sondage.report.explained import explanations
from sondage.report.findings import Findings
from sondage.results import Run, amount, only_finite, spelt, written
from sondage.spec.specification import Spec
from sondage.store.intake import few

LISTED = 24  # of anything that can grow with the runs: the table of data has them all


class Summary(NamedTuple):
    data: Any  # for programs
    lines: list[str]  # for people

    def __str__(self) -> str:
        return "\n".join(self.lines)


def shortened(lines: list[str], rest: str) -> list[str]:
    return [*lines[:LISTED], rest] if len(lines) > LISTED else list(lines)


def _quantities(values: Mapping[str, Any], names: Iterable[str], spec: Spec) -> str:
    return ", ".join(
        f"{name} = {amount(values[name], getattr(given, 'unit', ''))}"
        for name, given in ((name, spec.described.get(name)) for name in names)
        if name in values
    )


def settings_text(settings: Mapping[str, Any], spec: Spec) -> str:
    return _quantities(settings, spec.variables, spec)


def reasons(run: Run, spec: Spec) -> list[str]:
    if not run.expected:
        return [run.why]
    return [f"Expected {spec.goal.result}: {run.expected.show(spec.result)}.", run.why]


def suggestions(runs: list[Run], spec: Spec) -> Summary:
    lines, objects = [], []
    for run in runs:
        lines.append(f"Run {run['run']}: {settings_text(run, spec)}")
        lines += [f"  {reason}" for reason in reasons(run, spec)]
        notes = {"why": run.why, "expected": asdict(run.expected) if run.expected else None}
        objects.append(dict(run) | {key: note for key, note in notes.items() if key not in run})
    return Summary(objects, lines)


def results_text(results: Mapping[str, Any], spec: Spec) -> str:
    return _quantities(results, spec.modelled, spec)


def share_text(region: FoundRegion) -> str:
    area, low, high = (
        shown(100 * v, 100 * region.sd) for v in (region.area, region.low, region.high)
    )
    return f"{area} % of the space (95 %: {low} to {high})"


def waiting(now: Snapshot) -> list[str]:
    lines = []
    asked = [record for record in now.waiting if record.asked]
    for record in asked:
        state, settings = record.status(now.spec), settings_text(record.settings, now.spec)
        lines.append(f"{state.capitalize()}: run {record.run}, {settings}")
        if state == "interrupted":
            lines.append(
                "  It may have been made, so it is not run again. Tell, fail or cancel it."
            )
    return lines


def lacking(now: Snapshot) -> list[str]:
    """The runs that nobody is measuring, and that have no reading of some goal."""
    unasked = [record for record in now.waiting if not record.asked]
    lines = []
    for name in now.spec.admitted:
        runs = sorted(r.run for r in now.by_status["incomplete"] + unasked if name not in r.results)
        if runs:
            lines.append(
                f"Runs with no {name}, which are left out of the model until it is told: "
                f"{few(runs)}."
            )
    return lines


def _findings(found: Findings) -> Summary:
    spec = found.spec
    if isinstance(found.conclusion, FoundRegion):
        region = found.conclusion
        share = {key: getattr(region, key) for key in ("area", "sd", "low", "high")}
        return Summary({"region": share}, [f"The region is {share_text(region)}."])
    if found.front:
        front, lines = rows_of(found.front), ["The front, with the expected true results:"]
        for row in front:
            means = {
                k: float(shown(row[k], row[f"{k}_high"] - row[k])) for k in spec.results if k in row
            }
            lines.append(
                f"  Run {row['run']}: {results_text(means, spec)} at {settings_text(row, spec)}"
            )
        return Summary({"front": front}, lines)
    if isinstance(found.conclusion, Statement):
        data = spelling(found.conclusion.data)
        return Summary({"conclusion": data} if data else {}, [found.conclusion.sentence])
    if (best := found.best) is None:
        return Summary({}, [])
    estimates = {spec.goal.result: best} | best.others
    lines = [
        f"Best settings: {settings_text(best.at, spec)}",
        *(f"  Expected {k}: {v.show(spec.results[k])}" for k, v in estimates.items()),
    ]
    if best.observed is not None:
        reading = f"{best.observed:.12g} {spec.result.unit}".rstrip()
        where = " in this context" if spec.contexts else ""
        lines.append(f"  Best single reading{where}: {reading}")
    return Summary({"best": asdict(best) | {"observed": spelt(best.observed)}}, lines)


def doubted(found: Findings) -> list[str]:
    spec, records = found.spec, found.now.run_table.records
    return [
        f"Suspicious: run {run}, {results_text(records[run].results, spec)} "
        f"(outlier probability {doubt:.2f}). It is down-weighted{_barred(found, run)}."
        for run, doubt in found.now.suspicious.items()
    ] + [
        f"Impossible: run {record.run}, {results_text(record.results, spec)}. "
        "It is left out of the model."
        for record in found.now.by_status["impossible"]
    ]


def _barred(found: Findings, run: int) -> str:
    is_barred = run in found.now.state.limits.breached()
    return ", but counts as breaking its limit until repeats overrule it" if is_barred else ""


def counts_of(now: Snapshot) -> dict[str, int]:
    return {status: count for status, count in now.counts.items() if count}


def counts_text(now: Snapshot) -> str:
    counted = ", ".join(f"{count} {status}" for status, count in counts_of(now).items())
    which = f" with {settings_text(now.account, now.spec)}" if now.account else ""
    elsewhere = len(now.run_table.records) - sum(now.counts.values())
    others = f" In other contexts: {elsewhere}." if elsewhere else ""
    return f"Runs{which}: {counted or 'none yet'}.{others}"


def rows_of(table: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def overview(table: Mapping[str, list[Any]], spec: Spec) -> Summary:
    """Only what the model uses, so that a row fits on a line."""
    names = ["run", "status", *spec.variables, *spec.modelled]
    rows = rows_of({name: [v if v == v else None for v in table[name]] for name in names})
    cells = [["-" if v is None else written(v) for v in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (names, *cells)]
    return Summary(rows, lines if rows else ["No runs yet."])


def status(found: Findings, advice: Advice) -> Summary:
    now, (answer, findings) = found.now, _findings(found)
    spent = now.spent if now.spec.cost else None
    explained, remarks = explanations(found)
    lines = [counts_text(now), *findings, *remarks]
    lines += [] if spent is None else [f"Cost so far: {spent:.4g}."]
    for listed in (waiting(now), lacking(now), doubted(found)):
        lines += shortened(listed, "There are more like these: an export has them all.")
    lines.append(f"{'Stop' if advice.stop else 'Go on'}. {advice.reason}")
    data = {
        "runs": sum(now.counts.values()),
        "counts": counts_of(now),
        **dict.fromkeys(["best", "front", "region"]),
        **answer,
        "explanations": explained,
        "cost": spent,
        "pending": [dict(record.asked.suggestion) for record in now.waiting if record.asked],
        "interrupted": sorted(record.run for record in now.by_status["interrupted"]),
        "suspicious": list(found.now.suspicious),
        "impossible": sorted(record.run for record in now.by_status["impossible"]),
        "advice": asdict(advice),
    }
    return Summary(only_finite(data), lines)
