"""What figures are made of: Plotly's JSON, as plain dictionaries.

A figure is a list of panels, so that a page can stack them where the screen is narrow.
"""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Json = dict[str, Any]

FILLED = 0.7  # of a panel's place in a notebook's figure: the rest is for its labels
DOT_SIZES = ((100, 7), (500, 5), (math.inf, 3.5))  # up to so many dots, so many pixels
INK, GREY, GRID = "#1c2733", "#8793a0", "#e9edf1"
BLUE, ORANGE, RED = "#1b6aa8", "#d97a12", "#c4302b"
STYLE: Json = {
    "font": {
        "family": "system-ui, Segoe UI, Helvetica, Arial, sans-serif",
        "size": 12,
        "color": INK,
    },
    "paper_bgcolor": "#fff",
    "plot_bgcolor": "#fff",
    "hovermode": "closest",
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
}


def literal(text: str) -> str:
    """Plotly reads tags, entities, %{fields} and $TeX$ in any text. This leaves it none."""
    return html.escape(text, quote=False).replace("{", "&#123;").replace("$", "&#36;")


@dataclass(frozen=True)
class Quantity:
    """What an axis shows. With `levels`, its values are their indices."""

    name: str
    unit: str = ""
    log: bool = False
    levels: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def called(self, word: str) -> "Quantity":
        return Quantity(f"{word} {self.name}", self.unit, self.log)

    def axis(self, ends: Sequence[float]) -> Json:
        axis: Json = {
            "title": {"text": literal(self.label), "standoff": 6},
            "type": "log" if self.log else "linear",
            "gridcolor": GRID,
            "linecolor": GREY,
            "showline": True,
            "zeroline": False,
            "automargin": True,
            "exponentformat": "power",
        }
        if self.levels:
            ticks = list(range(len(self.levels)))
            names = list(map(literal, self.levels))
            axis["ticklabeloverflow"] = "allow"  # or the last level's name is dropped
            return axis | {"tickvals": ticks, "ticktext": names, "range": [-0.5, len(ticks) - 0.5]}
        if self.log:
            return axis | {"range": numbers(np.log10(ends))} | _log_ticks(*ends)
        return axis | {"range": numbers(ends)}


def _log_ticks(low: float, high: float) -> Json:
    """Plotly's own run into each other in a small panel."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for steps in ((1,), (1, 3), (1, 2, 5)):
        ticks = [float(f"{step}e{power}") for power in range(first, last + 1) for step in steps]
        ticks = [tick for tick in ticks if low <= tick <= high]
        if len(ticks) >= 3:
            ticks = ticks[:: math.ceil(len(ticks) / 5)]
            return {"tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}
    return {"nticks": 5}


class Band(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Chart(NamedTuple):
    title: str
    caption: str
    panels: list[Json]
    across: int  # panels in a row, where there is room


def numbers(values: Any) -> Any:
    """As nested lists, with null for what JSON cannot hold."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


def span(*values: Any, log: bool = False, padding: float = 0.06) -> tuple[float, float]:
    """A range that holds them all, with some room to spare."""
    held = np.log(np.hstack(values)) if log else np.hstack(values)
    held = held[np.isfinite(held)]
    low, high = (held.min(), held.max()) if len(held) else (0.0, 1.0)
    room = padding * (high - low) if high > low else 0.1 * abs(high) or 1.0
    unit = math.exp if log else float
    return unit(low - room), unit(high + room)


def panel(traces: list[Json], xaxis: Json, yaxis: Json, height: int = 250) -> Json:
    traces = [trace for trace in traces if len(trace["x"])]
    has_legend = any(trace.get("showlegend") for trace in traces)
    margin = {"l": 56, "r": 12, "b": 44, "t": 34 if has_legend else 12}
    layout = {"xaxis": xaxis, "yaxis": yaxis, "height": height, "margin": margin}
    return {"data": traces, "layout": STYLE | layout | {"showlegend": has_legend}}


def _scatter(x: Any, y: Any, name: str, **more: Any) -> Json:
    naming = {"name": literal(name), "showlegend": bool(name)}
    return {"type": "scatter", "x": numbers(x), "y": numbers(y), "hoverinfo": "x+y"} | naming | more


def line(x: Any, y: Any, colour: str, name: str = "", **style: Any) -> Json:
    return _scatter(x, y, name, mode="lines", line={"color": colour, "width": 2} | style)


def dots(
    x: Any, y: Any, colour: Any, name: str = "", hover: Sequence[str] = (), **marker: Any
) -> Json:
    size = next(size for most, size in DOT_SIZES if len(x) <= most)
    style = {"color": colour, "size": size} | marker
    hovering = {"hovertext": list(map(literal, hover)), "hoverinfo": "text"} if len(hover) else {}
    return _scatter(x, y, name, mode="markers", marker=style, cliponaxis=False, **hovering)


def bars(mean: Any, low: Any, high: Any, colour: str) -> Json:
    """Error bars, to be a trace's error_x or error_y."""
    reach = {"array": numbers(high - mean), "arrayminus": numbers(mean - low)}
    return reach | {"color": faint(colour, 0.45), "thickness": 1.3, "width": 0}


def area(x: Any, y: Any, colour: str, opacity: float = 0.16) -> Json:
    fill = {"fill": "toself", "fillcolor": faint(colour, opacity), "hoverinfo": "skip"}
    return line(x, y, colour, width=0) | fill


def ribbon(band: Band, colour: str) -> Json:
    return area(np.hstack([band.x, band.x[::-1]]), np.hstack([band.high, band.low[::-1]]), colour)


def levels(across: Sequence[float], values: dict[str, float]) -> list[Json]:
    """A dashed line for each limit, target or threshold."""
    return [
        line(across, [value] * 2, INK, name, width=1.2, dash="dash")
        for name, value in values.items()
    ]


def faint(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def colour_bar(quantity: Quantity, above: bool = False) -> Json:
    title = {"text": literal(quantity.label), "side": "top" if above else "right"}
    place = (
        {"orientation": "h", "y": 1.03, "yanchor": "bottom", "ypad": 4} if above else {"xpad": 4}
    )
    return place | {"title": title, "thickness": 9, "outlinewidth": 0, "exponentformat": "power"}


def combined(chart: Chart) -> Json:
    """The panels as one figure, for a notebook."""
    across = min(chart.across, len(chart.panels))
    rows, data, named = math.ceil(len(chart.panels) / across), [], set()
    height = max(each["layout"]["height"] for each in chart.panels) + 30
    layout = STYLE | {"title": {"text": literal(chart.title)}, "height": rows * height + 140}
    for i, each in enumerate(chart.panels):
        row, column = divmod(i, across)
        x, y = (f"{letter}{i + 1 if i else ''}" for letter in "xy")
        wide = [(column + side) / (across - 1 + FILLED) for side in (0, FILLED)]
        tall = [(rows - 1 - row + side) / (rows - 1 + FILLED) for side in (0, FILLED)]
        layout[f"xaxis{x[1:]}"] = each["layout"]["xaxis"] | {"domain": wide, "anchor": y}
        layout[f"yaxis{y[1:]}"] = each["layout"]["yaxis"] | {"domain": tall, "anchor": x}
        if "scaleanchor" in each["layout"]["yaxis"]:
            layout[f"yaxis{y[1:]}"] |= {"scaleanchor": x, "constraintoward": "top"}
        for trace in each["data"]:
            is_new = trace.get("showlegend", False) and trace["name"] not in named
            named.add(trace.get("name"))
            data.append(
                _placed(trace, wide, tall[1], not i)
                | {"xaxis": x, "yaxis": y, "showlegend": is_new}
            )
    return {"data": data, "layout": layout}


def _placed(trace: Json, wide: list[float], top: float, is_first: bool) -> Json:
    """A colour bar stays above its own panel. Those at the side are alike, so one serves."""
    if "marker" in trace:
        return trace | {"marker": _placed(trace["marker"], wide, top, is_first)}
    if "colorbar" not in trace:
        return trace
    if "orientation" not in trace["colorbar"]:
        return trace | {"showscale": is_first}
    place = {"x": sum(wide) / 2, "y": top + 0.01, "len": wide[1] - wide[0]}
    return trace | {"colorbar": trace["colorbar"] | place}
