"""A model: the parts that together say what is believed before any reading."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sondage import checks, references
from sondage.errors import SondageError
from sondage.gp.kernels import AnySmoothness, Nonstationary, TwoScale, VaryingLength, VaryingSignal
from sondage.gp.links import Link, Logarithm, RootOfCounts
from sondage.gp.means import Constant, MainEffects
from sondage.gp.noise import Counts, Learnt, SpikeAndTail
from sondage.inference.methods import Auto, Mode
from sondage.parts import Own, inside, number_or_prior, part

ROLES = ("kernel", "mean", "noise", "outliers", "inference")


@dataclass(frozen=True, kw_only=True)
class Model:
    """Each part is an object, a function or a name. One that is left out suits the job.

    `priors` (or fixed numbers) and `bounds` go by hyperparameters' names, in the user's units. A
    constraint is a function of a mapping of those names, and must not be negative.
    """

    kernel: Any = None
    mean: Any = None
    noise: Any = None
    outliers: Any = None
    inference: Any = None
    local_scale: bool | None = None  # is the uncertainty scaled to the errors nearby?
    local_outliers: bool | None = None  # is a surprise that its neighbours share a real feature?
    drift: bool | None = None  # does the response change as the runs go by?
    priors: Mapping[str, Any] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    constraints: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        parts = {role: given for role in ROLES if (given := getattr(self, role)) is not None}
        settled = {role: part(given, role) for role, given in parts.items()} | {
            "priors": {k: number_or_prior(v, k) for k, v in _table(self.priors, "priors").items()},
            "bounds": {k: _ends(v, k) for k, v in _table(self.bounds, "bounds").items()},
            "constraints": tuple(map(_function, checks.listed(self.constraints, "constraints"))),
        }
        for name in ("local_scale", "local_outliers", "drift"):
            if not isinstance(given := getattr(self, name), bool | None):
                raise SondageError(f"{name} must be true or false, not {given!r}.")
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    def with_usual(self, **parts: Any) -> "Model":
        """With these parts wherever it has none of its own."""
        return replace(self, **{k: v for k, v in parts.items() if getattr(self, k) is None})

    def completed(self) -> "Model":
        # A signal that can vanish would make a stretch of equal readings infinitely likely.
        can_vanish = any(isinstance(k, Nonstationary | VaryingSignal) for k in inside(self.kernel))
        # Whoever names a kernel should get that kernel, and no effects on top of it.
        return self.with_usual(
            kernel=TwoScale(),
            mean=Constant() if self.kernel else MainEffects(),
            noise=Learnt(least=0.02 * can_vanish),
            outliers=SpikeAndTail(),
            inference=Auto(),
            local_outliers=bool(self.local_scale),
            drift=False if self.priors or self.bounds else None,
        )

    def for_maps(self) -> "Model":
        """Completed for many runs, of a response that may be rough or have edges."""
        # On few runs, the one best field of a non-stationary kernel follows the noise.
        varies = any(
            isinstance(k, Nonstationary | VaryingSignal | VaryingLength)
            for k in inside(self.kernel)
        )
        usual = self.with_usual(
            outliers=SpikeAndTail(rate=0.01), inference=Auto() if varies else Mode()
        )
        if self.kernel is None:
            noise = Learnt(typical=0.03, width=1.5)
            usual = usual.with_usual(kernel=AnySmoothness(), noise=noise, local_scale=True)
        return usual.completed()

    @property
    def is_in_units(self) -> bool:
        """Whether it says something in the result's own unit, which must then stay as it is."""
        has_own = any(
            isinstance(each, Own) for each in inside((self.kernel, self.mean, self.noise))
        )
        return has_own or bool(self.priors or self.bounds or self.constraints)

    @property
    def may_bend(self) -> bool:
        """Before it is completed: a kernel or a mean that is named describes the result itself."""
        return self.kernel is None and self.mean is None and not self.is_in_units

    def link(self, sign: int, log: bool | None = None) -> Link:
        if isinstance(self.noise, Counts):
            if log:
                raise SondageError("Counts have a scale of their own. Leave out log.")
            return RootOfCounts(sign)
        return Logarithm(sign) if log else Link(sign)


def _table(given: Any, what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise SondageError(f"{what} must be a table by hyperparameters' names, not {given!r}.")
    return given


def _ends(given: Any, name: str) -> tuple[float, float]:
    what, ends = f"The bounds of {name}", checks.listed(given, f"The bounds of {name}")
    if len(ends) == 2:
        low = -math.inf if ends[0] is None else checks.parsed(ends[0], what)
        high = math.inf if ends[1] is None else checks.parsed(ends[1], what)
        if low < high:
            return low, high
    raise SondageError(f"{what} must be a low and a higher value, not {given!r}.")


def _function(given: Any) -> Any:
    function = references.load(given) if references.is_reference(given) else given
    if not callable(function):
        raise SondageError(f'A constraint must be a function or "module:name", not {given!r}.')
    return function
