"""The contents of the report and the live page, all from one snapshot."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from sondage import __version__
from sondage.analysis import answers
from sondage.analysis.snapshot import Snapshot
from sondage.errors import SondageError
from sondage.report import course, diagnostics, response, wording
from sondage.report.conclusion import conclusion, goal_text
from sondage.report.findings import Findings
from sondage.report.hindsight import Hindsight
from sondage.report.material import Material, NothingToDraw, quantity
from sondage.report.views.document import Answer, Checked, Desk, Document, OpenRun, Table
from sondage.report.views.panels import Chart
from sondage.report.wording import LISTED
from sondage.results import written
from sondage.spec import tables
from sondage.spec.specification import Spec

Draw = Callable[[Material], Chart]


def document(now: Snapshot, hindsight: Hindsight, folder: Path | None) -> Document:
    spec = now.spec
    made = Document(
        name=folder.name if folder else "Campaign",
        goal=goal_text(spec),
        counts=wording.counts_text(now),
        made=f"Sondage {__version__}, {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        answer=Answer("The model cannot be fitted."),
        method=_method(spec),
        specification=tables.text_of(spec),
        data=now.run_table.columns(spec, now.doubts),
        units={name: getattr(given, "unit", "") for name, given in spec.described.items()},
        desk=_desk(now),
        waiting=_few(wording.waiting(now)) + wording.lacking(now),
    )
    try:
        found = Findings(now)
        source = Material(found, hindsight)
        made.answer = conclusion(source.sections)
        made.advice = found.advice.stop, found.advice.reason
        made.counts += f" Cost so far: {now.spending.total:.4g}." if spec.cost else ""
        made.doubted = _few(wording.doubted(found)) or ([] if now.models.has_signal else None)
        made.checks = [
            _checked(now, k) for k, seen in now.models.observed.items() if seen.has_signal
        ]
        made.charts = _charts(source)
    except SondageError as error:
        made.answer.remarks.append(str(error))  # a broken model must not hide the data
    return made


def _few(lines: list[str]) -> list[str]:
    return wording.shortened(lines, "The table of data has the rest.")


def _desk(now: Snapshot) -> Desk:
    spec = now.spec
    open_runs = [
        OpenRun(
            record.run,
            {k: written(v) for k, v in record.settings.items()},
            " ".join(wording.reasons(record.asked.suggestion, spec)),
        )
        for record in now.waiting
        if record.asked and record.run not in now.run_table.looping
    ][:LISTED]
    variables, results, contexts = (
        [quantity(spec, name) for name in names]
        for names in (spec.variables, spec.results, spec.contexts)
    )
    return Desk(variables, results, list(spec.modelled), contexts, open_runs)


def _checked(now: Snapshot, name: str) -> Checked:
    found = replace(answers.check(now, name), outliers={})  # they have a section of their own
    left_out, result = found.leave_one_out, now.spec.results[name]
    remarks = [
        "Predicted from all the others, a reading is typically off by "
        f"{result.show(left_out.error)}, "
        f"where the readings spread by {result.show(left_out.spread)}. The 95 % intervals hold "
        f"{100 * left_out.coverage:.0f} % of {left_out.readings} readings."
    ]
    if found.replicates and found.replicates.agree:
        remarks.append("Replicates agree with their stated noise.")
    rows = []
    for key, h in list(found.hyperparameters.items())[: 2 * LISTED]:
        value, low, high = h.shown()
        rows.append([key, f"{value} {h.unit}", f"{low} to {high}", "yes" if h.pinned else "no"])
    table = Table(["Hyperparameter", "Median", "95 % interval", "Pinned down by the data"], rows)
    return Checked(name, _few(found.problems), remarks, table)


def _charts(source: Material) -> dict[str, list[Chart]]:
    spec, first = source.spec, source.spec.goal.result

    def each(*kinds: Callable[..., Chart]) -> list[Draw]:
        return [partial(kind, name=name) for name in spec.modelled for kind in kinds]

    plane, pairs = (partial(kind, name=first) for kind in (response.surfaces, response.pairs))
    effects = each(response.slices, response.importance)
    found: list[Draw] = [response.front, course.progress, course.gain, *effects, plane, pairs]
    if (
        spec.strategy.covers_space
        and len(source.sections.varied) == 2
        and source.now.models.has_signal
    ):
        found = [plane, course.gain, course.progress]  # the map says all that slices would
    elif spec.strategy.covers_space:
        found = [plane, *effects, course.gain, course.progress, pairs]
    wanted: dict[str, list[Draw]] = {
        "What the runs show": found,
        "How well the model predicts": each(diagnostics.forward, diagnostics.backward),
        "How the model learnt": [
            course.best_settings,
            *each(diagnostics.hyperparameters, diagnostics.learning),
        ],
    }
    drawn: dict[str, list[Chart]] = {}
    for heading, kinds in wanted.items():
        for draw in kinds:
            with suppress(NothingToDraw):
                chart = draw(source)
                drawn.setdefault(heading, []).append(chart)
    return drawn


def _method(spec: Spec) -> list[str]:
    blueprint, rule = spec.modelled[spec.goal.result], spec.strategy.criterion(spec.acquisition)
    listed = ", ".join(f"{role} = {name}" for role, name in blueprint.part_names.items())
    if spec.cost:
        rule += ", for their cost"
    if spec.rules:
        rule += ", within the rules"
    return [
        "Each result is modelled as a Gaussian process: an unknown function of the settings, read "
        "with noise. How quickly it varies, and how noisy it is, are learnt from the runs. "
        "Intervals are for the true response unless they say otherwise, and hold as far as the "
        "model does.",
        f"The first {spec.design_size} runs, outside data included, spread over the space. Later "
        f"ones are chosen for the largest {rule}. The table of data gives the reason for each.",
        f"The model of {spec.goal.result} has these parts: {listed}. The seed is {spec.seed}.",
    ]


def require_replaceable(path: Path, signature: str) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise SondageError(f"{path} must end in .html.")
    with suppress(OSError), path.open(errors="replace") as file:
        if (start := file.read(1000)) and signature not in start:
            raise SondageError(f"{path} exists, and is not a report. Choose another name.")
