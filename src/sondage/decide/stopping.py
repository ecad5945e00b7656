"""When to stop."""

from collections.abc import Mapping
from dataclasses import dataclass

from sondage import checks
from sondage.inference.belief import Belief

PATIENCE = 4  # one step's gain is small by chance too often to be believed alone
VAGUE = 16.0  # an answer whose sd is this many times the threshold is not yet an answer
DEFAULT_GAIN = 0.002  # of the readings' spread


@dataclass(frozen=True, kw_only=True)
class Stop:
    """Stop at a total of `runs` or of `cost`, or once there is little left to learn.

    For an optimum, that is when a run should gain less than `gain_below`. For a map, it is when the
    expected error is under `error_below`; for a region, that is the share of the space misplaced.
    """

    runs: int | None = None
    cost: float | None = None
    gain_below: float | None = None
    error_below: float | None = None

    def __post_init__(self) -> None:
        if self.runs is not None:
            object.__setattr__(self, "runs", checks.whole(self.runs, "runs", 1))
        for name in ("cost", "gain_below", "error_below"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checks.positive(given, name))


@dataclass(frozen=True)
class Advice:
    """`expected_gain` is that of the next run, in the result's units; None until it is known.

    `error` is that of a map or a region, as `Stop` takes it.
    """

    stop: bool
    reason: str
    expected_gain: float | None = None
    error: float | None = None
    needs_attention: bool = False  # did a loop end on failures, or pause on an outlier?


def settled(gains: Mapping[int, float], threshold: float) -> bool:
    """Whether the gain has stayed low for long enough. `gains` is by the number of readings."""
    last_high = max((count for count, gain in gains.items() if gain >= threshold), default=0)
    low = [count for count in gains if count > last_high]
    return bool(low) and max(low) - min(low) + 1 >= PATIENCE


def stands_out(belief: Belief) -> bool:
    """Whether the model foretells half of the readings' variance. Noise alone gives small gains."""
    y, soundness = belief.likelihood.y, 1 - belief.outlier_probability
    errors = belief.mixture.weights @ belief.members.leave_one_out()[0]
    centre = soundness @ y / soundness.sum()
    return bool(soundness @ errors**2 < 0.5 * soundness @ (y - centre) ** 2)
