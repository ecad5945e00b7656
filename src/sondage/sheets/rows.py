"""A sheet's rows, and how one compares with a run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sondage.results import side_of, sided
from sondage.space.variables import Choice, Variable
from sondage.spec.specification import Spec
from sondage.store.records import Record

PROOF = 3  # digits that agree: one reading like 35.27, or three like 35
NEARLY = 0.15  # of a range: an achieved setting is this close to the one requested
MOSTLY = 0.6  # of the settings
USUAL = (0, 100)  # readings that any two experiments may share
COMMON = 0.25  # of a sheet's rows: a reading that so many share is a floor or a ceiling


class SheetRow(NamedTuple):
    settings: dict[str, Any]  # those that are filled in
    readings: dict[str, float | None]  # without their noise. None has failed
    number: int | None  # in its column of run numbers
    is_exported: bool  # does it have a status, as the rows of an export do?


def alike(value: Any) -> Any:
    """For comparing: spreadsheets do not keep every digit. A failed reading is None."""
    if isinstance(value, float):
        return sided(float(f"{float(value):.12g}"), side_of(value)) if value == value else None
    return value


def same(first: Any, second: Any) -> bool:
    return bool(first == second or alike(first) == alike(second))


def has_had(record: Record, name: str, value: Any) -> bool:
    return any(name in old and same(old[name], value) for old in record.versions)


def is_outdated(record: Record, name: str, value: Any, source: str) -> bool:
    """Whether the run had this value before a change that was made elsewhere than in this sheet."""
    return record.origins.get(name) != source and has_had(record, name, value)


def changed_cells(record: Record, row: SheetRow, source: str) -> set[str]:
    """Those that would replace something. A reading that had failed or is missing is nothing."""
    held = record.values
    return {
        name
        for name, value in (row.settings | row.readings).items()
        if held.get(name) is not None
        and not same(held[name], value)
        and not is_outdated(record, name, value, source)
    }


def shares_a_result(record: Record, row: SheetRow) -> bool:
    return not record.results.keys().isdisjoint(row.readings)


def is_near(row: SheetRow, record: Record, spec: Spec) -> bool:
    close = [
        _is_close(spec.variables[name], value, record.settings.get(name))
        for name, value in row.settings.items()
    ]
    return bool(close) and sum(close) > MOSTLY * len(close)


def _is_close(variable: Variable, first: Any, second: Any) -> bool:
    if isinstance(variable, Choice) or not isinstance(second, int | float):
        return same(first, second)
    with np.errstate(all="ignore"):  # a range may have become logarithmic since
        return bool(np.ptp(variable.encode(np.array([first, second], float))) <= NEARLY)


def is_sharp(row: SheetRow) -> bool:
    """Whether a reading of it has too many digits to come twice by chance."""
    plain = (value for value in row.readings.values() if value and not side_of(value))
    return any(_free_digits(value) >= PROOF for value in plain)


class Evidence:
    """What it proves that a row's readings equal a run's: about how many digits could differ."""

    def __init__(self, rows: Mapping[int, SheetRow], spec: Spec) -> None:
        self._rows = rows
        counts = Counter(reading for row in rows.values() for reading in row.readings.items())
        self._idle = {reading for reading, n in counts.items() if n > max(2, COMMON * len(rows))}
        self._idle |= {
            (name, value) for name, value in counts if side_of(value)
        }  # a method's limit
        for name, result in spec.results.items():
            self._idle |= {(name, value) for value in (None, *USUAL, *result.possible)}

    def of(self, indices: Iterable[int]) -> int:
        readings = (reading for i in indices for reading in self._rows[i].readings.items())
        return sum(
            _free_digits(value) for name, value in readings if (name, value) not in self._idle
        )

    def witnesses(self, indices: Iterable[int]) -> int:
        """How many of the rows prove anything at all."""
        return sum(not self._idle.issuperset(self._rows[i].readings.items()) for i in indices)


def _free_digits(reading: Any) -> int:
    """A replicate has the same first digit anyway."""
    digits = f"{abs(reading):.11e}".partition("e")[0].replace(".", "").rstrip("0")
    return max(len(digits) - 1, 1)
