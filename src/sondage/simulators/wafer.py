"""The wafer demo: a fluorescence map with sharp-edged patches, counting noise and slow motors."""

from pathlib import Path
from typing import Any

import numpy as np

from sondage.campaign.campaign import Campaign
from sondage.decide.costs import Travel
from sondage.decide.stopping import Stop
from sondage.decide.strategies.mapping import Map
from sondage.results import Result, Run
from sondage.space.variables import Real

RADIUS = 50  # mm
PATCHES = ((-18, 14, 15, 500), (22, -20, 11, 350), (20, 24, 6, 700))  # x, y, radius, added counts


def wafer_campaign(folder: Path | None, seed: int) -> Campaign:
    axis = Real(-RADIUS, RADIUS, step=0.1, unit="mm")
    return Campaign(
        {"x": axis, "y": axis},
        Map("counts"),
        rules=[f"x^2 + y^2 <= {RADIUS}^2"],
        results={"counts": Result(noise="counts")},
        cost=Travel(speed={"x": 5, "y": 5}, per_run=1.0),
        stop=Stop(runs=400),
        path=folder,
        seed=seed,
    )


def true_rate(at: Any) -> np.ndarray:
    x, y = np.asarray(at["x"]), np.asarray(at["y"])
    patches = sum(added * (np.hypot(x - a, y - b) < radius) for a, b, radius, added in PATCHES)
    return 150 + x + 0.01 * y**2 + patches


def measure(run: Run, seed: int) -> int:
    # Noise by run number, so that a resumed demo reads what an unbroken one would.
    return int(np.random.default_rng([seed, run["run"]]).poisson(true_rate(run)))
