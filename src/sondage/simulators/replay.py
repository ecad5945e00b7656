"""A table of real measurements as an instrument."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sondage import checks
from sondage.campaign.campaign import Campaign
from sondage.campaign.intake import results_of
from sondage.campaign.results import Run
from sondage.campaign.spec import noise_names, within
from sondage.decide.goals import Goal, Maximize
from sondage.errors import SondageError
from sondage.space.variables import Choice, Real, Variable
from sondage.tables import csv, grids


def _read(path: Path, goal: str | None) -> csv.Columns:
    """A table, or a map's arrays. A column headed just "variance" is that of the goal."""
    columns = grids.read(path) if path.suffix.lower() == ".npz" else csv.read(path)
    if (
        goal
        and goal != "variance" == list(columns)[-1]
        and not columns.keys() & noise_names([goal])
    ):
        columns[f"{goal}_var"] = columns.pop("variance")
    return columns


class Replay:
    """Each row is one measurement and is read once: a second reading would feign zero noise."""

    def __init__(self, campaign: Campaign, path: Path) -> None:
        spec = campaign.spec
        self.names = list(spec.variables)
        columns = spec.by_name(
            _read(
                path, None if "variance" in [*spec.variables, *spec.results] else spec.goal.result
            )
        )
        with within(str(path)):
            for name in [*self.names, spec.goal.result]:
                checks.among(name, columns, "The column")
            points = spec.space.tidied(spec.space.points(columns))
            settings = [spec.space.settings(point) for point in points]
        self.left: dict[tuple[Any, ...], list[Mapping[str, Any]]] = defaultdict(list)
        for row in np.random.default_rng(spec.seed).permutation(len(settings)).tolist():
            cells = {name: columns[name][row] for name in columns}
            with within(f"{path}, data row {row + 1}"):
                results = results_of({k: v for k, v in cells.items() if v is not None}, spec)
            if spec.goal.result in results:
                self.left[self._key(settings[row])].append(results)
        if not self.left:
            raise SondageError(f'{path}: the column "{spec.goal.result}" is empty.')
        self.settings = dict(zip(self.names, map(list, zip(*self.left, strict=True)), strict=True))
        self.readings = np.array([rows[0][spec.goal.result] for rows in self.left.values()], float)
        self._unread = dict.fromkeys(self.left)
        # A resumed rehearsal must not read the rows that it has read already.
        table = campaign.table()
        for key in zip(*(table[name] for name in self.names), strict=True):
            if key in self._unread:
                self._take(key)

    def _take(self, key: tuple[Any, ...]) -> Mapping[str, Any]:
        if len(self.left[key]) == 1:
            del self._unread[key]
        return self.left[key].pop()

    def _key(self, settings: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(settings[name] for name in self.names)

    def available(self) -> csv.Columns:
        return {name: [key[i] for key in self._unread] for i, name in enumerate(self.names)}

    def __call__(self, run: Run) -> Mapping[str, Any]:
        return self._take(self._key(run))


def draft_campaign(path: Path, goal: Goal | None, seed: int) -> Campaign:
    """A campaign in memory, on the table's own rows.

    The goal is the last column unless it is given, and the variables are the columns before it.
    """
    columns = _read(path, goal.result if goal else None)
    noises = set(noise_names(columns))
    names = [name for name in columns if name not in noises]
    goal = goal or Maximize(names[-1])
    inputs = names[: names.index(checks.among(goal.result, names, f"{path}: the column"))]
    with within(str(path)):
        variables = {name: _variable(name, columns[name]) for name in inputs}
        return Campaign(variables, goal, candidates=columns, seed=seed)


def _variable(name: str, cells: list[str | None]) -> Variable:
    if None in cells:
        raise SondageError(
            f'The column "{name}" has an empty cell, in data row {cells.index(None) + 1}.'
        )
    numbers, words = [], []
    for cell in dict.fromkeys(map(str, cells)):
        try:
            number = float(cell)
        except ValueError:
            words.append(cell)
        else:
            numbers.append(checks.finite(number, name))
    if not words:
        return Real(min(numbers), max(numbers))
    if len(words) <= len(numbers) or any(re.fullmatch(r"[-+]?[\d.,\s]+%?", word) for word in words):
        raise SondageError(f'The column "{name}" looks like numbers, but holds "{words[0]}".')
    return Choice(tuple(sorted(set(map(str, cells)))))
