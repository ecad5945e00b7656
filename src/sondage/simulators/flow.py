"""The flow demo: the SnAr reactor behind a noisy HPLC that lies once."""

from pathlib import Path

import numpy as np

from sondage.campaign.campaign import Campaign
from sondage.decide.stopping import Stop
from sondage.decide.strategies.optimum import Maximize
from sondage.results import Result, Run
from sondage.simulators.snar import react
from sondage.space.space import Settings
from sondage.space.variables import Real

NOISE = 1.0  # percentage points of yield
GARBAGE_RUN = 30
GARBAGE_SHARE = 0.35  # as if a bubble had filled most of the sample loop


def flow_campaign(folder: Path | None, seed: int) -> Campaign:
    return Campaign(
        {
            "time": Real(0.5, 2, step=0.05, unit="min"),
            "equivalents": Real(1, 5, step=0.05),
            "conc": Real(0.1, 0.5, step=0.01, unit="M"),
            "temp": Real(30, 120, step=1, unit="°C"),
        },
        Maximize("yield"),
        rules=["conc * equivalents <= 1.5"],  # the pyrrolidine pump can deliver no more
        results={"yield": Result(unit="%", possible=(0, 100))},
        stop=Stop(runs=40, gain_below=0.1),
        path=folder,
        seed=seed,
    )


def true_yield(settings: Settings | Run) -> float:
    names = ("time", "equivalents", "conc", "temp")
    return react(*(settings[name] for name in names)).percent_yield


def measure(run: Run, seed: int) -> float:
    # Noise by run number, so that a resumed demo reads what an unbroken one would.
    reading = true_yield(run) + NOISE * np.random.default_rng([seed, run["run"]]).normal()
    return round(reading * (GARBAGE_SHARE if run["run"] == GARBAGE_RUN else 1), 1)
