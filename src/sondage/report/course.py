"""How the campaign went, run by run."""

import numpy as np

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
    names = source.now.models.measured
    require(names, "There are no results yet.")
    lost = source.now.lost
    failed = np.array([lost[i].run for i in thinned(len(lost), DRAWN)], int)
    best, caption = None, "The readings, in the order of the runs."
    if source.found.best and source.now.models.has_signal:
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
    now, advice = source.now, source.found.advice
    require(now.models.has_signal, "There is no signal yet.")
    gauge, table = source.spec.strategy.gauge(now.state, source.spec.stop), now.run_table
    latest = advice.error if gauge.key == "error" else advice.expected_gain
    asked = [r.asked for r in table.records.values() if r.asked and r.run >= table.aimed_from]
    track = sorted((event.run, value) for event in asked if (value := getattr(event, gauge.key)))
    track += [(table.next_run, latest)] if latest else []
    require(len(track) > 1, f"Too few runs have an expected {gauge.key}.")
    runs, values = np.transpose(track)[:, thinned(len(track), DRAWN)]
    shown = Quantity(f"Expected {gauge.key}", gauge.unit, log=True)
    threshold = {"Stopping threshold": gauge.factor * gauge.threshold} if gauge.threshold else {}
    panel = figures.history(shown, runs, gauge.factor * values, threshold, 260)
    caption = gauge.caption + (" The last point is for the next run." if latest else "")
    return Chart(shown.name, caption, [panel], 1)


def best_settings(source: Material) -> Chart:
    require(source.found.best and source.now.models.has_signal, "There are no best settings.")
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
