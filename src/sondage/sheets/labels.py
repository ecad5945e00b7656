"""A sheet's unused columns, such as the plate or the time. They can show that it is another."""

from collections.abc import Collection, Mapping
from hashlib import sha256

from sondage.store.run_table import Label, SeenSheet
from sondage.tables.cells import Cell
from sondage.tables.numbers import is_number
from sondage.tables.reader import Sheet


class Labels:
    """Only words and constants count: a number may be worked out from the other rows."""

    def __init__(self, sheet: Sheet, used: Collection[int]) -> None:
        unused = [i for i, heading in enumerate(sheet.headings) if heading and i not in used]
        self._columns = {
            sheet.headings[i]: cells
            for i in unused
            if (cells := sheet.columns[i]) and (cells[0] == cells[-1] or not is_number(cells[0]))
        }

    def at(self, first: int, last: int) -> tuple[Label, ...]:
        """Of these two rows, as digests, since the log has no business with their text."""
        return tuple(
            Label(heading, _digest(cells[first]), _digest(cells[last]))
            for heading, cells in self._columns.items()
            if cells[first] is not None and cells[last] is not None
        )

    def differ(self, seen: SeenSheet, runs: Mapping[int, int]) -> bool:
        """Whether one has changed at both ends of the sheet, if these rows are those runs."""
        if not seen.labels:
            return False
        rows = {run: i for i, run in runs.items()}
        if not rows.keys() >= {seen.runs[0], seen.runs[-1]}:
            return False
        now = {label.heading: label for label in self.at(rows[seen.runs[0]], rows[seen.runs[-1]])}
        pairs = [(old, now[old.heading]) for old in seen.labels if old.heading in now]
        return any(old.first != new.first and old.last != new.last for old, new in pairs)


def _digest(cell: Cell) -> str:
    return sha256(str(cell).encode(errors="replace")).hexdigest()[:8]
