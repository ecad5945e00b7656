"""Which run, if any, each row of a sheet stands for.

A row is identified by a number that Sondage wrote, or by being identical to a row that it knows.
One that only resembles a run may be its correction or its replicate. A wrong guess would lose or
double a reading, so such a row is left in doubt.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from sondage.sheets.labels import Labels
from sondage.sheets.overlaps import Earlier, Finder, Overlap
from sondage.sheets.rows import PROOF, Evidence, SheetRow, changed_cells, has_had, shares_a_result
from sondage.sheets.run_numbers import Numbering, written_to
from sondage.spec.specification import Spec
from sondage.store.records import Record
from sondage.store.run_table import RunTable, SeenSheet

WAITING = ("open", "interrupted", "incomplete")

BEYOND_LABELS = 4 * PROOF  # digits that agree: then it is the labels that were rewritten


class Claim(NamedTuple):
    """How strong a run's claim to a row is, with the strongest ground first."""

    weight: int = 0  # of the identical rows around it, if they outweigh those that differ
    fit: int = 0  # less, the more of those runs have no twin
    is_numbered: bool = False
    is_namesake: bool = False


def _claim(overlap: Overlap) -> Claim:
    claim = Claim(is_namesake=overlap.earlier.is_namesake)
    if overlap.weight > len(overlap.kin):
        return claim._replace(weight=overlap.weight, fit=-overlap.missing - len(overlap.kin))
    return claim


class Identities:
    """`runs` are the rows that are settled, and `doubts` those that are not. The rest are new.

    A doubt has the run that the row would correct, or None if it could be any of several.
    """

    def __init__(
        self,
        rows: Mapping[int, SheetRow],
        numbering: Numbering,
        labels: Labels,
        source: str,
        spec: Spec,
        run_table: RunTable,
    ) -> None:
        self._rows = {i: row for i, row in rows.items() if row.readings}
        self._source, self._spec, self._run_table, self._labels = source, spec, run_table, labels
        self._evidence = Evidence(self._rows, spec)
        self._sheets = _sheets(run_table)
        self._seen = self._sheets.get(source, SeenSheet())
        self._is_numbered = bool(numbering.runs)
        self.runs = dict(numbering.runs)
        self.doubts: dict[int, int | None] = {}
        self._claims: dict[int, Claim] = {}
        unproven = numbering.unproven
        self._is_followed = self._follow_in_place()
        if not (self._is_followed or self._is_plainly_mended(self.runs)):
            # A batch sheet may have been filled in afresh, or be another campaign's.
            unproven = unproven | {i: self.runs.pop(i) for i in self._finished(self.runs)}
        if self._free() and run_table.records:
            self._weigh_earlier_runs()
        for i in unproven.keys() & self._free():
            self._doubt(i, unproven[i], Claim(is_numbered=True))
        self._doubt_reversals()
        self._fill_open_runs()
        self._join_further_results()

    def take_as_new(self) -> None:
        """The rows in doubt. If none is, all that are known, unless the sheet has only grown."""
        known = self._finished(self.runs)
        is_proven = self._is_numbered or self._evidence.of(known) >= PROOF
        has_grown = is_proven and len(known) < len(self._rows) and not self._changes(known)
        if not (self.doubts or has_grown):
            self.runs = {i: run for i, run in self.runs.items() if i not in known}
        self.doubts = {}
        self._fill_open_runs()

    def take_as_corrections(self) -> None:
        self.runs |= {i: run for i, run in self.doubts.items() if run}
        self.doubts = {i: run for i, run in self.doubts.items() if not run}

    def _free(self) -> list[int]:
        return [i for i in self._rows if i not in self.runs]

    def _untaken(self, runs: Iterable[int]) -> list[Record]:
        taken, records = set(self.runs.values()), self._run_table.records
        return [records[run] for run in runs if run in records and run not in taken]

    def _finished(self, runs: Mapping[int, int]) -> dict[int, int]:
        """Those rows whose runs have such a result already."""
        records, rows = self._run_table.records, self._rows
        return {
            i: run
            for i, run in runs.items()
            if i in rows and shares_a_result(records[run], rows[i])
        }

    def _changes(self, runs: Mapping[int, int]) -> dict[int, set[str]]:
        records = self._run_table.records
        cells = {
            i: changed_cells(records[run], self._rows[i], self._source) for i, run in runs.items()
        }
        return {i: names for i, names in cells.items() if names}

    def _is_plainly_mended(self, runs: Mapping[int, int]) -> bool:
        """Whether the unchanged rows show that any others were mended, and not measured again."""
        finished = self._finished(runs)
        if not (changes := self._changes(finished)):
            return True
        for i, names in changes.items():
            is_replaced = (
                names & self._rows[i].settings.keys() and names & self._rows[i].readings.keys()
            )
            if is_replaced:
                return False
        if len(finished) == 1:  # then only the sheet that it was asked into can vouch for it
            (run,) = finished.values()
            is_its_own = written_to(self._run_table.records[run]) == self._source
            return self._is_numbered and is_its_own and len(self._seen.runs) <= 1
        witnesses = self._evidence.witnesses(finished.keys() - changes)
        return witnesses > 0 and len(changes) <= max(witnesses // 2, 1)

    def _is_relabelled(self, seen: SeenSheet, runs: Mapping[int, int]) -> bool:
        """A second plate may repeat a few readings, but hardly its name or its time too."""
        if self._is_numbered or not self._labels.differ(seen, runs):
            return False
        return self._evidence.of(runs.keys() - self._changes(runs)) < BEYOND_LABELS

    def _follow_in_place(self) -> bool:
        """The same file and tab again, perhaps longer, and perhaps with a few cells mended."""
        records, free = self._untaken(self._seen.runs), self._free()
        if not self._seen.runs or len(free) < len(records):
            return False
        places = {i: record.run for i, record in zip(free, records, strict=False)}
        changes = self._changes(places)
        if any(len(names) > 1 for names in changes.values()):
            return False
        if self._is_relabelled(self._seen, places):
            return False
        displaced = {i: self._rows[i] for i in free if i in changes or i not in places}
        mended = [self._run_table.records[places[i]] for i in changes]
        if Finder(displaced, displaced, [], self._spec).twins(mended):
            return False  # it has only moved, to make room for another row
        if changes.keys() - self._finished(places):
            return False  # it has other settings, and another kind of result too
        if (changes or self.runs) and not self._is_plainly_mended(self.runs | places):
            return False
        self.runs |= places
        return True

    def _earlier(self) -> list[Earlier]:
        """Every sheet as it last was under each name, and all that was told without a sheet."""
        named = [(name == self._source, sheet) for name, sheet in self._sheets.items()]
        sheets = named + [(False, sheet) for sheet in self._run_table.former_sheets]
        in_sheets = {run for _, sheet in sheets for run in sheet.runs}
        told = [
            r.run for r in self._run_table.records.values() if r.results and r.run not in in_sheets
        ]
        found = [Earlier(sheet, is_namesake) for is_namesake, sheet in sheets]
        return [*found, Earlier(SeenSheet(tuple(told)), is_sheet=False)]

    def _weigh_earlier_runs(self) -> None:
        """First those that the sheet surely holds, so that their rows cast no doubt elsewhere."""
        records = {record.run: record for record in self._untaken(self._run_table.records)}
        finder = Finder(self._rows, self._free(), list(records.values()), self._spec)

        finished = {} if self._is_followed else self._finished(self.runs)
        numbered = finished.keys() - self._changes(finished)

        def overlap_with(earlier: Earlier) -> Overlap:
            return overlap_when(earlier, len(self.runs))

        @cache  # it changes only as rows are settled
        def overlap_when(earlier: Earlier, _: int) -> Overlap:
            # What is appended to a known sheet is no correction of a sheet that it has rows from.
            settled = {} if self._is_followed else self.runs
            return finder.overlap(earlier, records, self._evidence, settled, numbered)

        ranked = sorted(map(overlap_with, self._earlier()), key=_claim, reverse=True)
        related = [overlap.earlier for overlap in ranked if overlap.pairs]
        # Twice over, as one may be seen to be held only once another has its rows.
        for earlier in related + related:
            overlap = overlap_with(earlier)
            if self._is_held(overlap):
                self.runs |= overlap.twins
                finder.settle(overlap.twins)
                for run in overlap.twins.values():
                    del records[run]
        claims = {overlap.earlier: _claim(overlap) for overlap in ranked}
        expected = set(self._open_runs_at(self._free()))
        for overlap in map(overlap_with, related):
            for i, run in self._doubtful(overlap, expected).items():
                self._doubt(i, run, claims[overlap.earlier])

    def _doubt(self, i: int, run: int, claim: Claim) -> None:
        """Where two runs have an equal claim to a row, it corrects neither."""
        if i not in self._claims or claim > self._claims[i]:
            self._claims[i], self.doubts[i] = claim, run
        elif claim == self._claims[i] and run != self.doubts[i]:
            self.doubts[i] = None

    def _is_held(self, overlap: Overlap) -> bool:
        """Whether the rows that are identical to its runs are those runs."""
        if self._is_relabelled(overlap.earlier.seen, overlap.pairs):
            return False
        if overlap.is_proven or overlap.kin:
            return overlap.is_proven
        is_all_of_the_sheet = overlap.weight > 0 and len(overlap.twins) == len(self._rows)
        if overlap.earlier.is_namesake:
            return overlap.is_whole or overlap.is_partly_held or is_all_of_the_sheet
        is_moved = overlap.earlier.is_sheet and not self._seen.runs
        return overlap.is_whole and (overlap.is_partly_held or (is_moved and is_all_of_the_sheet))

    def _doubtful(self, overlap: Overlap, expected: set[int]) -> dict[int, int]:
        """`expected` rows have the settings of open runs, and so a good reason to be there."""
        earlier, pairs = overlap.earlier, overlap.pairs
        is_a_version = (
            overlap.is_partly_held
            or overlap.weight
            or overlap.is_whole
            or overlap.is_rounded
            or (earlier.is_namesake and overlap.shares_settings)
        )
        if is_a_version:
            return pairs
        unexpected = {i: run for i, run in pairs.items() if i not in expected}
        is_mostly_alike = 2 * len(unexpected) >= min(len(self._rows), len(earlier.runs))
        if is_mostly_alike and not self.runs:
            return unexpected
        return {} if earlier.is_sheet else overlap.twins

    def _doubt_reversals(self) -> None:
        """A cell that goes back to an earlier value may be in an old copy of the sheet."""
        mended = {i: run for i, run in self.runs.items() if self._run_table.records[run].replaced}
        for i, names in self._changes(self._finished(mended)).items():
            record, row = self._run_table.records[self.runs[i]], self._rows[i]
            if any(has_had(record, name, (row.settings | row.readings)[name]) for name in names):
                self.doubts[i] = self.runs.pop(i)

    def _join_further_results(self) -> None:
        """A row with no goal's result, such as a later assay, is of the run at its settings."""
        free = (i for i in self._free() if i not in self.doubts)
        rows = [i for i in free if self._spec.admitted.keys().isdisjoint(self._rows[i].readings)]
        names = {name for i in rows for name in self._rows[i].readings}
        records = self._untaken(self._run_table.records) if rows else []
        lacking = [r for r in records if r.results and not names <= r.results.keys()]
        finder = Finder(self._rows, rows, [], self._spec)
        forward, backward = finder.awaited(lacking), finder.awaited(lacking[::-1])
        for i, run in forward.items():
            is_the_only_one = backward.get(i) == run
            (self.runs if is_the_only_one else self.doubts)[i] = run

    def _open_runs_at(self, rows: list[int]) -> dict[int, int]:
        records = self._untaken(self._run_table.records) if rows else []
        waiting = [record for record in records if record.status(self._spec) in WAITING]
        return Finder(self._rows, rows, [], self._spec).awaited(waiting)

    def _fill_open_runs(self) -> None:
        self.runs |= self._open_runs_at([i for i in self._free() if i not in self.doubts])


def _sheets(run_table: RunTable) -> dict[str, SeenSheet]:
    """Up to format 2 a sheet left no record, but for its name on the runs that it brought."""
    recorded = [*run_table.sheets.values(), *run_table.former_sheets]
    known = {run for sheet in recorded for run in sheet.runs}
    older: dict[str, list[int]] = defaultdict(list)
    for run, record in sorted(run_table.records.items()):
        if record.source and run not in known:
            older[record.source].append(run)
    found = dict(run_table.sheets)
    for name, runs in older.items():
        is_superseded = name in found and found[name].runs
        found[f"{name}/earlier" if is_superseded else name] = SeenSheet(tuple(runs))
    return found
