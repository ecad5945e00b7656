"""The answer to each kind of goal, for a reader who knows nothing of the model."""

import numpy as np

from sondage.analysis.snapshot import Snapshot
from sondage.checks import shown
from sondage.decide.conclusions import Best, FoundMap, FoundRegion, ParetoFront, Statement
from sondage.decide.strategies.optimum import Objective
from sondage.report import wording
from sondage.report.explained import explanations
from sondage.report.hindsight import context_of
from sondage.report.sections import Sections
from sondage.report.views.document import Answer, Setting, Table
from sondage.results import Estimate, amount, limits_in_words, side_of, written
from sondage.space.variables import Choice
from sondage.spec.specification import Spec
from sondage.tables.cells import Columns

LISTED = 30  # runs of a front


def _amount(value: object, name: str, spec: Spec) -> str:
    return amount(value, getattr(spec.described[name], "unit", ""))


def goal_text(spec: Spec) -> str:
    text = " and ".join(goal.in_words(spec.results[goal.result]) for goal in spec.goals)
    limits = f", with {limits_in_words(spec.results)}" if spec.limited else ""
    return text[0].upper() + text[1:] + limits


def conclusion(sections: Sections) -> Answer:
    now, spec = sections.now, sections.spec
    name, count = spec.goal.result, len(now.done)
    if not count:
        start = (
            f"The first {spec.design_size} runs spread over the space, and then the model chooses."
        )
        return Answer("There are no results yet.", [start] if spec.design_size else [])
    if not now.models.has_signal:
        reading = _amount(now.done[0].results[name], name, spec)
        said = (
            f"All {count} readings of {name} are" if count > 1 else f"The only reading of {name} is"
        )
        return Answer(
            f"There is no answer yet. {said} {reading}.",
            ["Settings can be told apart once two readings differ."],
        )
    answer = _answer(sections)
    _, remarks = explanations(sections.found)
    answer.remarks.extend(remarks)
    if spec.contexts:
        answer.remarks.append(
            f"This holds for {wording.settings_text(context_of(now), spec)}, as in the latest run."
        )
    if count < spec.design_size:
        answer.remarks.append(
            f"It is early: {count} of the first {spec.design_size} runs have a result."
        )
    return answer


def _answer(sections: Sections) -> Answer:
    match found := sections.found.conclusion:
        case Best():
            return _best(found, sections)
        case ParetoFront():
            return _front(found.columns, sections.spec)
        case FoundRegion():
            return Answer(f"The region where {found.band} covers {wording.share_text(found)}.")
        case FoundMap():
            return _map(found.error, sections.now)
    assert isinstance(found, Statement)
    return Answer(found.sentence)


def _map(error: float | None, now: Snapshot) -> Answer:
    name, result = now.spec.goal.result, now.spec.result
    suspicious = now.models.of(name).suspicious
    seen, sound = now.models.observed[name], ~suspicious | suspicious.all()
    lowest, highest = seen.extreme(sound, np.negative), seen.extreme(sound, np.positive)
    low = written(lowest) if side_of(lowest) else shown(lowest, highest - lowest)
    high = result.show(highest, highest - lowest)
    typically = f", and has a typical error of {result.show(error)}" if error else ""
    sentence = f"The map of {name} rests on {len(now.done)} readings{typically}."
    return Answer(sentence, [f"The sound readings run from {low} to {high}."])


def _best(best: Best, sections: Sections) -> Answer:
    spec, leeway = sections.spec, sections.leeway
    assert leeway and isinstance(spec.goal, Objective)
    name, result, which = spec.goal.result, spec.result, spec.goal.best_in_words(spec.result)
    sentence = (
        f"The {which} give an expected {name} of {result.show(best.mean, best.sd)}, and with 95 % "
        f"probability between {shown(best.low, best.sd)} and {result.show(best.high, best.sd)}."
    )
    remarks = [f"Expected {k} there: {v.show(spec.results[k])}." for k, v in best.others.items()]
    if best.observed is not None:
        remarks.append(
            f"The best single reading was {result.show(best.observed, best.sd)}, with its noise."
        )
    margin = result.show(float(f"{leeway.margin:.2g}"))
    loss = f"{name} should suffer by under {margin}, which is the answer's own uncertainty"
    footnote = f"About as good: change that setting alone, and {loss}."
    if not leeway.singly:
        footnote = (
            f"About as good: among the allowed settings where {loss}. They do not mix freely."
        )
    chosen = [name for name in spec.variables if name not in spec.contexts]
    settings = [_setting(name, sections, leeway.values.get(name)) for name in chosen]
    return Answer(sentence, remarks, settings, footnote)


def _setting(name: str, sections: Sections, good: np.ndarray | None) -> Setting:
    spec, at = sections.spec, sections.at(name)
    given = spec.variables[name]
    best = _amount(given.setting(at), name, spec)
    if good is None:
        return Setting(name, best, "fixed")
    if isinstance(given, Choice):
        others = [given.choices[int(value)] for value in good if value != at]
        return Setting(name, best, ", ".join(others) or "no other")
    low, high, first, last = (
        written(given.setting(float(v))) for v in (good[0], good[-1], given.low, given.high)
    )
    start, middle, end = given.encode(np.array([good[0], at, good[-1]])).tolist()
    words = f"{low} to {high} {given.unit}".strip() if len(good) > 1 else "no other"
    return Setting(name, best, words, (first, last), (start, middle, end))


def _front(front: Columns, spec: Spec) -> Answer:
    names = [name for name in spec.results if name in front]
    rows = sorted(wording.rows_of(front), key=lambda row: -spec.goal.sign * row[spec.goal.result])
    if not rows:
        return Answer("No run can be recommended yet.")

    def estimate(row: dict[str, float], name: str) -> Estimate:
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        return Estimate(row[name], (high - low) / 4, low, high)

    def reach(name: str) -> str:
        low, high = (estimate(end(rows, key=lambda row: row[name]), name) for end in (min, max))
        return (
            f"{name} from {shown(low.mean, low.sd)} to "
            f"{spec.results[name].show(high.mean, high.sd)}"
        )

    sentence = f"Run {rows[0]['run']} is expected to be the best in every goal."
    if len(rows) > 1:
        sentence = (
            f"The best compromises are {len(rows)} runs, with "
            f"{' and '.join(map(reach, spec.admitted))}."
        )
    listed = [rows[i] for i in np.linspace(0, len(rows) - 1, min(len(rows), LISTED)).astype(int)]
    cells = [
        [
            str(row["run"]),
            *(estimate(row, name).show(spec.results[name]) for name in names),
            *(_amount(row[name], name, spec) for name in spec.variables),
        ]
        for row in listed
    ]
    footnote = "No other run is expected to beat one of these in every goal."
    if len(rows) > LISTED:
        footnote += f" {LISTED} of them are listed."
    return Answer(sentence, footnote=footnote, table=Table(["Run", *names, *spec.variables], cells))
