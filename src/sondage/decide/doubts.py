"""A run that tells two explanations apart, where they would lead to different decisions."""

import numpy as np

from sondage.decide.state import Proposal, State
from sondage.surrogate.predictive import pooled

OPEN = 0.15  # the least chance that each side of a question must have
# Nats. So much is worth a run, even if only the best result hangs on it and not the best settings.
TELLING = 0.25


def telling_apart(state: State, gain: float) -> Proposal | None:
    """A repeat of an earlier run, if it is worth more than a run that would `gain` so much.

    An optimiser improves with time by design, so only going back tells its progress from a drift.
    """
    model, points = state.model, state.settable[state.contenders]
    questions = [q for q in model.questions if OPEN < model.weights @ q.is_so < 1 - OPEN]
    if not (questions and len(points)):
        return None
    at = model.at(state.encode(points))
    sds = np.sqrt(at.variance + model.scatter(at))
    can_be_run = state.where.allows(points)
    for question in questions:
        sides = np.array([question.is_so, ~question.is_so]) * model.weights
        chances = sides.sum(axis=1)
        each = [pooled(side / side.sum(), at.mean, sds) for side in sides]
        means, spreads = np.transpose(each, (1, 0, 2))
        # The reading's mutual information with the answer, as if each side were normal.
        information = np.log(pooled(chances, means, spreads)[1]) - chances @ np.log(spreads)
        information *= can_be_run
        share = min(information.max() / -(chances @ np.log(chances)), 1)
        if_known = chances @ means.max(axis=1) - (chances @ means).max()
        point, value = points[information.argmax()], float(state.unit * if_known * share)
        is_worth_it = value > gain or (question.moves_answer and information.max() > TELLING)
        if is_worth_it and can_be_run.any() and len(state.usable_apart(point[None])):
            why = (
                f"It tells whether {state.problem.result} {question.words}, which is "
                f"{chances[0]:.0%} likely and would change the answer."
            )
            return Proposal(point, "doubt", why, max(value, gain))
    return None
