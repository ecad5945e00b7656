"""The ways to learn hyperparameters. All give the same kind of belief."""

from dataclasses import dataclass

from sondage import checks
from sondage.errors import SondageError
from sondage.parts import named

HAND_OVER = 200  # runs: beyond them particles no longer repay their cost
HAND_OVER_RUGGED = 20  # particles can miss a narrow maximum, or the shape of a noise field


def _settle(method: object, **limits: tuple[int, int]) -> None:
    for name, (least, most) in limits.items():
        if (given := getattr(method, name)) is not None:
            if (number := checks.whole(given, name, least)) > most:
                raise SondageError(f"{name} must be at most {most}, not {number}.")
            object.__setattr__(method, name, number)


def members_for(runs: int) -> int:
    return 64 if runs <= 50 else 32 if runs <= 80 else 16


@named("inference", "smc")
@dataclass(frozen=True)
class SMC:
    """Sequential Monte Carlo. By default it carries fewer particles as the runs grow."""

    particles: int | None = None

    def __post_init__(self) -> None:
        _settle(self, particles=(8, 20_000))

    def count(self, runs: int) -> int:
        return self.particles or members_for(runs)


@named("inference", "optimize")
@dataclass(frozen=True)
class Optimize:
    """The best of the optima that `starts` searches find: by default 8, or fewer if slow."""

    starts: int | None = None

    def __post_init__(self) -> None:
        _settle(self, starts=(1, 1000))


@named("inference", "laplace")
@dataclass(frozen=True)
class Laplace(Optimize):
    """Weighted `draws` from a normal about each optimum; the best alone if they do not fit."""

    draws: int | None = None

    def __post_init__(self) -> None:
        _settle(self, starts=(1, 1000), draws=(2, 20_000))


@named("inference", "mcmc")
@dataclass(frozen=True)
class MCMC:
    """`chains` that each give `draws`, after a warm-up. `members` of these make the predictions."""

    chains: int = 8
    draws: int = 150
    members: int | None = None

    def __post_init__(self) -> None:
        _settle(self, chains=(2, 1000), draws=(20, 100_000), members=(1, 20_000))


@named("inference", "mode")
@dataclass(frozen=True)
class Mode:
    """One optimum, found as quickly as can be: on neighbourhoods of runs, and with no Hessian."""


Method = SMC | Optimize | MCMC | Mode


@named("inference", "auto")
@dataclass(frozen=True)
class Auto:
    """Particles while the runs are few, and an optimum once they are many."""

    def choice(self, runs: int, rugged: bool) -> Method:
        if runs > HAND_OVER:
            return Mode()
        return Laplace() if rugged and runs > HAND_OVER_RUGGED else SMC()
