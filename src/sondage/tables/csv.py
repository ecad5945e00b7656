"""Comma-separated tables with one header row."""

import csv
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sondage.errors import SondageError
from sondage.tables.files import replacing

Columns = dict[str, list[Any]]

# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read(path: Path) -> Columns:
    """The columns by heading, as text. Empty cells are None, and empty rows are passed over."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.reader(file, strict=True)
            rows = {line: row for line, row in enumerate(reader, 1) if "".join(row).strip()}
    except OSError as error:
        raise SondageError(f"{path} cannot be read: {error.strerror}.") from None
    except (UnicodeDecodeError, csv.Error) as error:
        raise SondageError(f'{path} cannot be read ({error}). Save it as "CSV UTF-8".') from None
    if len(rows) < 2:
        raise SondageError(f"{path} needs a row of headings and at least one row below it.")
    headings = [_cell(text) or "" for text in rows.pop(min(rows))]
    for line, row in rows.items():
        if len(row) != len(headings) or len(row) == 1 != len(re.split("[;\t]", row[0])):
            raise SondageError(
                f"{path}, line {line}: its cells do not match the {len(headings)} heading(s). "
                "The first row must hold the headings, and commas must separate the cells."
            )
    columns = [[_cell(text) for text in column] for column in zip(*rows.values(), strict=True)]
    used = [
        (name, cells) for name, cells in zip(headings, columns, strict=True) if name or any(cells)
    ]
    if twice := [name for name, count in Counter(name for name, _ in used).items() if count > 1]:
        raise SondageError(f'{path} has more than one column headed "{twice[0]}".')
    return dict(used)


def write(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    if path.suffix.lower() != ".csv":
        raise SondageError(f"{path} must end in .csv.")
    # The byte-order mark is what makes Excel read ° and µ rightly.
    with replacing(path, "utf-8-sig") as file:
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        csv.writer(file).writerows([_text(value) for value in row] for row in rows)


def _cell(text: str) -> str | None:
    text = text.strip()
    return (text[1:] if text.startswith("'") and FORMULA.match(text) else text) or None


def _text(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return "" if value is None or math.isnan(value) else value
