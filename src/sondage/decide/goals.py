"""What a campaign is for. Everything below the campaign maximises `sign` times the result."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from sondage import checks


@dataclass(frozen=True)
class Maximize:
    """Find the settings at which a result is largest."""

    result: str
    sign: ClassVar[int] = 1


@dataclass(frozen=True)
class Minimize:
    """Find the settings at which a result is smallest."""

    result: str
    sign: ClassVar[int] = -1


@dataclass(frozen=True)
class Target:
    """Find the settings at which a result is nearest to a value."""

    result: str
    value: float
    sign: ClassVar[int] = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", checks.finite(self.value, "A target's value"))


@dataclass(frozen=True)
class Map:
    """Learn a result everywhere, with the least mean squared error."""

    result: str
    sign: ClassVar[int] = 1


@dataclass(frozen=True)
class Region:
    """Find where a result is below a value, above one, or between the two."""

    result: str
    _: KW_ONLY
    below: float = math.inf
    above: float = -math.inf
    sign: ClassVar[int] = 1

    def __post_init__(self) -> None:
        checks.settle_band(self)


Goal = Maximize | Minimize | Target | Map | Region
GOALS: dict[str, Any] = {
    "maximize": Maximize,
    "minimize": Minimize,
    "target": Target,
    "map": Map,
    "region": Region,
}
