"""What each column of somebody's sheet is: a setting, a result, a label, or of no use."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from sondage import checks
from sondage.results import is_censored, noise_names
from sondage.spec.columns import FORECAST, WORDS
from sondage.tables.cells import Cell
from sondage.tables.numbers import BLANKS, is_number
from sondage.tables.reader import Sheet, folded
from sondage.tables.units import is_unit, without_unit

MAX_LEVELS = 60
FEW_ROWS = 12  # up to so many, a choice may well have another level in each
USED = ("setting", "result")
GAPS = "it has empty cells"


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(words.split())})s?\b")


YIELD = _any_of("yield yld ausbeute rendement")
DESIRED = _any_of(
    "conversion conv selectivity purity efficiency recovery ee ton tof sty throughput"
)
UNWANTED = _any_of("loss by.?product side impurity impurities waste dimer")
PLANNED = _any_of("target planned desired")
MEASURED = _any_of(
    r"value result response output outcome objective score loss error count intensity signal area "
    r"absorbance impurity impurities assay measured observed e.factor i0 itrans ifluor monitor "
    r"product ring.current readback"
)
SET = _any_of(
    r"temp\w* time pressure conc\w* flow rate ratio equiv\w* eq loading volume mass amount ph "
    r"speed solvent ligand base catalyst additive energy position angle voltage current dose "
    r"x\d* y z"
)
LABEL = re.compile(
    r"(run|exp|expt|experiment|sample|entry|trial|well|plate|vial|row|data|rep|replicate|scan)?"
    r" ?(id|no|nr|number|name|index|code|file)?|type|operator|chemist|user|notebook|barcode"
    r"|(start |end )?date( ?time)?|time ?stamp|unnamed: \d+|(.* )?(cas|smiles|inchi|id)( n[or]\w*)?"
)
DERIVED = re.compile(r"variance|why|outlier probability|priority|rank|.* requested")
CAS_NUMBER, DATE = r"\d{2,7}-\d\d-\d", r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{2,4}).*"
IDENTIFIER = re.compile(f"{CAS_NUMBER}|{DATE}")
SETTINGS_GROUP = re.compile(r"(input|condition|factor|setting|parameter|variable)s?")
RESULTS_GROUP = re.compile(r"(result|output|response|outcome|objective|measurement)s?")

Role = Literal["setting", "result", "label", "left out", "unclear"]


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    role: Role
    why: str
    is_numeric: bool = False

    @property
    def words(self) -> str:
        return folded(without_unit(self.heading).name)

    def taken_as(self, role: Role, why: str) -> "Column":
        return replace(self, role=role, why=why)


def in_words(columns: list[Column]) -> list[str]:
    headings = [" ".join(column.heading.split())[:40] or "(no heading)" for column in columns]
    width = max(map(len, headings))
    pairs = zip(headings, columns, strict=True)
    return [f"  {heading:{width}}  {column.role:8}  {column.why}" for heading, column in pairs]


def said(cells: list[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell is not None and str(cell).casefold() not in BLANKS]


def is_numeric(cells: list[Cell]) -> bool:
    """A censored cell counts for neither side: "<45" and "Nd" may be levels."""
    sample = [cell for cell in said(cells[:2000]) or said(cells) if not is_censored(cell)]
    return 2 * sum(is_number(cell) or bool(typed_unit(cell)) for cell in sample) > len(sample)


def typed_unit(cell: Cell) -> str:
    """That of "40 °C", but none of a name like 2-MeTHF."""
    found = re.fullmatch(r"-?[\d.,]+(?: |(?=[°%]))(\D.*)", cell) if isinstance(cell, str) else None
    if not found:
        return ""
    (unit,) = found.groups()
    return unit if unit == "%" or is_unit(unit) else ""


def by_itself(sheet: Sheet, index: int) -> Column:
    """What its heading, its title and its cells say. If nothing does, it is unclear."""
    heading, cells = sheet.headings[index], said(sheet.columns[index])
    column = Column(index, heading, "unclear", "nothing says what it is", is_numeric(cells))
    words, group = column.words, folded(sheet.groups[index])
    noises = {folded(key) for key in noise_names(without_unit(h).name for h in sheet.headings)}
    if not cells:
        return column.taken_as("left out", "it is empty")
    if words in (*WORDS, *WORDS["note"], *noises) or _is_named_as_label(column):
        return column.taken_as("label", "its heading says so")
    if DERIVED.fullmatch(words) or FORECAST.search(f"{folded(heading)} {group}"):
        return column.taken_as("left out", "it is a forecast or a plan, and was not measured")
    if not column.is_numeric and (why := _why_a_label(cells)):
        return column.taken_as("label", why)
    sounds_measured = DESIRED.search(words) or MEASURED.search(words)
    is_measured = YIELD.search(words) or (sounds_measured and not SETTINGS_GROUP.fullmatch(group))
    if is_measured and PLANNED.search(folded(heading)):
        return column.taken_as("left out", "it is a forecast or a plan, and was not measured")
    if is_measured and all(map(is_censored, cells)):
        column = replace(column, is_numeric=True)
    if column.is_numeric and is_measured:
        return column.taken_as("result", "its heading names something that is measured")
    if column.is_numeric and RESULTS_GROUP.fullmatch(group):
        return column.taken_as("result", f'it stands under "{sheet.groups[index]}"')
    if SETTINGS_GROUP.fullmatch(group):
        return column.taken_as("setting", f'it stands under "{sheet.groups[index]}"')
    return column


def _is_named_as_label(column: Column) -> bool:
    """A batch that has a name may be one of catalyst, and so a setting."""
    is_batch_number = column.words == "batch" and column.is_numeric
    return is_batch_number or bool(LABEL.fullmatch(column.words.rstrip(".")))


def _why_a_label(cells: list[Cell]) -> str:
    levels = {checks.plain(str(cell)) for cell in cells}
    if all(map(IDENTIFIER.fullmatch, levels)):
        return "it holds dates or registry numbers"
    if len(levels) > MAX_LEVELS or len(levels) == len(cells) > FEW_ROWS:
        return "nearly every row has another text"
    return ""


def by_place(sheet: Sheet, columns: list[Column], goal: Column) -> list[Column]:
    """Settings stand before the goal, and further results after it."""
    has_titles = any(SETTINGS_GROUP.fullmatch(folded(group)) for group in sheet.groups)
    leads = not any(c.role in ("setting", "unclear") for c in columns[: goal.index])

    def placed(column: Column) -> Column:
        is_usual = not column.is_numeric or bool(SET.search(column.words))
        if column.role != "unclear":
            return column
        if has_titles and not SETTINGS_GROUP.fullmatch(folded(sheet.groups[column.index])):
            return column.taken_as("left out", "it is not under the title of the settings")
        if column.index < goal.index:
            return column.taken_as("setting", "it stands before the goal")
        if leads:
            return column.taken_as("setting", "its heading or its levels") if is_usual else column
        if SET.search(column.words):
            return column.taken_as("unclear", "it is named like a setting, but follows the goal")
        if column.is_numeric:
            return column.taken_as("result", "it stands after the goal")
        return column.taken_as("left out", "it is text, after the goal")

    return [placed(column) for column in columns]


def as_named(columns: list[Column], settings: Collection[int]) -> list[Column]:
    def named(column: Column) -> Column:
        if column.index in settings:
            return column.taken_as("setting", "it was named")
        if column.role in ("setting", "unclear"):
            return column.taken_as("left out", "it was not named as a setting")
        return column

    return [named(column) for column in columns]


def without_idle_settings(
    sheet: Sheet, columns: list[Column], goal: Column, keep_constants: bool
) -> list[Column]:
    """Those that have gaps, that never change, or that only describe a choice."""
    measured = [i for i, cell in enumerate(sheet.columns[goal.index]) if said([cell])]
    cells = {
        c.index: [_plain(sheet.columns[c.index][i], c) for i in measured]
        for c in columns
        if c.role == "setting"
    }
    any_varies = any(len(set(values)) > 1 for values in cells.values())
    found: list[Column] = []
    for column in columns:
        values = cells.get(column.index)
        choices = [c for c in found if c.role == "setting" and not c.is_numeric]
        if values is None:
            found.append(column)
        elif None in values:
            found.append(column.taken_as("left out", GAPS))
        elif any_varies and not keep_constants and len(set(values)) == 1 and len(values) > 2:
            found.append(column.taken_as("left out", "it never changes"))
        elif owner := next((c for c in choices if _describes(values, cells[c.index])), None):
            found.append(column.taken_as("label", f'it only follows "{owner.heading}"'))
        else:
            found.append(column)
    return found


def _plain(cell: Cell, column: Column) -> Cell:
    """None for a gap. Among levels, "none" is one like any other."""
    if column.is_numeric and not said([cell]):
        return None
    return checks.plain(cell) if isinstance(cell, str) else cell


def _describes(values: list[Cell], levels: list[Cell]) -> bool:
    """As a molar mass does. Each level must have come often enough to show it."""
    count = len(set(levels))
    return 1 < count == len(set(zip(levels, values, strict=True))) <= len(levels) / 3
