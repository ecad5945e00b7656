"""What the runs have cost, and what the next would."""

from functools import lru_cache

import numpy as np

from sondage.decide.costs import Learnt, Price, Travel
from sondage.spec.specification import Spec
from sondage.store.records import Record


class Spending:
    """`records` are the campaign's own finished runs, in the order in which they were told."""

    def __init__(self, spec: Spec, records: list[Record], points: np.ndarray) -> None:
        self.spec, self.records, self.points = spec, records, points

    @property
    def price(self) -> Price | None:
        cost = self.spec.cost
        if isinstance(cost, Learnt):
            # Fitted again only as the runs grow by a quarter, and on the latest of them.
            count = int(1.25 ** np.floor(np.log(len(self.records) or 1) / np.log(1.25)))
            runs = slice(max(count - 300, 0), count)
            seconds = tuple(record.seconds for record in self.records[runs])
            cost = _learnt(self.spec, self.points[runs].tobytes(), seconds)
        return cost and cost.price(self.spec.space)

    @property
    def each(self) -> np.ndarray:
        """What each of the runs has cost."""
        if isinstance(self.spec.cost, Learnt):
            return np.array([record.seconds for record in self.records])
        price, points = self.price, self.points
        if price is None:
            return np.zeros(len(points))
        return price(np.vstack([points[:1], points[:-1]]), points)

    @property
    def total(self) -> float:
        return float(self.each.sum())


@lru_cache(maxsize=4)
def _learnt(spec: Spec, points: bytes, seconds: tuple[float, ...]) -> Travel:
    path, taken = np.frombuffer(points).reshape(-1, len(spec.space)), np.array(seconds[1:])
    timed = taken > 0
    return Learnt().fitted(spec.space, path[:-1][timed], path[1:][timed], taken[timed])
