"""A method is a way to learn hyperparameters. All give the same kind of belief."""

import math
from dataclasses import dataclass

from sondage import checks
from sondage.errors import SondageError
from sondage.parts import named

HAND_OVER = 200  # runs: beyond them particles no longer repay their cost
HAND_OVER_RUGGED = 20  # particles can miss a narrow maximum, or the shape of a noise field
MEMBERS = {20: 128, 50: 64, 80: 32, math.inf: 16}  # by default, for up to so many runs


def _settle(method: object, **limits: tuple[int, int]) -> None:
    for name, (least, most) in limits.items():
        if (given := getattr(method, name)) is not None:
            if (number := checks.whole(given, name, least)) > most:
                raise SondageError(f"{name} must be at most {most}, not {number}.")
            object.__setattr__(method, name, number)


def members_for(runs: int) -> int:
    return next(members for most, members in MEMBERS.items() if runs <= most)


@named("inference", "smc")
@dataclass(frozen=True)
class SMC:
    """Sequential Monte Carlo (Chopin, 2002) carries `particles`: by default fewer as runs grow."""

    particles: int | None = None

    def __post_init__(self) -> None:
        _settle(self, particles=(8, 20_000))

    def count(self, runs: int) -> int:
        return self.particles or members_for(runs)


@named("inference", "optimize")
@dataclass(frozen=True)
class Optimize:
    """This takes the best optimum that `starts` searches find: by default 8, or fewer if slow."""

    starts: int | None = None

    def __post_init__(self) -> None:
        _settle(self, starts=(1, 1000))


@named("inference", "laplace")
@dataclass(frozen=True)
class Laplace(Optimize):
    """This weighs `draws` from a normal about each optimum. If they misfit, the best is used."""

    draws: int | None = None

    def __post_init__(self) -> None:
        _settle(self, starts=(1, 1000), draws=(2, 20_000))


@named("inference", "mcmc")
@dataclass(frozen=True)
class MCMC:
    """Each of the `chains` gives `draws` after a warm-up, of which `members` make predictions."""

    chains: int = 8
    draws: int = 150
    members: int | None = None

    def __post_init__(self) -> None:
        _settle(self, chains=(2, 1000), draws=(20, 100_000), members=(1, 20_000))


@named("inference", "mode")
@dataclass(frozen=True)
class Mode:
    """This finds one optimum as quickly as can be: on neighbourhoods of runs, with no Hessian."""


Method = SMC | Optimize | MCMC | Mode


@named("inference", "auto")
@dataclass(frozen=True)
class Auto:
    """This takes particles while the runs are few, and an optimum once they are many."""

    def choice(self, runs: int, rugged: bool) -> Method:
        if runs > HAND_OVER:
            return Mode()
        return Laplace() if rugged and runs > HAND_OVER_RUGGED else SMC()
