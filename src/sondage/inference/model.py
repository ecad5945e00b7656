"""A model: the parts that together say what is believed before any reading."""

import math
from dataclasses import dataclass, field
from typing import Any

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.kernels import Kernel, Matern, TwoScale
from sondage.gp.means import Constant, Linear, MainEffects, Quadratic
from sondage.gp.noise import Learnt, Measured, NoOutliers, SpikeAndTail, StudentT
from sondage.parts import part


@dataclass(frozen=True)
class SMC:
    """Sequential Monte Carlo. By default it carries fewer particles as the runs grow."""

    particles: int | None = None

    def __post_init__(self) -> None:
        if self.particles is None:
            return
        object.__setattr__(self, "particles", checks.whole(self.particles, "particles", 8))
        if self.particles > 20_000:
            raise SondageError(f"particles must be at most 20000, not {self.particles}.")

    def count(self, runs: int) -> int:
        return self.particles or (64 if runs <= 50 else 32 if runs <= 80 else 16)


PARTS: dict[str, dict[str, Any]] = {
    "kernel": {
        "two-scale": TwoScale(),
        "matern12": Matern(0.5),
        "matern32": Matern(1.5),
        "matern52": Matern(2.5),
        "squared-exponential": Matern(math.inf),
    },
    "mean": {
        "main-effects": MainEffects(),
        "constant": Constant(),
        "linear": Linear(),
        "quadratic": Quadratic(),
    },
    "noise": {"learnt": Learnt(), "measured": Measured()},
    "outliers": {"spike-and-tail": SpikeAndTail(), "student-t": StudentT(), "none": NoOutliers()},
    "inference": {"smc": SMC()},
}


@dataclass(frozen=True, kw_only=True)
class Model:
    """Each part is an object, or its name in `campaign.toml`."""

    kernel: Kernel | None = None  # a TwoScale that suits the campaign
    mean: Constant = field(default_factory=MainEffects)
    noise: Learnt | Measured = field(default_factory=Learnt)
    outliers: NoOutliers = field(default_factory=SpikeAndTail)
    inference: SMC = field(default_factory=SMC)

    def __post_init__(self) -> None:
        for role, known in PARTS.items():
            if role != "kernel" or self.kernel is not None:
                object.__setattr__(self, role, part(getattr(self, role), known, role))
