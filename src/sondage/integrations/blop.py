"""An optimiser of Blop's protocol. It needs no import of Blop."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import sondage as sd
from sondage.integrations import records
from sondage.integrations.records import ID, Row, Situated


class Optimizer:
    """A campaign whose variables are named after the actuators, with any of its options.

    `context` gives the context variables' values: a mapping, or a function that returns one.
    """

    def __init__(
        self, variables: Mapping[str, Any], goal: Any, *, context: Situated = None, **options: Any
    ) -> None:
        self.campaign = sd.Campaign(variables, goal, **options)
        self.context, self._resumed = context, records.runs_of(self.campaign)
        self._manual: dict[Any, Row] = {}  # the points that the user chose, by their ids

    def suggest(self, num_points: int | None = None) -> list[Row]:
        """So many points, one by default; fewer only if no more are left to try."""
        return records.suggest(self.campaign, num_points, self.context)

    def register_suggestions(self, suggestions: Sequence[Mapping[str, Any]]) -> list[Row]:
        """Give ids to points of the user's own. An open run keeps the one it has."""
        waiting, points = {run["run"] for run in self.campaign.pending}, []
        for point in map(dict, suggestions):
            if point.get(ID) not in waiting:
                point[ID] = f"manual-{uuid4().hex[:12]}"
            self._manual[point[ID]] = point
            points.append(point)
        return points

    def ingest(self, points: Sequence[Mapping[str, Any]]) -> None:
        """Record outcomes. An id that is a word, such as "baseline", becomes the run's note."""
        known = [self._manual.get(point.get(ID), {}) | dict(point) for point in points]
        rows = records.picked(self.campaign, known)
        for row, point in zip(rows, points, strict=True):
            for result in row.keys() & self.campaign.spec.results:
                if isinstance(row[result], tuple) and len(row[result]) == 2:  # as Ax takes it
                    row[result], row[f"{result}_sd"] = row[result]
            name = point.get(ID)
            if isinstance(name, str) and not name.isdecimal():
                row.setdefault("note", name)
                row |= {**(records.context_now(self.context) or {}), **row}
            elif name is not None:
                row["run"] = name
        # A point with an id of its own is the same point whenever it comes. A baseline is not.
        are_named = all(point.get(ID) in self._manual for point in points)
        records.tell(self.campaign, rows, resumed=None if are_named else self._resumed)

    def register_failures(self, suggestions: Sequence[Mapping[str, Any]]) -> None:
        """Blop does not say why its acquisition broke off, so the settings are not blamed."""
        waiting = {run["run"] for run in self.campaign.pending}
        for run in sorted(waiting & {point.get(ID) for point in suggestions}):
            self.campaign.fail(run, "instrument", "Blop's acquisition or evaluation broke off.")

    def get_best_points(self) -> list[tuple[int | None, Row, Row]]:
        """The best settings or the front, with the expected true results; none if there are none.

        The best settings may lie between the runs, and their id is then None.
        """
        spec, table = self.campaign.spec, self.campaign.table(doubts=False)
        if "done" not in table["status"]:
            return []
        try:
            if len(spec.goals) > 1:
                front = self.campaign.front().to_dict("records")
                return [
                    (row["run"], _only(row, spec.variables), _only(row, spec.results))
                    for row in front
                ]
            best = self.campaign.best()
        except sd.NoneWithinLimits:
            return []
        there = (
            run
            for i, run in enumerate(table["run"])
            if table["status"][i] == "done" and all(table[k][i] == v for k, v in best.at.items())
        )
        expected = {spec.goal.result: best, **best.others}
        return [(next(there, None), best.at, {k: found.mean for k, found in expected.items()})]

    def should_stop(self) -> tuple[bool, str | None]:
        """Whether the campaign's `stop` is met, and why."""
        advice = self.campaign.stop_is_met()
        return (True, advice.reason) if advice else (False, None)

    def checkpoint(self) -> None:
        """A campaign in a folder has saved each result as it came."""
        if self.campaign.path is None:
            raise sd.SondageError(
                "There is nowhere to keep a checkpoint. Give the optimizer a path."
            )


def _only(row: Mapping[Any, Any], names: Mapping[str, Any]) -> Row:
    return {name: row[name] for name in names if name in row}
