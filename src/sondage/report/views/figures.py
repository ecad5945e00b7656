"""Each kind of panel, from plain values. Notebooks, the report and the live page all use these."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sondage.report.views.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Band,
    Json,
    Quantity,
    area,
    bars,
    colour_bar,
    dots,
    faint,
    levels,
    line,
    numbers,
    panel,
    ribbon,
    span,
)
from sondage.results import sided

RUN = Quantity("Run")
SCALES = {"mean": "Viridis", "sd": "Cividis", "chance": [[0, "#f4f7fa"], [1, BLUE]]}
# A triangle points to where a censored reading lies. By its side across, and its side up.
SYMBOLS = {
    (0, 0): "circle",
    (0, -1): "triangle-down",
    (0, 1): "triangle-up",
    (-1, 0): "triangle-left",
    (1, 0): "triangle-right",
    (-1, -1): "triangle-sw",
    (-1, 1): "triangle-nw",
    (1, -1): "triangle-se",
    (1, 1): "triangle-ne",
}
SIDES = {-1: "Below this value", 1: "Above this value"}


class Readings(NamedTuple):
    """Of one result."""

    of: Quantity
    run: np.ndarray
    value: np.ndarray
    side: np.ndarray  # of a censored reading, or 0
    suspicious: np.ndarray

    def only(self, chosen: np.ndarray) -> "Readings":
        return Readings(self.of, *(column[chosen] for column in self[1:]))

    @property
    def sound(self) -> np.ndarray:
        """What a scale must hold: one absurd reading should not flatten all the rest."""
        sound = self.value[~self.suspicious | self.suspicious.all()]
        low, high = span(sound, padding=1)
        return self.value[(low <= self.value) & (self.value <= high)]

    @property
    def amounts(self) -> list[str]:
        readings = map(sided, self.value.tolist(), self.side.tolist())
        return [f"{reading:.6g} {self.of.unit}" for reading in readings]

    @property
    def hover(self) -> np.ndarray:
        pairs = zip(self.run.tolist(), self.amounts, strict=True)
        return np.array([f"Run {run}: {amount}" for run, amount in pairs], object)

    def marked(
        self, x: np.ndarray, y: np.ndarray, name: str = "Reading", across: bool = False
    ) -> list[Json]:
        """The values, cut to the scale, are `y`, or `x` if `across`. With no `name`, no legend."""
        odd, hover, is_plain = self.suspicious, self.hover, self.side == 0
        is_cut = (x != self.value) & (y != self.value)

        def of(chosen: np.ndarray, colour: str, label: str, **marker: object) -> Json:
            return dots(
                x[chosen],
                y[chosen],
                colour,
                label if name else "",
                hover[chosen].tolist(),
                **marker,
            )

        ink, doubted = faint(INK, 0.75 if len(x) <= 500 else 0.45), odd & is_plain
        traces = [
            of(~odd & is_plain, ink, name),
            of(doubted & ~is_cut, RED, "Suspicious", symbol="diamond", size=9),
            of(doubted & is_cut, RED, "Suspicious, off the scale", symbol="diamond-open", size=9),
        ]
        for side, label in SIDES.items():
            symbol, chosen = SYMBOLS[(side, 0) if across else (0, side)], self.side == side
            traces += [
                of(chosen & ~odd, ink, label, symbol=symbol, size=9),
                of(chosen & odd, RED, f"{label}, suspicious", symbol=symbol, size=9),
            ]
        return traces


def _symbols(across: np.ndarray, up: np.ndarray) -> str | list[str]:
    """For dots with these sides. One word serves if none is censored, which keeps a page small."""
    if not (across.any() or up.any()):
        return SYMBOLS[0, 0]
    return [SYMBOLS[sides] for sides in zip(across.tolist(), up.tolist(), strict=True)]


def _run_axis(ends: Sequence[float]) -> Json:
    first, last = ends
    return RUN.axis(ends) | ({"dtick": 1} if last - first < 8 else {})


def progress(
    seen: Readings, best: Band | None, failed: np.ndarray, marks: dict[str, float]
) -> Json:
    wide = span(seen.run, failed, padding=0.02)
    tall = span(
        seen.sound,
        list(marks.values()),
        *([best.mean, best.low[-1], best.high[-1]] if best else []),
    )
    traces = (
        [ribbon(best, ORANGE), line(best.x, best.mean, ORANGE, "Estimated best")] if best else []
    )
    hover = [f"Run {run} gave no usable result" for run in failed.tolist()]
    traces += [
        *levels(wide, marks),
        *seen.marked(seen.run, np.clip(seen.value, *tall)),
        dots(failed, np.full(len(failed), tall[0]), RED, "Failed", hover, symbol="x", size=9),
    ]
    return panel(traces, _run_axis(wide), seen.of.axis(tall), 320)


def history(
    of: Quantity, run: np.ndarray, value: np.ndarray, marks: dict[str, float], height: int = 190
) -> Json:
    """Anything that changes run by run."""
    wide, tall = span(run, padding=0.02), span(value, list(marks.values()), log=of.log)
    traces = [*levels(wide, marks), line(run, value, faint(BLUE, 0.7), width=1.5)]
    if len(run) <= 100:
        traces.append(dots(run, value, BLUE, size=4))
    return panel(traces, _run_axis(wide), of.axis(tall), height)


def predictions(seen: Readings, foretold: Band) -> list[Json]:
    """By run, and against each other."""
    ends = span(seen.sound, foretold.mean, np.median(foretold.low), np.median(foretold.high))
    value, few = np.clip(seen.value, *ends), len(seen.run) <= 200
    expected = dots(
        seen.run, foretold.mean, faint(BLUE, 1 if few else 0.5), "Predicted", symbol="circle-open"
    )
    expected |= {"error_y": bars(*foretold[1:], BLUE)} if few else {}
    by_run = [expected, *seen.marked(seen.run, value, "Measured")]
    equal = line(ends, ends, GREY, "Perfect agreement", width=1, dash="dash")
    return [
        panel(by_run, _run_axis(span(seen.run, padding=0.02)), seen.of.axis(ends), 300),
        panel(
            [equal, *seen.marked(value, foretold.mean, "", across=True)],
            seen.of.called("Measured").axis(ends),
            seen.of.called("Predicted").axis(ends),
            300,
        ),
    ]


class Slice(NamedTuple):
    along: Quantity
    response: Band
    allowed: np.ndarray
    best: float | None
    good: np.ndarray  # the settings that are about as good


def slices(
    of: Quantity,
    cuts: list[Slice],
    marks: dict[str, float],
    seen: tuple[np.ndarray, Readings] | None,
) -> list[Json]:
    """On one scale. `seen` are the readings with their settings, if they lie on the slice."""
    settings, readings = seen or (np.empty(0), None)
    ends = []
    for cut in cuts:
        shown = cut.allowed | ~cut.allowed.any()
        ends += [cut.response.low[shown], cut.response.high[shown]]
    tall = span(*ends, list(marks.values()), readings.sound if readings else [])
    panels = []
    for along, band, allowed, best, good in cuts:
        wide = (
            (-0.5, len(band.x) - 0.5) if along.levels else span(band.x, log=along.log, padding=0.01)
        )
        if along.levels:
            colours = np.where(allowed, BLUE, GREY).tolist()
            errors = bars(band.mean, band.low, band.high, BLUE)
            traces = [dots(band.x, band.mean, colours, size=9) | {"error_y": errors}]
        else:
            traces = [
                area(
                    np.repeat(good[[0, -1]], 2) if len(good) else [],
                    [*tall, *tall[::-1]],
                    ORANGE,
                    0.12,
                ),
                ribbon(band, BLUE),
                line(band.x, band.mean, GREY, width=1.5, dash="dot"),
                line(band.x, np.where(allowed, band.mean, np.nan), BLUE),
            ]
        traces += [mark | {"showlegend": False} for mark in levels(wide, marks)]
        if readings:
            traces += readings.marked(settings, np.clip(readings.value, *tall), "")
        if best is not None:
            traces.append(_star([best], band.mean[band.x == best]))
        panels.append(panel(traces, along.axis(wide), of.axis(tall), 340 if seen else 230))
    return panels


def _star(x: Sequence[float], y: Sequence[float] | np.ndarray) -> Json:
    return dots(x, y, ORANGE, symbol="star", size=15, line={"color": "#fff", "width": 1})


class Plane(NamedTuple):
    """Two variables, with the settings of the readings and perhaps of the best."""

    x: Quantity
    y: Quantity
    tried: np.ndarray  # (readings, 2)
    best: np.ndarray  # (0 or 1, 2)
    corners: np.ndarray  # (2, 2)

    def panel(
        self, traces: list[Json], height: int, padding: float, to_scale: bool = False
    ) -> Json:
        xaxis, yaxis = (
            of.axis(span(self.corners[:, i], self.tried[:, i], log=of.log, padding=padding))
            for i, of in enumerate((self.x, self.y))
        )
        # Two lengths of like size are a picture of something, which should keep its shape.
        width, depth = np.ptp(self.corners, axis=0)
        is_picture = self.x.unit == self.y.unit and not (
            self.x.log or self.y.log or self.x.levels or self.y.levels
        )
        if to_scale and is_picture and not len(self.best) and 1 / 3 < width / depth < 3:
            xaxis["constrain"] = "domain"
            yaxis |= {"constrain": "domain", "scaleanchor": "x"}
        return panel([*traces, _star(*self.best.T)], xaxis, yaxis, height)


def _coloured(plane: Plane, seen: Readings, bar_above: bool = False) -> list[Json]:
    low, high = span(seen.sound, padding=0)
    scale: Json = {
        "colorscale": SCALES["mean"],
        "cmin": low,
        "cmax": high,
        "colorbar": colour_bar(seen.of.called("Measured") if bar_above else seen.of, bar_above),
    }
    (x, y), odd, hover = plane.tried.T, seen.suspicious, seen.hover
    symbols = _symbols(np.zeros_like(seen.side), seen.side)
    return [
        dots(x, y, numbers(seen.value), hover=hover.tolist(), symbol=symbols, **scale),
        dots(x[odd], y[odd], RED, hover=hover[odd].tolist(), symbol="diamond-open", size=13),
    ]


def pair(plane: Plane, seen: Readings) -> Json:
    return plane.panel(_coloured(plane, seen), 240, 0.05)


def path(plane: Plane, seen: Readings, route: np.ndarray) -> Json:
    travel = line(route[:, 0], route[:, 1], faint(GREY, 0.55), width=0.7) | {"hoverinfo": "skip"}
    return plane.panel([travel, *_coloured(plane, seen, bar_above=True)], 420, 0, to_scale=True)


def surface(
    plane: Plane,
    axes: list[np.ndarray],
    of: Quantity,
    kind: str,
    z: np.ndarray,
    edges: Sequence[tuple[np.ndarray, float]] = (),
) -> Json:
    """`z` is (x, y). Each edge is another such field, and the level at which to draw a line."""
    grid = {"x": numbers(axes[0]), "y": numbers(axes[1])}
    traces: list[Json] = [
        grid
        | {"type": "heatmap", "z": numbers(z.T), "colorscale": SCALES[kind]}
        | {"colorbar": colour_bar(of, above=True), "hoverinfo": "x+y+z", "hoverongaps": False}
        | ({"zmin": 0, "zmax": 1} if kind == "chance" else {})
        | ({"zsmooth": "best"} if min(map(len, axes)) > 16 and not np.isnan(z).any() else {})
    ]
    for field, level in edges:
        contour = {"start": level, "end": level, "size": 1, "coloring": "none"}
        style = {"line": {"color": RED, "width": 2}, "hoverinfo": "skip", "showlegend": False}
        traces.append(
            grid | style | {"type": "contour", "z": numbers(field.T), "contours": contour}
        )
    return plane.panel(traces, 420, 0, to_scale=True)


def effects(of: Quantity, shares: dict[str, float]) -> Json:
    names, percent = tuple(shares)[::-1], 100 * np.array(list(shares.values()))[::-1]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": numbers(percent),
        "y": list(range(len(names))),
        "text": [f"{share:.0f} %" for share in percent],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": BLUE},
        "width": 0.6,
    }
    xaxis = Quantity(f"Share in the variation of {of.name}", "%").axis([0, 108])
    yaxis = Quantity("Variable", levels=names).axis(()) | {
        "showgrid": False,
        "ticklabelstandoff": 6,
    }
    return panel([trace], xaxis, yaxis, 90 + 28 * len(names))


def front(x: Readings, y: Readings, runs: list[int], across: Band, up: Band, joined: bool) -> Json:
    """`across` and `up` are the true results of the `runs` on the front."""
    wide, tall = span(x.sound, across.mean), span(y.sound, up.mean)
    hover = [f"{first}, {second}" for first, second in zip(x.hover, y.amounts, strict=True)]
    order, symbols = np.argsort(across.mean), _symbols(x.side, y.side)
    best = dots(
        across.mean, up.mean, ORANGE, "On the front", [f"Run {run}" for run in runs], size=10
    )
    places = np.clip(x.value, *wide), np.clip(y.value, *tall)
    traces = [dots(*places, faint(GREY, 0.8), "Reading", hover, symbol=symbols)]
    if joined:
        traces.append(line(across.mean[order], up.mean[order], faint(ORANGE, 0.5), width=1.5))
    best["error_x"] = bars(across.mean, across.low, across.high, ORANGE)
    best["error_y"] = bars(up.mean, up.low, up.high, ORANGE)
    traces.append(best)
    return panel(traces, x.of.axis(wide), y.of.axis(tall), 380)


def density(of: Quantity, values: np.ndarray, posterior: np.ndarray, prior: np.ndarray) -> Json:
    traces = [
        line(values, prior, GREY, width=1.2, dash="dot"),
        line(values, posterior, BLUE) | {"fill": "tozeroy", "fillcolor": faint(BLUE, 0.16)},
    ]
    yaxis = Quantity("Density").axis([0, 1.08 * posterior.max()]) | {"showticklabels": False}
    return panel(
        traces, of.axis(span(values, log=of.log, padding=0)), yaxis | {"showgrid": False}, 160
    )
