"""A map: the result everywhere, learnt by integrated variance reduction."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sondage.decide import acquisitions, repeats
from sondage.decide.acquisitions import Acquisition, Integrated, IntegratedVariance
from sondage.decide.conclusions import Best, Conclusion, FoundMap, Gauge
from sondage.decide.sites import best_site
from sondage.decide.state import Proposal, State
from sondage.decide.stopping import Advice, Stop, Tally, runs_to_exclude
from sondage.decide.strategies.strategy import Goal, Strategy
from sondage.errors import SondageError
from sondage.inference.model import Model
from sondage.inference.training import RETRAIN_AFTER
from sondage.space.space import Space

IMPROVEMENTS = (
    acquisitions.EGU,
    acquisitions.ExpectedImprovement,
    acquisitions.ProbabilityOfImprovement,
)
EARLIEST_STOP = 2  # initial designs: before that, a low error is not believed
ROUGH = 0.02  # of the readings' variance, left in their leave-one-out errors


@dataclass(frozen=True)
class Map(Goal, key="map"):
    """Learn a result everywhere, with the least mean squared error."""

    def strategy(self) -> Strategy:
        return Mapper(self)


class Mapper(Strategy):
    covers_space, rehearsal_runs = True, 400

    def usual_acquisition(self, is_listed: bool) -> Acquisition:
        return IntegratedVariance()

    def require(self, acquisition: Acquisition, stop: Stop, is_listed: bool) -> None:
        if isinstance(acquisition, IMPROVEMENTS):
            raise SondageError(f"The {acquisition.title} needs a goal to maximise or minimise.")
        if stop.gain_below or stop.within:
            raise SondageError(
                "gain_below and within are for an optimum. A map or region stops at error_below."
            )

    def completed(self, model: Model, is_listed: bool) -> Model:
        return model.for_maps()

    def design_size(self, space: Space) -> int:
        """From 16 runs, to 24 from four variables on, and enough to try each level twice."""
        free = int((space.counts > 1).sum())
        most_levels = int(space.counts[space.is_choice].max(initial=0))
        return max(4 * min(max(free, 2), 4) + 8, 2 * most_levels + 4)

    def design_margin(self, size: int) -> float:
        return 0.0

    def propose(self, state: State) -> Iterator[Proposal | None]:
        yield repeats.unexplained(state)
        if isinstance(acquisition := state.problem.acquisition, Integrated):
            found = best_site(state, acquisition)
        else:
            found = state.search().highest(state.history.pending, state.where, state.usable)
        if found:
            why = state.largest(acquisition.title, f"{found.score:.4g}")
            yield Proposal(found.point, "score", why)

    def conclude(self, state: State) -> Conclusion:
        return FoundMap(self.error(state))

    def best(self, state: State) -> Best:
        raise SondageError("A map or a region has no best settings. Use predict or region.")

    def error(self, state: State) -> float | None:
        """The root mean square error that the model expects, times its overconfidence so far."""
        if (survey := state.survey) is None:
            return None
        _, sd = state.model.at_sites(survey).moments()
        return float(np.sqrt(survey.areas @ sd**2)) * state.overconfidence

    def error_in_words(self, state: State, error: float) -> str:
        return f"The map's expected error is {state.result.show(error)}"

    def gauge(self, state: State, stop: Stop) -> Gauge:
        caption = "The error that the model expected of its own map, before each run."
        return Gauge("error", caption, state.result.unit, stop.error_below)

    def may_stop(self, tally: Tally) -> bool:
        # The errors are read from the log, where they cost no wait for a training.
        return _has_settled(tally.errors, tally)

    def advise(self, state: State, tally: Tally) -> Advice:
        error = self.error(state) or 0.0
        found = self.error_in_words(state, error)
        runs = len(state.history.tried)
        if _has_settled({**tally.errors, runs: error}, tally):
            if runs >= (needed := _runs_to_trust(state)):
                return Advice(True, f"{found}, and has stayed below the limit.", error=error)
            reason = f"{found}. But a feature could lie between the runs until there are {needed}."
            return Advice(False, reason, error=error)
        is_low = error < (tally.stop.error_below or 0)
        caution = " That is low, but has not been so for long." if is_low else ""
        return Advice(False, f"{found}.{caution}", error=error)


def _runs_to_trust(state: State) -> int:
    """No error allows for a feature that no run has touched, whose height could be anything.

    Only a response that the runs foretell almost exactly is taken to be as smooth in the gaps.
    """
    return int(min(state.model.unforetold / ROUGH, 1) * runs_to_exclude(state.domain.space))


def _has_settled(errors: Mapping[int, float], tally: Tally) -> bool:
    """An early belief is too sure of itself, so the error must stay low through a training."""
    if not (wanted := tally.stop.error_below):
        return False
    last_high = max((count for count, error in errors.items() if error >= wanted), default=0)
    low = [count for count in errors if count > max(last_high, EARLIEST_STOP * tally.initial_runs)]
    return bool(low) and max(low) > RETRAIN_AFTER * min(low) + 1
