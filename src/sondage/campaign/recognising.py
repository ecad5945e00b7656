"""Which of a campaign's runs, if any, each row of a sheet stands for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.spec import Spec
from sondage.errors import SondageError

NEARLY = 0.15  # of a range: an achieved setting is this close to the one requested
MOST_GONE = 100  # rows: with more missing, the sheet was not just mended

Row = dict[str, Any]


def alike(value: Any) -> Any:
    """For comparing: spreadsheets do not keep every digit. A failed reading is None."""
    if isinstance(value, float):
        return None if np.isnan(value) else float(f"{value:.12g}")
    return value


def has_had(record: Record, name: str, value: Any) -> bool:
    return any(name in old and alike(old[name]) == alike(value) for old in record.versions)


def has_run_ids(rows: list[Row], source: str, spec: Spec, ledger: Ledger) -> bool:
    """A laboratory's own sheet may have a Run column too, whose numbers are not this campaign's."""
    by_text = {str(run): record for run, record in ledger.records.items()}
    known = [(row, by_text[row["run"]]) for row in rows if row.get("run") in by_text]

    def is_near(row: Row, record: Record) -> bool:
        try:
            points = [spec.space.point(given) for given in (record.settings, record.settings | row)]
        except SondageError:
            return True  # the row's own error will be reported
        first, second = spec.space.encode(np.array(points))
        return bool((np.abs(first - second) <= NEARLY).mean() > 0.6)

    if any(record.asked and record.asked.get("sheet") == source for _, record in known):
        return True
    ours = any(record.asked or "status" in row for row, record in known)
    sample = known[:: 1 + len(known) // 200]
    return ours and 2 * sum(is_near(*pair) for pair in sample) >= len(sample)


def recognised(rows: dict[int, Row], source: str, spec: Spec, ledger: Ledger) -> dict[int, int]:
    """The runs that rows with no id stand for. Each row holds just its settings and results.

    Rows are matched by their settings and their occurrence to earlier imports of this sheet, or to
    open runs. Another sheet's row at the same settings is a replicate.
    """

    def key(values: Row) -> tuple[Any, ...]:
        return tuple(alike(values.get(name)) for name in spec.variables)

    lacking = ("open", "interrupted", "incomplete")
    waiting = {r.run for r in ledger.records.values() if r.status(spec) in lacking}
    earlier: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
    for record in ledger.records.values():
        for settings in (
            {*map(key, record.versions)} if record.source or record.run in waiting else ()
        ):
            earlier[settings].append(record)
    runs: dict[int, int] = {}
    taken: set[int] = set()

    def assign(
        among: Callable[[Row], Iterable[Record]], suits: Callable[[Record, Row], bool]
    ) -> None:
        for i, row in rows.items():
            for record in () if i in runs else among(row):
                if record.run not in taken and suits(record, row):
                    taken.add(runs.setdefault(i, record.run))
                    break

    def at_settings(row: Row) -> list[Record]:
        found = earlier.get(key(row), [])
        while found and found[0].run in taken:
            del found[0]
        return found

    assign(at_settings, lambda record, row: not _novel(record, row))
    shared = Counter(ledger.records[run].source for run in taken)
    sizes = Counter(record.source for record in ledger.records.values() if record.source)
    # A file that shares no row with its former self was written afresh, and not mended.
    same = {
        s
        for s, size in sizes.items()
        if 2 * shared[s] >= size or (s == source and (shared[s] or size == 1))
    }
    assign(
        at_settings,
        lambda r, row: (
            r.source in same or (r.run in waiting and not r.results.keys() & _novel(r, row))
        ),
    )
    # A mended setting shows as one row gone and another come, alike in every other cell.
    gone = [
        r
        for r in ledger.records.values()
        if r.source in same and shared[r.source] and r.run not in taken
    ]
    if len(gone) <= MOST_GONE:
        assign(
            lambda _: gone,
            lambda r, row: len(novel := _novel(r, row)) == 1 and novel <= spec.variables.keys(),
        )
    return runs


def _novel(record: Record, row: Row) -> set[str]:
    """The cells whose values the run has never had."""
    return {name for name, value in row.items() if not has_had(record, name, value)}
