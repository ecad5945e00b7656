"""A strategy for each kind of goal. Every module here is loaded, and so enters its goals."""

from collections.abc import Sequence

from sondage.decide.strategies.front import Front
from sondage.decide.strategies.strategy import GOALS as GOALS
from sondage.decide.strategies.strategy import Goal as Goal
from sondage.decide.strategies.strategy import Strategy as Strategy
from sondage.plugins import load_modules

load_modules(__name__)


def strategy_for(goals: Sequence[Goal]) -> Strategy:
    return goals[0].strategy() if len(goals) == 1 else Front.of(goals)
