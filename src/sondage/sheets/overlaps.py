"""How a sheet's rows overlap with runs that came together before: as twins, or only as kin."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from sondage.lazy import cached_property
from sondage.results import side_of
from sondage.sheets.rows import (
    PROOF,
    Evidence,
    SheetRow,
    alike,
    changed_cells,
    has_had,
    is_near,
    is_sharp,
    shares_a_result,
)
from sondage.space.variables import Choice
from sondage.spec.specification import Spec
from sondage.store.records import Record
from sondage.store.run_table import SeenSheet

SAMPLED = 200  # rows and runs, to see how many decimals they have
COARSEST = 0.01  # of a range: settings that differ by more were not merely rounded

Index = dict[Hashable, list[int]]


class Earlier(NamedTuple):
    """Runs that came together: the rows of a sheet, or all that was told without one."""

    seen: SeenSheet
    is_namesake: bool = False  # were they last in this very file and tab?
    is_sheet: bool = True

    @property
    def runs(self) -> tuple[int, ...]:
        return self.seen.runs


class Overlap(NamedTuple):
    earlier: Earlier
    twins: dict[int, int]  # rows, and the runs that they are identical to
    kin: dict[int, int]  # rows, and the runs that they would be corrections of
    weight: int  # of the twins, as evidence
    missing: int  # runs that the sheet has nothing for
    is_partly_held: bool  # is the sheet already known to hold some of the others?
    shares_settings: bool
    is_rounded: bool  # is some row a run's, with other digits shown?

    @property
    def pairs(self) -> dict[int, int]:
        return self.twins | self.kin

    @property
    def is_whole(self) -> bool:
        """Whether every run has a twin."""
        return bool(self.twins) and not (self.kin or self.missing)

    @property
    def is_proven(self) -> bool:
        """Some replicates agree by chance, so rows that differ or are missing raise the bar."""
        is_partial = self.earlier.is_sheet and self.missing > 0
        proofs = max(len(self.kin), 1) + (1 if is_partial else 0)
        return self.weight >= PROOF * proofs


class Finder:
    """Looks up the `free` ones among a sheet's `rows`. Each row answers for one run only."""

    def __init__(
        self, rows: Mapping[int, SheetRow], free: Iterable[int], records: list[Record], spec: Spec
    ) -> None:
        self._rows, self._free, self._spec = rows, dict.fromkeys(free), spec
        self._order, self._sample = list(rows), records[:SAMPLED]

    def settle(self, rows: Iterable[int]) -> None:
        for i in rows:
            del self._free[i]

    def twins(self, records: list[Record]) -> dict[int, int]:
        """Rows that agree with all that they share with a run, as it is or as it has been."""

        def keys(record: Record) -> Iterable[Hashable]:
            for values in reversed(record.versions):
                settings = self._exact(values)
                read = (name for name in self._spec.results if name in values)
                yield from ((settings, name, alike(values[name])) for name in read)

        def agrees(record: Record, row: SheetRow) -> bool:
            shared = (cell for cell in row.readings.items() if cell[0] in record.results)
            return all(has_had(record, *cell) for cell in shared)

        return self._paired(records, self._by_reading, keys, agrees)

    def awaited(self, records: list[Record]) -> dict[int, int]:
        """Rows at the settings of these open runs, that contradict nothing in them."""
        if not records:
            return {}
        index = self._index(lambda row: [self._exact(row.settings)])
        return self._paired(
            records,
            index,
            lambda record: map(self._exact, record.versions),
            lambda record, row: not changed_cells(record, row, ""),
        )

    def overlap(
        self,
        earlier: Earlier,
        untaken: Mapping[int, Record],
        evidence: Evidence,
        settled: Mapping[int, int],
        numbered: set[int],
    ) -> Overlap:
        """`settled` rows are known already. Those of them that are `numbered` count as twins."""
        records = [untaken[run] for run in earlier.runs if run in untaken]
        members = set(earlier.runs) if earlier.is_sheet and len(records) < len(earlier.runs) else ()
        held = {i: run for i, run in settled.items() if run in members} if members else {}
        twins = self.twins(records)
        weight, pairs = evidence.of(twins.keys() | (held.keys() & numbered)), dict(twins)

        def rest() -> list[Record]:
            paired = set(pairs.values())
            return [record for record in records if record.run not in paired]

        at_settings = self._paired(
            rest(), self._by_settings, self._coarse_keys, shares_a_result, pairs
        )
        pairs |= at_settings
        is_related = bool(weight or held)
        if is_related:
            pairs |= self._paired(rest(), self._by_results, _result_keys, shares_a_result, pairs)
        if not earlier.is_sheet:  # a result may have been told without its settings as achieved
            pairs |= self._paired(
                rest(), self._by_sharp_results, _result_keys, self._is_near, pairs
            )
        else:
            places = dict(zip(earlier.runs, self._order, strict=False))
            is_in_step = is_related and all(
                places.get(run) == i for i, run in (held | twins).items()
            )
            for record in rest():
                i = places.get(record.run, -1)
                if i in self._free and i not in pairs:
                    is_kin = is_in_step or self._has_other_settings(record, i, evidence)
                    pairs |= {i: record.run} if is_kin else {}
        return Overlap(
            earlier,
            twins,
            kin={i: run for i, run in pairs.items() if i not in twins},
            weight=weight,
            missing=len(records) - len(pairs),
            is_partly_held=bool(held),
            shares_settings=bool(twins or at_settings),
            is_rounded=any(
                _rounds_alike(untaken[run], self._rows[i]) and evidence.of([i])
                for i, run in at_settings.items()
            ),
        )

    def _has_other_settings(self, record: Record, i: int, evidence: Evidence) -> bool:
        """And the same readings, as when a column of settings is recalibrated."""
        row = self._rows[i]
        changed = changed_cells(record, row, "")
        is_as_read = shares_a_result(record, row) and changed.isdisjoint(row.readings)
        return is_as_read and (len(changed) == 1 or evidence.of([i]) > 0)

    def _paired(
        self,
        records: list[Record],
        index: Index,
        keys: Callable[[Record], Iterable[Hashable]],
        suits: Callable[[Record, SheetRow], bool],
        taken: Collection[int] = (),
    ) -> dict[int, int]:
        """Each run with the first free row that has one of its keys, and suits it."""
        found: dict[int, int] = {}
        queues: dict[Hashable, deque[int]] = {}

        def first(record: Record, key: Hashable) -> int | None:
            if key not in queues:
                queues[key] = deque(i for i in index[key] if i in self._free and i not in taken)
            queue = queues[key]
            while queue and queue[0] in found:
                queue.popleft()
            return next((i for i in queue if i not in found and suits(record, self._rows[i])), None)

        for record in records:
            rows = (first(record, key) for key in keys(record) if key in index)
            if (i := next((i for i in rows if i is not None), None)) is not None:
                found[i] = record.run
        return found

    def _index(self, keys: Callable[[SheetRow], Iterable[Hashable]]) -> Index:
        index: Index = defaultdict(list)
        for i in self._free:
            for key in keys(self._rows[i]):
                index[key].append(i)
        return index

    @cached_property
    def _by_reading(self) -> Index:
        return self._index(
            lambda row: [(self._exact(row.settings), k, alike(v)) for k, v in row.readings.items()]
        )

    @cached_property
    def _by_settings(self) -> Index:
        return self._index(lambda row: [self._coarse(row.settings)])

    @cached_property
    def _by_results(self) -> Index:
        return self._index(lambda row: [(k, alike(v)) for k, v in row.readings.items()][:1])

    @cached_property
    def _by_sharp_results(self) -> Index:
        """The readings that have many digits, and that only one row has."""
        lone = {key: rows for key, rows in self._by_results.items() if len(rows) == 1}
        return {key: rows for key, rows in lone.items() if is_sharp(self._rows[rows[0]])}

    def _is_near(self, record: Record, row: SheetRow) -> bool:
        return is_near(row, record, self._spec)

    def _exact(self, settings: Mapping[str, Any]) -> Hashable:
        return tuple(alike(settings.get(name)) for name in self._spec.variables)

    def _coarse_keys(self, record: Record) -> Iterable[Hashable]:
        return map(self._coarse, record.versions)

    def _coarse(self, settings: Mapping[str, Any]) -> Hashable:
        """A sheet that is saved as text keeps only the decimals that it shows."""
        values = ((settings.get(name), places) for name, places in self._decimals.items())
        return tuple(round(v, places) if isinstance(v, float) else v for v, places in values)

    @cached_property
    def _decimals(self) -> dict[str, int]:
        sides = [row.settings for row in islice(self._rows.values(), SAMPLED)]
        held = [record.settings for record in self._sample if record.results]
        found = {}
        for name, variable in self._spec.variables.items():
            span = 0 if isinstance(variable, Choice) else variable.high - variable.low
            fewest = -math.floor(math.log10(COARSEST * span)) if span else 12
            shown = (
                max((decimals(s.get(name)) for s in side), default=12) for side in (sides, held)
            )
            found[name] = max(min(shown), fewest)
        return found


def decimals(value: Any) -> int:
    if not isinstance(value, float):
        return 0
    return max(-int(Decimal(f"{float(value):.12g}").as_tuple().exponent), 0)


def _result_keys(record: Record) -> Iterable[Hashable]:
    return ((name, alike(value)) for name, value in record.results.items())


def _rounds_alike(record: Record, row: SheetRow) -> bool:
    pairs = [(value, record.results[k]) for k, value in row.readings.items() if k in record.results]
    return all(
        a is not None
        and b is not None
        and side_of(a) == side_of(b)
        and abs(a - b) <= 0.5001 * 10.0 ** -min(map(decimals, (a, b)))
        for a, b in pairs
    )
