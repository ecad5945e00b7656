"""A VOCS of the gest-api standard, in a campaign's terms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gest_api import vocs as standard

import sondage as sd
from sondage.checks import like, within
from sondage.integrations import records
from sondage.results import noise_names

GOALS: dict[Any, Any] = {
    standard.MaximizeObjective: sd.Maximize,
    standard.MinimizeObjective: sd.Minimize,
    standard.ExploreObjective: sd.Map,
}


@dataclass(frozen=True)
class Problem:
    """What a VOCS says at one moment. Its constants are not the campaign's concern."""

    variables: dict[str, Any]
    goals: list[Any]
    results: dict[str, sd.Result]
    levels: dict[str, dict[Any, Any]]  # each discrete variable's values, under their settings

    @classmethod
    def of(cls, vocs: standard.VOCS, results: Mapping[str, sd.Result]) -> Self:
        """`results` adds what a VOCS cannot say of its outputs, such as their units."""
        validate(vocs)
        levels = {
            name: _levels(given.values)
            for name, given in vocs.variables.items()
            if isinstance(given, standard.DiscreteVariable)
        }
        variables = {}
        for name, given in vocs.variables.items():
            with within(f"Variable {name}"):
                variables[name] = _variable(given, list(levels.get(name, ())))
        goals = [GOALS[type(goal)](name) for name, goal in vocs.objectives.items()]
        return cls(variables, goals, _results(vocs, results), levels)

    def impose_on(self, campaign: sd.Campaign) -> None:
        """As an edit to `campaign.toml` would, with all runs kept. A refusal changes nothing."""
        if self.variables.keys() != campaign.variables.keys() and records.runs_of(campaign):
            raise sd.SondageError(f"Its runs have the variables {', '.join(campaign.variables)}.")
        campaign.change(variables=self.variables, goal=self.goals, results=self.results)


def validate(vocs: standard.VOCS) -> None:
    like(vocs, standard.VOCS, "vocs", "VOCS(variables=..., objectives=...)")
    if not vocs.objectives:
        raise sd.SondageError('The VOCS needs an objective. To map a result, "EXPLORE" it.')
    for name, goal in vocs.objectives.items():
        if type(goal) not in GOALS:
            raise sd.SondageError(f"Objective {name} must be MAXIMIZE, MINIMIZE or EXPLORE.")
    for name, given in [*vocs.variables.items(), *vocs.objectives.items()]:
        if isinstance(given.dtype, tuple) or _dtype(given).shape:
            raise sd.SondageError(f"{name} is an array. Give each element a name of its own.")


def _dtype(field: standard.BaseField) -> np.dtype[Any]:
    dtype = field.dtype
    if isinstance(dtype, str):  # Xopt dumps a type under its full name
        dtype = dtype.removeprefix("builtins.").removeprefix("numpy.")
    try:
        return np.dtype(dtype)
    except TypeError:
        raise sd.SondageError(f"{field.dtype!r} is not a dtype that NumPy knows.") from None


def _levels(values: set[Any]) -> dict[Any, Any]:
    """The values under their settings; in order, which for a set differs between processes."""
    if all(map(records.is_number, values)):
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
            low, high = limit.range
            ends = {"at_least": low, "at_most": high}
        elif isinstance(limit, standard.LessThanConstraint):
            ends = {"at_most": limit.value}
        elif isinstance(limit, standard.GreaterThanConstraint):
            ends = {"at_least": limit.value}
        else:
            raise sd.SondageError(f"Constraint {name} must be LESS_THAN, GREATER_THAN or BOUNDS.")
        results[name] = replace(results.get(name, sd.Result()), **ends)
    return results
