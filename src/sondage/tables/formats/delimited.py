"""Text with any separator."""

import csv
import io
from typing import Any

from sondage.errors import SondageError
from sondage.tables import text
from sondage.tables.cells import MAX_ROWS, Columns, Page
from sondage.tables.formats.format import Format
from sondage.tables.formats.xlsx import SIGNATURES


class Csv(Format, suffix=".csv"):
    delimiter = ","  # in writing

    def fits(self, data: bytes) -> bool:
        return not data.startswith(SIGNATURES)

    def pages(self, data: bytes, encoding: str | None) -> list[Page]:
        if data.count(b"\n") > MAX_ROWS:
            raise SondageError(f"It is over the limit of {MAX_ROWS} rows.")
        return [text.page(data, encoding)]

    def saved(self, columns: Columns) -> bytes:
        file, rows = io.StringIO(), [list(columns), *zip(*columns.values(), strict=True)]
        # With one column there is no separator to show that a space is none.
        quoting: Any = csv.QUOTE_MINIMAL if len(columns) > 1 else csv.QUOTE_NONNUMERIC
        writer = csv.writer(file, delimiter=self.delimiter, quoting=quoting)
        writer.writerows(map(_no_formula, row) for row in rows)
        # The byte-order mark is what makes Excel read ° and µ rightly.
        return file.getvalue().encode("utf-8-sig")


class Tsv(Csv, suffix=".tsv"):
    delimiter = "\t"


def _no_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and text.FORMULA.match(cell) else cell
