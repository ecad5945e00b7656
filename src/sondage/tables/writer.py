"""Writing a table."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sondage.durable import replace
from sondage.errors import SondageError
from sondage.tables.text import FORMULA


def require_table_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise SondageError(f"{path} must end in .csv, .tsv or .xlsx.")


def write_table(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    require_table_name(path)
    columns = {
        name: [None if isinstance(v, float) and math.isnan(v) else v for v in values]
        for name, values in columns.items()
    }
    if path.suffix.lower() == ".xlsx":
        from sondage.tables import workbook

        return replace(path, workbook.saved(columns))
    file, rows = io.StringIO(), [list(columns), *zip(*columns.values(), strict=True)]
    delimiter = "," if path.suffix.lower() == ".csv" else "\t"
    # With one column there is no separator to show that a space is none.
    quoting: Any = csv.QUOTE_MINIMAL if len(columns) > 1 else csv.QUOTE_NONNUMERIC
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(
        [f"'{v}" if isinstance(v, str) and FORMULA.match(v) else v for v in row] for row in rows
    )
    # The byte-order mark is what makes Excel read ° and µ rightly.
    replace(path, file.getvalue().encode("utf-8-sig"))
