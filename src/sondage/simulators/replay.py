"""A table of real measurements as an instrument."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sondage.campaign.campaign import Campaign
from sondage.checks import within
from sondage.decide.strategies import GOALS
from sondage.errors import SondageError
from sondage.results import Run, is_censored
from sondage.sheets import drafts
from sondage.sheets.column_roles import GAPS
from sondage.spec.columns import match, matched, require_cells, require_columns
from sondage.store.intake import results_of
from sondage.tables.cells import Columns


class Replay:
    """Each row is one measurement and is read once: a second reading would feign zero noise."""

    def __init__(
        self, campaign: Campaign, path: Path, sheet: str | None = None, encoding: str | None = None
    ) -> None:
        spec, self.names = campaign.spec, list(campaign.spec.variables)
        found, goal = matched(path, spec.described, sheet, encoding), spec.goal.result
        require_columns(found, [*self.names, *spec.admitted])
        columns = found.columns
        rows = [
            i
            for i, _ in enumerate(found.sheet.rows)
            if all(columns[k][i] is not None for k in spec.admitted)
        ]
        if not rows:
            raise SondageError(f'{path}: the column "{goal}" is empty.')
        for row in rows:
            require_cells(found, row, self.names)
        with within(str(path)):
            points = spec.space.points(
                {name: [columns[name][i] for i in rows] for name in self.names}
            )
        self.settings = spec.space.columns(spec.space.tidied(points))
        read = (columns[goal][row] for row in rows)
        self.readings = np.array([np.nan if is_censored(cell) else cell for cell in read])
        self.left: dict[tuple[Any, ...], list[Mapping[str, Any]]] = defaultdict(list)
        keys = list(zip(*self.settings.values(), strict=True))
        for i in np.random.default_rng(spec.seed).permutation(len(rows)).tolist():
            cells = {name: cells[rows[i]] for name, cells in columns.items()}
            with within(f"{path}, row {found.sheet.rows[rows[i]]}"):
                self.left[keys[i]].append(
                    results_of({k: v for k, v in cells.items() if v is not None}, spec)
                )
        self._unread = dict.fromkeys(self.left)
        # A resumed rehearsal must not read the rows that it has read already.
        table = campaign.table(doubts=False)
        for key in zip(*(table[name] for name in self.names), strict=True):
            if key in self._unread:
                self._take(key)

    def _take(self, key: tuple[Any, ...]) -> Mapping[str, Any]:
        if len(self.left[key]) == 1:
            del self._unread[key]
        return self.left[key].pop()

    def _key(self, settings: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(settings[name] for name in self.names)

    def available(self) -> Columns:
        return {name: [key[i] for key in self._unread] for i, name in enumerate(self.names)}

    def __call__(self, run: Run) -> Mapping[str, Any]:
        return self._take(self._key(run))


def draft_campaign(
    path: Path, kind: str, goal: str | None, seed: int, sheet: str | None, encoding: str | None
) -> Campaign:
    """A campaign in memory, on the table's own rows."""
    table = drafts.read(path, goal, sheet, encoding)
    guess = drafts.draft(table, goal, may_guess=True)
    if gaps := [column.index for column in guess.columns if column.why == GAPS]:
        row = table.columns[gaps[0]].index(None)
        raise SondageError(f"{table.place(row, gaps[0])}: the cell is empty.")
    results = {guess.goal: guess.results[guess.goal]}
    columns = match(table, guess.variables | results).columns
    read = [i for i, reading in enumerate(columns[guess.goal]) if reading is not None]
    candidates = {name: [columns[name][i] for i in read] for name in guess.variables}
    with within(str(path)):
        return Campaign(
            guess.variables,
            GOALS[kind](guess.goal),
            results=results,
            candidates=candidates,
            seed=seed,
        )
