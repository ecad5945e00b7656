"""What libEnsemble sends a generator, from its start to its end.

First comes the history `H0`, whole and by default with no ids. A row that was never evaluated has
zeros for its outputs. It is evaluated now, and comes again with the id that it had before.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import sondage as sd
from sondage.integrations import records
from sondage.integrations.records import Row
from sondage.store.records import UNREAD

ENDED = "sim_ended"  # sent only if it is among the generator's `inputs`


class Ensemble:
    """Tells each evaluation once, whichever ensemble it began in."""

    def __init__(self, campaign: sd.Campaign) -> None:
        self.campaign = campaign
        self._earlier = records.runs_of(campaign)  # which the history may hold too
        self._zeros: list[Row] = []  # true ones, unless a result comes for their settings

    def tell_history(self, rows: Sequence[Row], results: Sequence[Mapping[str, Any]]) -> None:
        """`results` are libEnsemble's records, which `rows` were picked from."""
        evaluated = []
        for row, result in zip(map(_without_id, rows), results, strict=True):
            if ENDED not in result and self._is_all_zeros(row):
                self._zeros.append(row)
            elif result.get(ENDED, True):
                evaluated.append(row)
        self._record(evaluated, self._earlier)

    def tell(self, rows: Sequence[Row]) -> None:
        """An id counts only if it is that of a run which waits at those settings."""
        runs = records.runs_by_id(self.campaign)
        waiting = {number: run for number, run in runs.items() if run["status"] in UNREAD}
        news = []
        for row in rows:
            if zeros := next((held for held in self._zeros if self._is_at(row, held)), None):
                self._zeros.remove(zeros)
            if row.get("run") in waiting and self._is_at(row, waiting[row["run"]]):
                del waiting[row["run"]]
                news.append(row)
            else:
                news.append(_without_id(row))
        self._record(news, set())

    def end(self) -> None:
        self._record(self._zeros, self._earlier)

    def _record(self, rows: list[Row], resumed: set[int]) -> None:
        variables = self.campaign.spec.variables
        for row in rows:
            for name in row.keys() & variables:
                if isinstance(row[name], np.float32):  # its 0.1 is the 0.1 that was suggested
                    row[name] = float(str(row[name]))
        records.tell(self.campaign, rows, resumed=resumed)

    def _is_all_zeros(self, row: Row) -> bool:
        outputs = row.keys() & self.campaign.spec.results
        return not any(np.any(row[name]) for name in outputs)

    def _is_at(self, row: Row, settings: Row) -> bool:
        """NumPy compares a Python number in the field's own precision, which may be single."""
        names = row.keys() & self.campaign.spec.variables
        return all(row[name] == settings.get(name) for name in names)


def _without_id(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "run"}
