"""A generator of the gest-api standard, which Xopt and libEnsemble drive."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import gest_api
import numpy as np
from gest_api import vocs as standard

import sondage as sd
from sondage.campaign.results import noise_names
from sondage.checks import like, within
from sondage.integrations import records
from sondage.integrations.records import ID, Row, Situated

if TYPE_CHECKING:
    import pandas as pd

GOALS: dict[Any, Any] = {
    standard.MaximizeObjective: sd.Maximize,
    standard.MinimizeObjective: sd.Minimize,
    standard.ExploreObjective: sd.Map,
}


class Generator(gest_api.Generator):  # type: ignore[misc]
    """A campaign over `vocs`, with any of `sd.Campaign`'s options.

    `context` gives the contextual variables' values: a mapping, or a function that returns one.
    """

    returns_id = True

    def __init__(self, vocs: standard.VOCS, *, context: Situated = None, **options: Any) -> None:
        super().__init__(vocs)
        if options.get("stop"):
            raise sd.SondageError("A generator cannot stop its host. Give the host the budget.")
        self.vocs, self.context = vocs, context
        self._levels = {
            name: _levels(given.values)
            for name, given in vocs.variables.items()
            if isinstance(given, standard.DiscreteVariable)
        }
        variables = {}
        for name, given in vocs.variables.items():
            with within(f"Variable {name}"):
                variables[name] = _variable(given, list(self._levels.get(name, ())))
        goals = [GOALS[type(goal)](name) for name, goal in vocs.objectives.items()]
        results = _results(vocs, options.pop("results", None) or {})
        self.campaign = sd.Campaign(variables, goals, results=results, **options)
        self._resumed = records.runs_of(self.campaign)
        self._suggested: set[int] = set()

    def _validate_vocs(self, vocs: standard.VOCS) -> None:
        like(vocs, standard.VOCS, "vocs", "VOCS(variables=..., objectives=...)")
        if not vocs.objectives:
            raise sd.SondageError('The VOCS needs an objective. To map a result, "EXPLORE" it.')
        for name, goal in vocs.objectives.items():
            if type(goal) not in GOALS:
                raise sd.SondageError(f"Objective {name} must be MAXIMIZE, MINIMIZE or EXPLORE.")
        for name, given in [*vocs.variables.items(), *vocs.objectives.items()]:
            if isinstance(given.dtype, tuple) or _dtype(given).shape:
                raise sd.SondageError(f"{name} is an array. Give each element a name of its own.")

    def suggest(self, num_points: int | None = None) -> list[Row]:
        """Exactly so many points, one by default, or else `sd.Exhausted`."""
        points = records.suggest(self.campaign, num_points, self.context)
        if len(points) < (num_points or 0):
            for point in points:
                self.campaign.cancel(point[ID], "Its batch could not be filled.")
            raise sd.Exhausted(f"Only {len(points)} points are left to try, not {num_points}.")
        self._suggested.update(point[ID] for point in points)
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        for point in points:
            point |= {k: levels[point[k]] for k, levels in self._levels.items()} | constants
        return points

    def ingest(self, results: Sequence[Mapping[str, Any]]) -> None:
        """Record evaluations. One with no `_id` is outside data, unless the folder held it."""
        records.tell(self.campaign, self._rows(results), resumed=self._resumed)

    def finalize(self) -> None:
        """Cancel the points that were never evaluated. A late result is still taken."""
        for run in self.campaign.pending:
            if run["run"] in self._suggested:
                self.campaign.cancel(run["run"], "The generator was finalized.")

    def add_data(self, data: "pd.DataFrame | None") -> None:
        """The table that Xopt starts with, whose ids may be those of an earlier generator."""
        rows = self._rows([] if data is None else data.to_dict("records"))  # type: ignore[arg-type]
        records.tell(self.campaign, rows, trust_ids=False)

    @property
    def data(self) -> "pd.DataFrame":
        return self.campaign.runs

    @data.setter
    def data(self, _: Any) -> None:
        """Xopt's `remove_data` and `reset_data` would otherwise seem to have worked."""
        raise sd.SondageError(
            "The generator keeps all its runs. To leave one out, use its campaign.exclude(run)."
        )

    def _rows(self, results: Sequence[Mapping[str, Any]]) -> list[Row]:
        spec, rows = self.campaign.spec, records.picked(self.campaign, results)
        needed = dict.fromkeys([*spec.admitted, *spec.limited], math.nan)
        observables = spec.results.keys() - needed
        for row, result in zip(rows, results, strict=True):
            for name in row.keys() & self._levels:
                labels = (k for k, level in self._levels[name].items() if level == row[name])
                row[name] = next(labels, row[name])
            for name in row.keys() & observables:  # an image, say, is the host's to keep
                if not _is_number(row[name]):
                    del row[name]
            if result.get("xopt_error") is True:  # the evaluation raised, and gave no outputs
                row |= needed | row
            if str(result.get(ID)) not in ("None", "nan", "<NA>"):  # a DataFrame's empty cells
                row["run"] = result[ID]
        return rows


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _dtype(field: standard.BaseField) -> np.dtype[Any]:
    try:
        return np.dtype(field.dtype)
    except TypeError:
        raise sd.SondageError(f"{field.dtype!r} is not a dtype that NumPy knows.") from None


def _levels(values: set[Any]) -> dict[Any, Any]:
    """The values under their settings; in order, which for a set differs between processes."""
    if all(map(_is_number, values)):
        return {value: value for value in sorted(values)}
    return records.labelled(sorted(values, key=repr))


def _variable(given: standard.BaseVariable, levels: list[Any]) -> Any:
    if levels:
        return (sd.Choice if isinstance(levels[0], str) else sd.Levels)(tuple(levels))
    if not np.isfinite(getattr(given, "domain", math.inf)).all():
        raise sd.SondageError("It needs a finite domain, even if it is contextual.")
    variable = (sd.Integer if _dtype(given).kind in "iu" else sd.Real)(*given.domain)
    return sd.Context(variable) if isinstance(given, standard.ContextualVariable) else variable


def _results(vocs: standard.VOCS, given: Mapping[str, sd.Result]) -> dict[str, sd.Result]:
    """Every output but those that state another's noise, with the constraints as limits."""
    noises = noise_names(vocs.output_names)
    results = {name: sd.Result() for name in vocs.output_names if name not in noises} | dict(given)
    for name, limit in vocs.constraints.items():
        if isinstance(limit, standard.BoundsConstraint):
            ends = {"at_least": limit.range[0], "at_most": limit.range[1]}
        elif isinstance(limit, standard.LessThanConstraint):
            ends = {"at_most": limit.value}
        elif isinstance(limit, standard.GreaterThanConstraint):
            ends = {"at_least": limit.value}
        else:
            raise sd.SondageError(f"Constraint {name} must be LESS_THAN, GREATER_THAN or BOUNDS.")
        results[name] = replace(results.get(name, sd.Result()), **ends)
    return results
