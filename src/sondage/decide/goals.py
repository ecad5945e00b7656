"""What a campaign is for."""

from dataclasses import dataclass
from typing import ClassVar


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


# Everything below the campaign maximises `sign` times the result.
Goal = Maximize | Minimize
GOALS: dict[str, type[Goal]] = {"maximize": Maximize, "minimize": Minimize}
