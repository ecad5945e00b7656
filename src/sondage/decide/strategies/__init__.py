"""A strategy for each kind of goal. Every module here is loaded, and so enters its goals."""

from collections.abc import Sequence

from sondage.decide.strategies.front import Front
from sondage.decide.strategies.optimum import Optimum
from sondage.decide.strategies.strategy import GOALS as GOALS
from sondage.decide.strategies.strategy import Goal as Goal
from sondage.decide.strategies.strategy import Strategy as Strategy
from sondage.decide.strategies.target import Targeting
from sondage.errors import SondageError
from sondage.plugins import load_modules

load_modules(__name__)


def strategy_for(goals: Sequence[Goal]) -> Strategy:
    if len(goals) == 1:
        return goals[0].strategy()
    for goal in goals:
        # A front goes by the goals' utilities alone, and would pass over any other strategy.
        if type(goal.strategy()) not in (Optimum, Targeting):
            raise SondageError(f'The goal "{goal.key}" must be the only goal.')
    return Front(*goals)
