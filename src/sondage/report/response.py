"""The response itself: slices, pairs, effects, maps and the front."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np

from sondage.decide.conclusions import Statement
from sondage.evenly import thinned
from sondage.report.material import (
    DRAWN,
    PANELS,
    Material,
    NothingToDraw,
    across,
    quantity,
    require,
)
from sondage.report.sections import marks
from sondage.report.views import figures
from sondage.report.views.figures import Plane, Slice
from sondage.report.views.panels import Band, Chart, Quantity
from sondage.report.wording import settings_text

PAIRED, PATH = 5, 500  # variables and runs, at most


def _others(source: Material, free: list[str]) -> str:
    """Where the other variables are."""
    held = source.spec.space.settings(source.sections.anchor)
    if not (others := {name: value for name, value in held.items() if name not in free}):
        return ""
    if source.found.best:
        return " The others are at their best settings."
    return f" The others are held at {settings_text(others, source.spec)}."


def slices(source: Material, name: str) -> Chart:
    source.model(name)
    spec, sections, cuts = source.spec, source.sections, []
    names = sections.leading(name, PANELS)
    require(names, "No variable can vary.")
    good = sections.leeway.values if sections.leeway and sections.leeway.singly else {}
    for along in names:
        (axis,), _, allowed, found = sections.line(name, along)
        band = Band(axis, found.mean, found.low, found.high)
        best = sections.at(along) if source.found.best else None
        cuts.append(Slice(quantity(spec, along), band, allowed, best, good.get(along, axis[:0])))
    caption, on_it = "The true response, with its 95 % interval.", None
    if len(names) == 1:
        seen, kept = source.readings(name, DRAWN)
        on_it = source.points(name)[kept, list(spec.variables).index(names[0])], seen
    else:
        caption += " One variable changes at a time." + _others(source, [])
    if good:
        caption += " Orange is about as good as the best, which is the star."
    if not all(cut.allowed.all() for cut in cuts):
        caption += " Grey breaks a rule."
    panels = figures.slices(quantity(spec, name), cuts, source.marks(name), on_it)
    return Chart(f"How {name} responds", caption, panels, across(len(panels)))


def _plane(source: Material, names: Sequence[str], tried: np.ndarray) -> Plane:
    columns = [list(source.spec.variables).index(name) for name in names]
    corners = np.transpose([marks(source.spec.variables[name], 2)[[0, -1]] for name in names])
    anchor = source.sections.anchor
    has_best = source.found.best and source.now.models.has_signal
    best = anchor[None, columns] if has_best else np.empty((0, len(columns)))
    x, y = (quantity(source.spec, name) for name in names)
    return Plane(x, y, tried[:, columns], best, corners)


def pairs(source: Material, name: str) -> Chart:
    seen, kept = source.readings(name, DRAWN // 3)
    names, tried = source.sections.leading(name, PAIRED), source.points(name)[kept]
    require(len(names) > 1, "Pairs need two variables.")
    panels = [figures.pair(_plane(source, two, tried), seen) for two in combinations(names, 2)]
    caption = "Where the runs were made. Red marks a suspicious reading"
    caption += ", and the star the best settings." if source.found.best else "."
    if len(source.sections.varied) > PAIRED:
        caption += f" Only {PAIRED} of the variables are shown."
    caption += source.thinning(DRAWN // 3)
    return Chart("The runs, in pairs of variables", caption, panels, min(len(panels), 3))


def importance(source: Material, name: str) -> Chart:
    source.model(name)
    require(len(source.sections.varied) > 1, "There is only one variable.")
    shares = dict(list(source.sections.effects(name).items())[: 2 * PANELS])
    caption = (
        "Each variable's share in the variation of the predicted response: Sobol's total index, "
        "good to a few points. Variables that act together each get that share."
    )
    panel = figures.effects(quantity(source.spec, name), shares)
    return Chart(f"What matters for {name}", caption, [panel], 1)


def surfaces(source: Material, name: str) -> Chart:
    model, spec, (seen, kept) = source.model(name), source.spec, source.readings(name, DRAWN)
    names = source.sections.leading(name, 2)
    require(len(names) == 2, "A map needs two variables.")
    side = (112 if spec.strategy.covers_space else 36) // (2 if model.is_slow else 1)
    grid = {along: marks(spec.variables[along], side) for along in names}
    axes, points, allowed, found = source.sections.through(name, grid)
    is_sliver = allowed.mean() < 0.1
    require(
        spec.strategy.covers_space or not is_sliver, "The rules allow almost none of this plane."
    )
    tried = source.points(name)
    plane = _plane(source, names, tried[kept])
    surface = partial(figures.surface, plane, axes)

    def field(values: np.ndarray) -> np.ndarray:
        return np.where(allowed | is_sliver, values, np.nan).reshape(len(axes[0]), -1)

    has_edges = not (plane.x.levels or plane.y.levels)
    edges = [(field(found.mean), level) for level in source.marks(name).values() if has_edges]
    panels = [
        surface(seen.of.called("Expected"), "mean", field(found.mean), edges),
        surface(seen.of.called("Uncertainty of"), "sd", field(found.sd)),
    ]
    caption = "The expected true response, and its standard deviation." + _others(source, names)
    if not allowed.all():
        caption += " Most of it breaks a rule." if is_sliver else " Blank parts break a rule."
    if chances := spec.strategy.chances(name, model, spec.space.encode(points)):
        chance = field(chances["probability"])
        inside = Quantity("Probability of being in the region")
        panels.insert(0, surface(inside, "chance", chance, [(chance, 0.5)] if has_edges else []))
        caption = f"The probability of being in the region, whose edge is red. {caption}"
    elif edges:
        caption += " Red lines are the target or the limits."
    if spec.strategy.covers_space:
        route = _plane(source, names, tried[-PATH:]).tried
        panels.append(figures.path(plane, seen, route))
        caption += f" The grey line is the path through the last {len(route)} runs."
        caption += source.thinning(DRAWN)
    return Chart(f"Map of {name}", caption, panels, 3 if len(panels) == 3 else 2)


def front(source: Material) -> Chart:
    require(len(source.spec.goals) > 1, "A front needs several goals.")
    if not (front := source.found.front):
        found = source.found.conclusion
        raise NothingToDraw(
            found.sentence if isinstance(found, Statement) else "There are no results yet."
        )
    kept, seen, bands = thinned(len(source.now.done), DRAWN), {}, {}
    for name in source.spec.admitted:
        seen[name] = source.all_readings(name).only(kept)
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
    return Chart("The Pareto front", caption + source.thinning(DRAWN), panels, min(len(panels), 3))
