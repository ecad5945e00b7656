"""How well the model predicts, and what it has learnt."""

from dataclasses import astuple

import numpy as np

from sondage.report.hindsight import EVERY_RUN
from sondage.report.material import PANELS, Material, across, require
from sondage.report.views import figures
from sondage.report.views.figures import Readings
from sondage.report.views.panels import Band, Chart, Quantity
from sondage.surrogate import marginals
from sondage.surrogate.mixture import Prediction

PREDICTED = 500  # runs, at most


def _foretold(source: Material, name: str) -> tuple[Readings, Band]:
    """Each reading as it was predicted before its run: by the log, or else by a replay."""
    source.model(name)
    seen, kept = source.readings(name, PREDICTED)
    models = [stage.models[name] for stage in source.stages[:-1] if name in stage.models]
    latest = np.searchsorted([len(model.runs) for model in models], kept, side="right") - 1
    known = latest >= 0
    require(known.any(), "No run has been predicted yet.")
    codes = source.now.models.observed[name].codes
    found = np.hstack(
        [astuple(models[i].predict(codes[kept[latest == i]])) for i in np.unique(latest[known])]
    )
    seen, run_table = seen.only(known), source.now.run_table
    for i, run in enumerate(seen.run.tolist() if name == source.spec.goal.result else ()):
        record = run_table.records[run]
        asked = record.asked if run >= run_table.aimed_from else None
        if asked and asked.expected and asked.settings == record.settings:
            found[:4, i] = [asked.expected[key] for key in ("mean", "sd", "low", "high")]
    return seen, _of_readings(seen, Prediction(*found))


def forward(source: Material, name: str) -> Chart:
    seen, band = _foretold(source, name)
    caption = "Each run as it was predicted before its result was known, which is the honest test."
    if len(source.now.done) > EVERY_RUN and not all(r.asked for r in source.now.done):
        last = source.stages[-2].size
        caption += f" Imported runs are predicted from earlier ones, at stages up to {last} runs."
    return _predictions(source, f"Predicting {name} forward", caption, seen, band)


def backward(source: Material, name: str) -> Chart:
    model, (seen, kept) = source.model(name), source.readings(name, PREDICTED)
    band = _of_readings(seen, model.predict(source.now.models.observed[name].codes[kept]))
    caption = "Each run as the final model sees it, with all the results known."
    return _predictions(source, f"Predicting {name} backward", caption, seen, band)


def _predictions(source: Material, title: str, caption: str, seen: Readings, band: Band) -> Chart:
    counted = ~seen.suspicious & (seen.side == 0)
    inside = ((band.low <= seen.value) & (seen.value <= band.high))[counted]
    caption += (
        f" The 95 % intervals, noise included, hold {inside.sum()} of "
        f"the {len(inside)} sound readings."
    )
    if seen.side.any():
        caption += " Triangles are censored readings, which are not counted."
    return Chart(title, caption + source.thinning(PREDICTED), figures.predictions(seen, band), 2)


def _learnt(source: Material, name: str) -> dict[str, str]:
    """The units of those hyperparameters that mean something singly, which a field's do not."""
    known = source.model(name).hyperparameters
    single = [k for k in known if f"{k.split('[')[0]}[{PANELS}]" not in known]
    require(single, "The model has no hyperparameters to learn.")
    return {k: known[k].unit for k in single[: 2 * PANELS]}


def hyperparameters(source: Material, name: str) -> Chart:
    panels = []
    for key, unit in _learnt(source, name).items():
        *curves, log = marginals.marginal(source.model(name), key)
        panels.append(figures.density(Quantity(key, unit, log), *curves))
    caption = "Posteriors, with the priors dotted. Where the two agree, the data have said little."
    return Chart(f"Hyperparameters of {name}", caption, panels, across(len(panels)))


def learning(source: Material, name: str) -> Chart:
    learnt, panels = _learnt(source, name), []
    means = {s.run: marginals.means(s.models[name]) for s in source.stages if name in s.models}
    require(len(means) > 1, "There are too few runs for a history.")
    for key, unit in learnt.items():
        runs, values = np.transpose([(run, m[key]) for run, m in means.items() if key in m])
        log = bool(0 < 10 * values.min() < values.max())
        panels.append(figures.history(Quantity(key, unit, log), runs, values, {}))
    caption = "Their posterior means. They should settle as the runs grow."
    return Chart(f"Hyperparameters of {name}, run by run", caption, panels, across(len(panels)))


def _of_readings(seen: Readings, found: Prediction) -> Band:
    """A reading's interval is the response's, widened by the noise."""
    below, above = np.hypot(
        [found.mean - found.low, found.high - found.mean], 1.96 * found.noise_sd
    )
    return Band(seen.run, found.mean, found.mean - below, found.mean + above)
