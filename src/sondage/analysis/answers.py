"""Predictions and checks, which every kind of goal has."""

from typing import Any

import numpy as np

from sondage.analysis.snapshot import Snapshot
from sondage.surrogate.checkup import Checks
from sondage.tables.cells import Columns

GRID = 10_000  # points, where none are given


def predictions(now: Snapshot, settings: Any) -> Columns:
    spec = now.spec
    points = _everywhere(now) if settings is None else spec.points(settings)
    table, codes = spec.space.columns(points), spec.space.encode(points)
    for name, seen in now.models.observed.items():
        if seen.runs or name in spec.admitted:
            model = now.models.of(name)
            found = vars(model.predict(codes)) | spec.strategy.chances(name, model, codes)
            table |= {f"{name}_{key}": values.tolist() for key, values in found.items()}
    return table


def _everywhere(now: Snapshot) -> np.ndarray:
    space, listed = now.domain.space, now.spec.candidates
    points = space.grid(GRID) if listed is None else space.pin(listed)
    return points[now.domain.allows(points)]


def check(now: Snapshot, name: str) -> Checks:
    return now.models.of(name).check(_missing(now, name))


def _missing(now: Snapshot, name: str) -> dict[int, str]:
    """What each finished run lacks, if anything."""
    lacks = {record.run: "Failed" for record in now.by_status["failed"]}
    lacks |= {record.run: "Impossible, and left out" for record in now.by_status["impossible"]}
    seen = now.models.observed[name]
    silent = {seen.runs[i] for i in np.flatnonzero(np.isnan(seen.variances))}
    is_noise_usual = 2 * len(silent) < len(seen.runs)
    for record in now.done:
        names = [result for result in now.spec.results if record.results.get(result) is None]
        if is_noise_usual and record.run in silent:
            names.append("stated noise")
        if names:
            lacks[record.run] = f"No {' and no '.join(names)}"
    return lacks
