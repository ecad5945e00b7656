"""The search for the largest or the smallest result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sondage.decide import doubts, planner, repeats
from sondage.decide.acquisitions import EGU, Acquisition, ExpectedImprovement
from sondage.decide.conclusions import Best, Conclusion, Gauge
from sondage.decide.gain import improvement
from sondage.decide.remaining import remaining
from sondage.decide.search import top
from sondage.decide.state import DECIDING, WEIGHING, Proposal, State
from sondage.decide.stopping import Advice, Stop, Tally, gain_has_settled, runs_to_exclude
from sondage.decide.strategies.strategy import Goal, Strategy
from sondage.errors import NoneWithinLimits, SondageError
from sondage.gp.frame import Frame
from sondage.gp.kernels import TwoScale
from sondage.gp.means import MainEffects
from sondage.gp.noise import Learnt
from sondage.inference.model import Model
from sondage.results import Result, limits_in_words
from sondage.surrogate.mixture import Mixture

NEGLIGIBLE = 1e-6  # of the readings' spread: a gain that is not worth a run
SLIGHT = 0.1  # spreads, or some 3 % of the range: with less to be had, the advice is to stop
LARGE = 10.0  # times `gain_below`: if more than this may be had, one run's small gain is no reason
ONE_RUN = 0.15  # of `within`: while one run should gain this much, more than all of it may be had
LATE = 0.2  # of a campaign: too little to find a peak that is yet unseen, and to climb it too
HOPE = 2.5  # standard deviations
LIKELIEST, NO_CHANCE = 4, 1e-12  # runs near which the limits are sought; a chance that rounds to 0
# Rough detail blurs where a smooth optimum lies, but helps to rank the rows of a list.
# It then takes over part of the scatter that would be put down to noise.
FOR_A_LIST = {
    "kernel": TwoScale(detail=0.25, fineness=16, width=1.5),
    "mean": MainEffects(strong=True),
    "noise": Learnt(typical=0.07, width=0.9),
}


@dataclass(frozen=True)
class Objective(Goal):
    """A goal that ranks the results, and so can be one of several. Its utility is latent."""

    def strategy(self) -> Strategy:
        return Optimum(self)

    def best_in_words(self, result: Result) -> str:
        return "best settings found"

    def merit(self, values: np.ndarray) -> np.ndarray:
        """Of results in the user's units. More is better."""
        return self.sign * values

    def utility(self, frame: Frame, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
        """Its expectation, under each normal."""
        return means

    def excess(
        self, frame: Frame, means: np.ndarray, sds: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """E max(0, utility − level)."""
        return improvement(means - levels, sds)

    def hope(self, model: Mixture, x: np.ndarray) -> np.ndarray:
        """A utility that is unlikely to be exceeded."""
        means, sds = model.moments(x)
        return model.weights @ (self.utility(model.frame, means, sds) + HOPE * sds)


@dataclass(frozen=True)
class Maximize(Objective, key="maximize"):
    """Find the settings at which a result is largest."""

    is_sought = True


@dataclass(frozen=True)
class Minimize(Objective, key="minimize"):
    """Find the settings at which a result is smallest."""

    sign, is_sought = -1, True


class Optimum(Strategy):
    goals: tuple[Objective, ...]
    has_best = True

    def __init__(self, *goals: Goal) -> None:
        if not all(isinstance(goal, Objective) for goal in goals):
            raise TypeError("The goal of an Optimum must be an Objective.")
        super().__init__(*goals)

    def usual_acquisition(self, is_listed: bool) -> Acquisition:
        # Rows of a list differ in ways that no model foresees, so a tried one is the safe answer.
        return EGU("tried" if is_listed else "space")

    def require(self, acquisition: Acquisition, stop: Stop, is_listed: bool) -> None:
        if acquisition.sign * (sign := self.goals[0].sign) < 0:
            wanted, aim = ("upper", "maximise") if sign > 0 else ("lower", "minimise")
            raise SondageError(f'To {aim}, the acquisition must be "{wanted}-confidence-bound".')
        if stop.error_below:
            raise SondageError(
                "error_below is for a map or region. An optimum stops at within or gain_below."
            )

    def completed(self, model: Model, is_listed: bool) -> Model:
        is_rough = is_listed and not model.kernel
        return (model.with_usual(**FOR_A_LIST) if is_rough else model).completed()

    def propose(self, state: State) -> Iterator[Proposal | None]:
        if self.goals[0].is_sought:
            yield repeats.too_good(state)
            yield repeats.lone_breach(state)
        if state.limits.on_results and not len(state.eligible):
            yield _within_limits(state)
        yield self.steer(state)

    def steer(self, state: State) -> Proposal | None:
        acquisition, search = state.problem.acquisition, state.search()
        within = state.history.pending, state.where, state.usable_apart
        is_a_gain = isinstance(acquisition, EGU | ExpectedImprovement)
        ahead = state.ahead if isinstance(acquisition, EGU) and acquisition.look_ahead else 0.0
        if ahead > LATE and (seeking := planner.seeking(state)):
            return seeking
        # Whatever steers, it is the gain in the best result that says when to stop.
        gainful = search.most_gainful(
            acquisition if is_a_gain else EGU(acquisition.decisions), ahead, *within
        )
        if gainful is None:
            return None
        if is_a_gain:
            if gainful.score < NEGLIGIBLE * state.unit:
                return None
            doubt = doubts.telling_apart(state, gainful.score)
            return doubt or for_gain(state, *gainful, looks_ahead=ahead > 0)
        if (chosen := search.highest(*within)) is None:
            return None
        why = state.largest(acquisition.title, f"{chosen.score:.4g}")
        return Proposal(chosen.point, "score", why, gainful.score)

    def conclude(self, state: State) -> Conclusion:
        return self.best(state)

    def decision(self, state: State) -> np.ndarray:
        return state.search(DECIDING).decision()

    def landmarks(self, state: State) -> np.ndarray:
        return state.decision[None] if self.has_best else super().landmarks(state)

    def best(self, state: State) -> Best:
        require_limits_met(state)
        goal, point = self.goals[0], state.decision
        here = state.domain.space.near_pins(state.history.tried)
        met = here & state.history.met
        seen = state.models.observed[goal.result]
        return Best(
            **vars(state.estimate(goal.result, point)),
            at=state.domain.space.settings(point),
            observed=seen.extreme(met if met.any() else here, goal.merit) if here.any() else None,
            others={name: state.estimate(name, point) for name in state.models.measured[1:]},
            within_limits=float(state.limits.kept(point[None])[0]),
        )

    def may_stop(self, tally: Tally) -> bool:
        return bool(tally.stop.gain_below or tally.stop.within)

    def gauge(self, state: State, stop: Stop) -> Gauge:
        caption = "What each run was expected to add to the best result."
        return Gauge("gain", caption, state.result.unit, stop.gain_below)

    def advise(self, state: State, tally: Tally) -> Advice:
        proposal, limits = state.proposal, limits_in_words(state.problem.results)
        if proposal.checks is not None:
            return Advice(False, f"Run {proposal.checks} {proposal.doubt}, and needs a repeat.")
        if limits and not len(state.eligible) and proposal.motive in ("limits", "gap"):
            return Advice(False, f"No run keeps to the limits yet ({limits}), so one is sought.")
        return self.weigh(state, tally)

    def remaining(self, state: State) -> float | None:
        if not (self.has_best and len(state.eligible)):
            return None
        goal, search = self.goals[0], replace(state.search(WEIGHING), mixture=state.model)
        return remaining(search, state.decision, goal.merit, goal.hope)

    def weigh(self, state: State, tally: Tally) -> Advice:
        """Whether much is still to be had."""
        expected, show = state.proposal.gain or 0.0, state.result.show
        gain = f"The next run could gain {show(expected)}."
        within, low = tally.stop.within, tally.stop.gain_below
        if doubt := _nothing_found(state, tally.stop):
            return Advice(False, doubt, expected)
        # One run's gain costs far less to find than all that remains, and often settles it.
        is_promising = expected >= max(ONE_RUN * (within or 0), low or 0) > 0
        if is_promising or (left := state.remaining) is None:
            return Advice(False, gain, expected)
        close = f"within {show(left)} of the optimum, with 90 % probability"
        slight = SLIGHT * state.unit
        if left <= (within or (0.0 if low else slight)):
            return Advice(True, f"The best settings are {close}.", expected)
        gains = {**tally.gains, len(state.history.tried): expected}
        if low and gain_has_settled(gains, low) and left <= max(slight, LARGE * low):
            reason = f"The expected gain from a run has stayed below {show(low)}, and is now"
            return Advice(True, f"{reason} {show(expected)}.", expected)
        return Advice(False, f"{gain} So far the best settings are {close}.", expected)


def for_gain(state: State, point: np.ndarray, gain: float, looks_ahead: bool = False) -> Proposal:
    quantity = f"{state.problem.acquisition.title} in the best {state.problem.result}"
    amount = state.result.show(gain)
    if looks_ahead:
        why = f"{state.largest(f'{quantity}, with runs to follow')} One alone could gain {amount}."
    else:
        why = state.largest(quantity, amount)
    return Proposal(point, "gain", why, gain)


def require_limits_met(state: State) -> None:
    _ = state.model  # which says so, if there are no results at all
    if not (limits := limits_in_words(state.problem.results)):
        return
    if not (len(state.eligible) and (state.limits.on_results or state.history.met.any())):
        unread = [name for name, seen in state.models.observed.items() if not seen.runs]
        remarks = "".join(f" No {name} has been read." for name in unread)
        raise NoneWithinLimits(f"No run keeps to the limits yet: {limits}.{remarks}")


def _nothing_found(state: State, stop: Stop) -> str:
    """A model that has seen only a floor expects no peak, so the rule of three must exclude one."""
    if len(state.history.tried) >= runs_to_exclude(state.domain.space):
        return ""
    if not state.model.stands_out():
        return "There is no signal yet above the noise."
    matters = stop.within or stop.gain_below or 0
    if np.ptp(state.models.observed[state.problem.result].values) < matters:
        return f"No two readings differ yet by as much as {state.result.show(matters)}."
    return ""


def _within_limits(state: State) -> Proposal | None:
    """Until a run keeps to the limits on the results, nothing else matters."""
    search, tried = state.search(), state.history.tried
    centres = top(tried, state.limits.chance(tried), LIKELIEST)
    found = search.best(
        lambda points: np.ones(len(points)), centres, state.where, state.usable_apart
    )
    if found is None or found.score <= NO_CHANCE:  # then a gap is as good a guess
        return None
    why = f"No run keeps to the limits yet. This one is likeliest to: {found.score:.0%}."
    return Proposal(found.point, "limits", why)
