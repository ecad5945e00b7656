"""When to stop."""

from collections.abc import Mapping
from dataclasses import dataclass

from sondage import checks
from sondage.space.space import Space

PATIENCE = 4  # one step's gain is small by chance too often to be believed alone
SMALLEST_FEATURE = 0.025  # of the space, that the runs must not have missed


@dataclass(frozen=True, kw_only=True)
class Stop:
    """Stop at a total of `runs` or of `cost`, or once there is little left to learn.

    For an optimum, that is when the recommendation is `within` so much of it with a probability of
    90 %, or when a run should gain less than `gain_below`. For a map, it is when the expected
    error is under `error_below`; for a region, that is the share of the space misplaced.
    """

    runs: int | None = None
    cost: float | None = None
    gain_below: float | None = None
    error_below: float | None = None
    within: float | None = None

    def __post_init__(self) -> None:
        if self.runs is not None:
            object.__setattr__(self, "runs", checks.whole(self.runs, "runs", 1))
        for name in ("cost", "gain_below", "error_below", "within"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checks.positive(given, name))


@dataclass(frozen=True)
class Advice:
    """`expected_gain` is that of the next run, in the result's units; None until it is known.

    `error` is that of a map or a region, as `Stop` takes it. `remaining` is how far the
    recommendation may be from the optimum: with a probability of 90 %, no further.
    """

    stop: bool
    reason: str
    expected_gain: float | None = None
    error: float | None = None
    needs_attention: bool = False  # did a loop end on failures, or pause on an outlier?
    remaining: float | None = None


@dataclass(frozen=True)
class Tally:
    """How far a campaign has come. `gains` and `errors` are by the number of readings then."""

    stop: Stop
    initial_runs: int
    made: int
    spent: float
    gains: Mapping[int, float]
    errors: Mapping[int, float]

    def budget_spent(self) -> Advice | None:
        runs, cost = self.stop.runs, self.stop.cost
        if runs and self.made >= runs:
            return Advice(True, f"The budget of {runs} runs is used up.")
        if cost and self.spent >= cost:
            return Advice(True, f"The runs have cost {self.spent:.4g}, of a budget of {cost:g}.")
        return None


def gain_has_settled(gains: Mapping[int, float], threshold: float) -> bool:
    """Whether the gain has stayed low for long enough. `gains` is by the number of readings."""
    last_high = max((count for count, gain in gains.items() if gain >= threshold), default=0)
    low = [count for count in gains if count > last_high]
    return bool(low) and max(low) - min(low) + 1 >= PATIENCE


def runs_to_exclude(space: Space) -> int:
    """By the rule of three, n runs may all miss a feature that takes up 3 / n of the space."""
    gap = 3 if (space.counts > 1).sum() > 1 else 1  # on a line, even runs leave no wider gap
    return int(min(gap / SMALLEST_FEATURE, space.size))
