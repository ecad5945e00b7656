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
from sondage.tables import csv


class Replay:
    """Each row is one measurement and is read once: a second reading would feign zero noise."""

    def __init__(self, campaign: Campaign, path: Path) -> None:
        spec = campaign.spec
        self.names, columns = list(spec.variables), spec.columns(path)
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
        # A resumed rehearsal must not read the rows that it has read already.
        table = campaign.table()
        for key in zip(*(table[name] for name in self.names), strict=True):
            del self.left[key][-1:]

    def _key(self, settings: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(settings[name] for name in self.names)

    def available(self) -> csv.Columns:
        keys = [key for key, rows in self.left.items() if rows]
        return {name: [key[i] for key in keys] for i, name in enumerate(self.names)}

    def __call__(self, run: Run) -> Mapping[str, Any]:
        return self.left[self._key(run)].pop()


def draft_campaign(path: Path, goal: Goal | None, seed: int) -> Campaign:
    """A campaign in memory, on the table's own rows.

    The goal is the last column unless it is given, and the variables are the columns before it.
    """
    columns = csv.read(path)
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
