"""The ranges that the models see. Narrowing a variable must not change what earlier runs mean."""

import numpy as np

from sondage.space.variables import Choice, Levels, Real
from sondage.spec.specification import Spec
from sondage.store.records import Record
from sondage.store.run_table import RunTable

SET_ASIDE = ("excluded", "cancelled")
WOBBLE = 0.05  # of a setting: by so much an instrument may miss the value that was asked for


def spans(spec: Spec, run_table: RunTable) -> dict[str, Real]:
    """For each variable that has runs far outside its range, a range that holds them too.

    Runs within the range, or near it, have no say. So a span stays put as the campaign goes on.
    """
    records = [record for record in run_table.records.values() if record.mark not in SET_ASIDE]
    found = {}
    for name, variable in spec.variables.items():
        if not isinstance(variable, Choice) and (far := _far_values(name, variable, records)):
            low, high = min(variable.low, *far), max(variable.high, *far)
            found[name] = Real(low, high, log=variable.log, unit=variable.unit)
    return found


def _far_values(name: str, variable: Real | Levels, records: list[Record]) -> list[float]:
    values = _numbers([record.settings.get(name) for record in records], variable)
    far = np.flatnonzero(variable.is_far(values))
    # 25.1 that was achieved for a pinned 25 is no second setting, and must not fill a whole range.
    requests = (records[i].asked for i in far)
    asked = _numbers([each.settings.get(name) if each else None for each in requests], variable)
    is_wobble = ~variable.is_far(asked) & np.isclose(values[far], asked, rtol=WOBBLE, atol=0)
    return list(values[far[~is_wobble]].tolist())


def _numbers(settings: list[object], variable: Real | Levels) -> np.ndarray:
    """NaN for those that do not fit the variable. Runs must be listed even then."""
    values = np.array([None if isinstance(each, str) else each for each in settings], float)
    return np.where(variable.log & (values <= 0), np.nan, values)
