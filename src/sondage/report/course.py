"""How the campaign went, run by run."""

import numpy as np

from sondage.analysis.advice import gain_threshold
from sondage.decide.goals import Region
from sondage.evenly import thinned
from sondage.report.material import (
    DRAWN,
    PANELS,
    Material,
    across,
    quantity,
    require,
)
from sondage.report.views import figures
from sondage.report.views.panels import Band, Chart, Quantity


def progress(source: Material) -> Chart:
    names = [name for name, seen in source.now.observed.items() if seen.records]
    require(names, "There are no results yet.")
    lost = source.now.by_status["failed"] + source.now.by_status["impossible"]
    failed = np.array([lost[i].run for i in thinned(len(lost), DRAWN)], int)
    best, caption = None, "The readings, in the order of the runs."
    if source.found.best and source.now.has_signal:
        track = [(s.run, s.best.mean, s.best.low, s.best.high) for s in source.stages if s.best]
        best = Band(*np.transpose(track))
        caption += (
            " The line is the true result at the best settings, as it was "
            "estimated then, with its 95 % interval."
        )
    panels = [
        figures.progress(
            source.readings(name, DRAWN)[0], None if i else best, failed, source.marks(name)
        )
        for i, name in enumerate(names)
    ]
    return Chart("Progress", caption + source.thinning(DRAWN), panels, min(len(panels), 2))


def gain(source: Material) -> Chart:
    spec, ledger, advice = source.spec, source.now.ledger, source.found.advice
    key, latest = ("error", advice.error) if spec.maps else ("gain", advice.expected_gain)
    asked = [r.asked for r in ledger.records.values() if r.asked and r.run >= ledger.aimed_from]
    track = sorted((event["run"], event[key]) for event in asked if event.get(key))
    track += [(ledger.next_run, latest)] if latest else []
    require(len(track) > 1 and source.now.has_signal, f"Too few runs have an expected {key}.")
    runs, values = np.transpose(track)[:, thinned(len(track), DRAWN)]
    title, unit, limit = "Expected error", spec.result.unit, spec.stop.error_below
    caption = "The error that the model expected of its own map, before each run."
    if isinstance(spec.goal, Region):
        unit, values, limit = "% of the space", 100 * values, limit and 100 * limit
        caption = "The share of the space expected to lie on the wrong side of the edge."
    elif not spec.maps:
        title, caption = "Expected gain", "What each run was expected to add to the best result."
        limit = gain_threshold(source.now)
    threshold = {"Stopping threshold": limit} if limit else {}
    panel = figures.history(Quantity(title, unit, log=True), runs, values, threshold, 260)
    return Chart(title, caption + " The last point is for the next run." * bool(latest), [panel], 1)


def best_settings(source: Material) -> Chart:
    require(source.found.best and source.now.has_signal, "There are no best settings.")
    track = {s.run: source.spec.space.point(s.best.at) for s in source.stages if s.best}
    require(len(track) > 1, "There are too few runs for a history.")
    columns = dict(zip(source.spec.variables, np.transpose(list(track.values())), strict=True))
    panels = [
        figures.history(quantity(source.spec, name), np.array(list(track)), columns[name], {})
        for name in source.sections.leading(source.spec.goal.result, PANELS)
        if name not in source.spec.contexts
    ]
    require(panels, "No variable can vary.")
    caption = (
        "What would have been recommended at the time. One that keeps wandering "
        "matters little, or is not yet known."
    )
    return Chart("The best settings, run by run", caption, panels, across(len(panels)))
