"""The values behind each figure, taken from one snapshot."""

from dataclasses import astuple
from itertools import combinations
from math import isfinite

import numpy as np

from sondage.analysis import marginals
from sondage.analysis.fit import Fit
from sondage.campaign.findings import Findings
from sondage.campaign.hindsight import EVERY_RUN, Hindsight, Stage
from sondage.campaign.sections import Sections, marks
from sondage.campaign.spec import Spec
from sondage.campaign.wording import settings_text
from sondage.decide.goals import Region, Target
from sondage.decide.stopping import DEFAULT_GAIN
from sondage.errors import SondageError
from sondage.inference.mixture import Prediction
from sondage.lazy import cached_property
from sondage.space.variables import Choice
from sondage.views import figures
from sondage.views.figures import Plane, Readings, Slice
from sondage.views.panels import Band, Chart, Quantity

DRAWN, PREDICTED, PATH = 3000, 500, 500  # runs in a figure, at most
PANELS, PAIRED = 12, 5


class NothingToDraw(SondageError):  # noqa: N818
    """The figure does not suit this campaign, or not yet."""


def _require(condition: object, message: str) -> None:
    if not condition:
        raise NothingToDraw(message)


def thinned(count: int, most: int) -> np.ndarray:
    """Indices, evenly spread, that include the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def quantity(spec: Spec, name: str) -> Quantity:
    if isinstance(given := spec.described[name], Choice):
        return Quantity(name, levels=given.choices)
    return Quantity(name, given.unit, getattr(given, "log", False))


def _across(panels: int) -> int:
    return {1: 1, 2: 2, 4: 4, 7: 4, 8: 4}.get(panels, 3 if panels < 10 else 4)


class Charts:
    def __init__(self, found: Findings, hindsight: Hindsight) -> None:
        self.found, self.now, self.spec = found, found.now, found.spec
        self.sections, self._hindsight = Sections(found), hindsight

    def _readings(self, name: str, most: int = DRAWN) -> tuple[Readings, np.ndarray]:
        """And their indices. Thinning spares the extremes and the suspicious."""
        records, values, *_ = self.now.observed[name]
        _require(records, f"There are no readings of {name} yet.")
        runs = np.array([record.run for record in records])
        odd = np.flatnonzero(suspicious := self.now.belief_of(name).suspicious)
        spared = [*odd[thinned(len(odd), most // 10)], values.argmin(), values.argmax()]
        kept = np.union1d(thinned(len(runs), most), spared)
        return Readings(quantity(self.spec, name), runs[kept], values[kept], suspicious[kept]), kept

    def _points(self, name: str) -> np.ndarray:
        """Those of the runs that have a reading of this result."""
        runs = [record.run for record in self.now.observed[name].records]
        return self.now.tried[np.isin([record.run for record in self.now.done], runs)]

    def _fit(self, name: str) -> Fit:
        has_signal = self.now.observed[name].readings.has_signal
        _require(has_signal, f"There is no signal yet: no two readings of {name} differ.")
        return self.found.fit(name)

    def _marks(self, name: str) -> dict[str, float]:
        """The levels that matter for a result."""
        result = self.spec.results[name]
        found = {"Lower limit": result.at_least, "Upper limit": result.at_most}
        for goal in (goal for goal in self.spec.goals if goal.result == name):
            if isinstance(goal, Target):
                found["Target"] = goal.value
            if isinstance(goal, Region):
                found |= {"Lower edge": goal.above, "Upper edge": goal.below}
        return {word: level for word, level in found.items() if isfinite(level)}

    @cached_property
    def stages(self) -> list[Stage]:
        """The last is the present."""
        now = self.now
        fits = {k: now.fit(k) for k, seen in now.observed.items() if seen.readings.has_signal}
        present = Stage(len(now.done), max(r.run for r in now.done), fits, self.found.best)
        return [*self._hindsight.stages(now), present]

    def _thinning(self, most: int) -> str:
        count = len(self.now.done)
        return f" About {most} of the {count} readings are drawn." * (count > most)

    def progress(self) -> Chart:
        names = [name for name, seen in self.now.observed.items() if seen.records]
        _require(names, "There are no results yet.")
        lost = self.now.by_status["failed"] + self.now.by_status["impossible"]
        failed = np.array([lost[i].run for i in thinned(len(lost), DRAWN)], int)
        best, caption = None, "The readings, in the order of the runs."
        if self.found.best and self.now.has_signal:
            track = [(s.run, s.best.mean, s.best.low, s.best.high) for s in self.stages if s.best]
            best = Band(*np.transpose(track))
            caption += (
                " The line is the true result at the best settings, as it was "
                "estimated then, with its 95 % interval."
            )
        panels = [
            figures.progress(
                self._readings(name)[0], None if i else best, failed, self._marks(name)
            )
            for i, name in enumerate(names)
        ]
        return Chart("Progress", caption + self._thinning(DRAWN), panels, min(len(panels), 2))

    def gain(self) -> Chart:
        spec, ledger, advice = self.spec, self.now.ledger, self.found.advice
        key, latest = ("error", advice.error) if spec.maps else ("gain", advice.expected_gain)
        asked = [r.asked for r in ledger.records.values() if r.asked and r.run >= ledger.aimed_from]
        track = sorted((event["run"], event[key]) for event in asked if event.get(key))
        track += [(ledger.next_run, latest)] if latest else []
        _require(len(track) > 1 and self.now.has_signal, f"Too few runs have an expected {key}.")
        runs, values = np.transpose(track)[:, thinned(len(track), DRAWN)]
        title, unit, limit = "Expected error", spec.result.unit, spec.stop.error_below
        caption = "The error that the model expected of its own map, before each run."
        if isinstance(spec.goal, Region):
            unit, values, limit = "% of the space", 100 * values, limit and 100 * limit
            caption = "The share of the space expected to lie on the wrong side of the edge."
        elif not spec.maps:
            title, caption = (
                "Expected gain",
                "What each run was expected to add to the best result.",
            )
            limit = spec.stop.gain_below or DEFAULT_GAIN * self.now.belief.mixture.frame.spread
        threshold = {"Stopping threshold": limit} if limit else {}
        panel = figures.history(Quantity(title, unit, log=True), runs, values, threshold, 260)
        return Chart(
            title, caption + " The last point is for the next run." * bool(latest), [panel], 1
        )

    def foretold(self, name: str) -> tuple[Readings, Band]:
        """Each reading as it was predicted before its run: by the log, or else by a replay."""
        self._fit(name)
        seen, kept = self._readings(name, PREDICTED)
        fits = [stage.fits[name] for stage in self.stages[:-1] if name in stage.fits]
        latest = np.searchsorted([len(fit.runs) for fit in fits], kept, side="right") - 1
        _require((known := latest >= 0).any(), "No run has been predicted yet.")
        codes = self.now.observed[name].readings.x
        found = np.hstack(
            [astuple(fits[i].at_codes(codes[kept[latest == i]])) for i in np.unique(latest[known])]
        )
        seen, ledger = Readings(seen.of, *(column[known] for column in seen[1:])), self.now.ledger
        for i, run in enumerate(seen.run.tolist() if name == self.spec.goal.result else ()):
            record = ledger.records[run]
            asked = record.asked if run >= ledger.aimed_from else None
            if asked and asked["expected"] and asked["settings"] == record.settings:
                found[:4, i] = [asked["expected"][key] for key in ("mean", "sd", "low", "high")]
        return seen, _of_readings(seen, Prediction(*found))

    def forward(self, name: str) -> Chart:
        seen, band = self.foretold(name)
        caption = (
            "Each run as it was predicted before its result was known, which is the honest test."
        )
        if len(self.now.done) > EVERY_RUN and not all(r.asked for r in self.now.done):
            last = self.stages[-2].size
            caption += (
                f" Imported runs are predicted from earlier ones, at stages up to {last} runs."
            )
        return self._predictions(f"Predicting {name} forward", caption, seen, band)

    def backward(self, name: str) -> Chart:
        fit, (seen, kept) = self._fit(name), self._readings(name, PREDICTED)
        band = _of_readings(seen, fit.at_codes(self.now.observed[name].readings.x[kept]))
        caption = "Each run as the final model sees it, with all the results known."
        return self._predictions(f"Predicting {name} backward", caption, seen, band)

    def _predictions(self, title: str, caption: str, seen: Readings, band: Band) -> Chart:
        held = ((band.low <= seen.value) & (seen.value <= band.high))[~seen.suspicious]
        caption += (
            f" The 95 % intervals, noise included, hold {held.sum()} of "
            f"the {len(held)} sound readings."
        )
        return Chart(title, caption + self._thinning(PREDICTED), figures.predictions(seen, band), 2)

    def _held(self, free: list[str]) -> str:
        """Where the other variables are."""
        others = {
            k: v for k, v in self.spec.space.settings(self.sections.anchor).items() if k not in free
        }
        if self.found.best:
            return " The others are at their best settings." * bool(others)
        return f" The others are held at {settings_text(others, self.spec)}." * bool(others)

    def slices(self, name: str) -> Chart:
        self._fit(name)
        sections, cuts = self.sections, []
        _require(names := sections.leading(name, PANELS), "No variable can vary.")
        good = sections.leeway.values if sections.leeway and sections.leeway.singly else {}
        for along in names:
            (axis,), _, allowed, found = sections.line(name, along)
            band, best = (
                Band(axis, found.mean, found.low, found.high),
                sections.at(along) if self.found.best else None,
            )
            cuts.append(
                Slice(quantity(self.spec, along), band, allowed, best, good.get(along, axis[:0]))
            )
        (seen, kept), alone = self._readings(name), len(names) == 1
        settings = self._points(name)[kept, list(self.spec.variables).index(names[0])]
        caption = "The true response and its 95 % interval" + (
            "." if alone else ", as one variable changes." + self._held([])
        )
        caption += (
            " Settings shaded orange are about as good as the best, which is the star." * bool(good)
        )
        caption += " Where it is grey, a rule is broken." * any(
            not cut.allowed.all() for cut in cuts
        )
        panels = figures.slices(
            seen.of, cuts, self._marks(name), (settings, seen) if alone else None
        )
        return Chart(f"How {name} responds", caption, panels, _across(len(panels)))

    def _plane(self, names: tuple[str, ...] | list[str], tried: np.ndarray) -> Plane:
        columns = [list(self.spec.variables).index(name) for name in names]
        corners = np.transpose([marks(self.spec.variables[name], 2)[[0, -1]] for name in names])
        best = self.sections.anchor[None][: bool(self.found.best and self.now.has_signal)]
        x, y = (quantity(self.spec, name) for name in names)
        return Plane(x, y, tried[:, columns], best[:, columns], corners)

    def pairs(self, name: str) -> Chart:
        seen, kept = self._readings(name, DRAWN // 3)
        names, tried = self.sections.leading(name, PAIRED), self._points(name)[kept]
        _require(len(names) > 1, "Pairs need two variables.")
        panels = [figures.pair(self._plane(two, tried), seen) for two in combinations(names, 2)]
        caption = "Where the runs were made. Red marks a suspicious reading"
        caption += ", and the star the best settings." if self.found.best else "."
        caption += f" These are the {PAIRED} variables that matter most." * (
            len(self.sections.varied) > PAIRED
        )
        return Chart(
            "The runs, in pairs of variables",
            caption + self._thinning(DRAWN // 3),
            panels,
            min(len(panels), 3),
        )

    def importance(self, name: str) -> Chart:
        self._fit(name)
        _require(len(self.sections.varied) > 1, "There is only one variable.")
        shares = dict(list(self.sections.effects(name).items())[: 2 * PANELS])
        caption = (
            "Each variable's share in the variation of the predicted "
            "response, over the whole space "
            "(Sobol's total index, good to a few points). "
            "Variables that act together each get that share."
        )
        return Chart(
            f"What matters for {name}",
            caption,
            [figures.effects(quantity(self.spec, name), shares)],
            1,
        )

    def map(self, name: str) -> Chart:
        fit, spec, (seen, kept) = self._fit(name), self.spec, self._readings(name)
        _require(len(names := self.sections.leading(name, 2)) == 2, "A map needs two variables.")
        side = (96 if spec.maps else 36) // (2 if len(fit.runs) > 1000 else 1)
        axes, points, allowed, found = self.sections.through(
            name, {k: marks(spec.variables[k], side) for k in names}
        )
        _require(spec.maps or allowed.mean() > 0.1, "The rules allow almost none of this plane.")
        tried, hidden = self._points(name), ~allowed & (allowed.mean() > 0.1)
        plane = self._plane(names, tried[kept])

        def field(values: np.ndarray) -> np.ndarray:
            return np.where(hidden, np.nan, values).reshape(len(axes[0]), -1)

        is_smooth = not (plane.x.levels or plane.y.levels)
        edges = [(field(found.mean), level) for level in self._marks(name).values() if is_smooth]
        panels = [
            figures.surface(
                plane, axes, seen.of.called("Expected"), "mean", field(found.mean), edges
            ),
            figures.surface(plane, axes, seen.of.called("Uncertainty of"), "sd", field(found.sd)),
        ]
        caption = "The expected true response, and its standard deviation." + self._held(names)
        caption += " Blank parts break a rule." * bool(hidden.any())
        if isinstance(goal := spec.goal, Region) and name == goal.result:
            chance = field(
                fit.probability(spec.space.columns(points), below=goal.below, above=goal.above)
            )
            inside = Quantity("Probability of being in the region")
            panels.insert(
                0,
                figures.surface(plane, axes, inside, "chance", chance, [(chance, 0.5)] * is_smooth),
            )
            caption = f"The probability of being in the region, whose edge is red. {caption}"
        elif edges:
            caption += " Red lines are the target or the limits."
        if spec.maps:
            route = self._plane(names, tried[-PATH:]).tried
            panels.append(figures.path(plane, seen, route))
            caption += f" The grey line is the path through the last {len(route)} runs."
        return Chart(
            f"Map of {name}",
            caption + self._thinning(DRAWN) * spec.maps,
            panels,
            3 if len(panels) == 3 else 2,
        )

    def front(self) -> Chart:
        _require(len(self.spec.goals) > 1, "A front needs several goals.")
        if not (front := self.found.front):
            raise NothingToDraw(self.found.obstacle or "There are no results yet.")
        kept, seen, bands = thinned(len(self.now.done), DRAWN), {}, {}
        for name in self.spec.admitted:
            records, values, *_ = self.now.observed[name]
            runs, odd = np.array([r.run for r in records]), self.now.belief_of(name).suspicious
            seen[name] = Readings(quantity(self.spec, name), runs[kept], values[kept], odd[kept])
            bands[name] = Band(
                *(np.array(front[k]) for k in ("run", name, f"{name}_low", f"{name}_high"))
            )
        panels = [
            figures.front(seen[x], seen[y], front["run"], bands[x], bands[y], len(seen) == 2)
            for x, y in combinations(seen, 2)
        ]
        caption = (
            "The runs that no other is expected to beat in every goal, with "
            "their true results and 95 % intervals."
        )
        return Chart(
            "The Pareto front", caption + self._thinning(DRAWN), panels, min(len(panels), 3)
        )

    def _learnt(self, name: str) -> dict[str, str]:
        """The units of those hyperparameters that mean something singly, which a field's do not."""
        known = self._fit(name).hyperparameters
        single = [k for k in known if f"{k.split('[')[0]}[{PANELS}]" not in known]
        _require(single, "The model has no hyperparameters to learn.")
        return {k: known[k].unit for k in single[: 2 * PANELS]}

    def hyperparameters(self, name: str) -> Chart:
        panels = []
        for key, unit in self._learnt(name).items():
            *curves, log = marginals.marginal(self._fit(name), key)
            panels.append(figures.density(Quantity(key, unit, log), *curves))
        caption = (
            "Posteriors, with the priors dotted. Where the two agree, the data have said little."
        )
        return Chart(f"Hyperparameters of {name}", caption, panels, _across(len(panels)))

    def learning(self, name: str) -> Chart:
        learnt, panels = self._learnt(name), []
        means = {s.run: marginals.means(s.fits[name]) for s in self.stages if name in s.fits}
        _require(len(means) > 1, "There are too few runs for a history.")
        for key, unit in learnt.items():
            runs, values = np.transpose([(run, m[key]) for run, m in means.items() if key in m])
            log = bool(0 < 10 * values.min() < values.max())
            panels.append(figures.history(Quantity(key, unit, log), runs, values, {}))
        caption = "Their posterior means. They should settle as the runs grow."
        return Chart(
            f"Hyperparameters of {name}, run by run", caption, panels, _across(len(panels))
        )

    def best_settings(self) -> Chart:
        _require(self.found.best and self.now.has_signal, "There are no best settings.")
        track = {s.run: self.spec.space.point(s.best.at) for s in self.stages if s.best}
        _require(len(track) > 1, "There are too few runs for a history.")
        columns = dict(zip(self.spec.variables, np.transpose(list(track.values())), strict=True))
        panels = [
            figures.history(quantity(self.spec, name), np.array(list(track)), columns[name], {})
            for name in self.sections.leading(self.spec.goal.result, PANELS)
            if name not in self.spec.contexts
        ]
        _require(panels, "No variable can vary.")
        caption = (
            "What would have been recommended at the time. One that keeps wandering "
            "matters little, or is not yet known."
        )
        return Chart("The best settings, run by run", caption, panels, _across(len(panels)))


def _of_readings(seen: Readings, found: Prediction) -> Band:
    """A reading's interval is the response's, widened by the noise."""
    below, above = np.hypot(
        [found.mean - found.low, found.high - found.mean], 1.96 * found.noise_sd
    )
    return Band(seen.run, found.mean, found.mean - below, found.mean + above)
