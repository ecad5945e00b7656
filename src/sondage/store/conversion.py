"""A unit is part of a reading. When `campaign.toml` changes one, the stored numbers follow."""

from collections.abc import Collection

from sondage.errors import SondageError
from sondage.results import noise_names
from sondage.store.events import Specified
from sondage.store.run_table import RunTable
from sondage.tables import units


def factors(event: Specified, run_table: RunTable, relabelled: Collection[str]) -> dict[str, float]:
    """What turns the runs' numbers into the units of this specification."""
    found: dict[str, float] = {}
    for name, unit in event.units.items():
        stored = run_table.units.get(name, unit)
        if stored == unit or name in relabelled:
            continue
        if any(name in record.values for record in run_table.records.values()):
            factor = _factor(name, stored, unit)
            names = (
                [name, *noise_names([name])] if name in event.specification["results"] else [name]
            )
            found |= zip(names, (factor, factor, factor**2), strict=False)
    return {name: factor for name, factor in found.items() if factor != 1}


def _factor(name: str, stored: str, unit: str) -> float:
    try:
        return units.factor(stored, unit)
    except SondageError as error:
        raise SondageError(
            f"The runs have {name} in {stored}, and it is now to be in {unit}, but {error}. "
            f"Nothing was changed. Put {stored} back or, if the stored numbers were in {unit} all "
            f'along, use "sondage relabel {name}".'
        ) from None
