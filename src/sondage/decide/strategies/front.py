"""Several goals at once: the Pareto front, widened by the expected hypervolume improvement."""

from typing import Any

import numpy as np

from sondage.decide.acquisitions import Acquisition
from sondage.decide.conclusions import Best, Conclusion, ParetoFront
from sondage.decide.pareto import MARGIN, Aim, hypervolume_improvement, unbeaten, undominated
from sondage.decide.search import Found
from sondage.decide.state import Proposal, State
from sondage.decide.stopping import Advice, Stop, Tally
from sondage.decide.strategies.optimum import NEGLIGIBLE, Optimum, require_limits_met
from sondage.errors import SondageError


class ByHypervolume(Optimum):
    """It weighs every eligible run, since no one result ranks them."""

    def require(self, acquisition: Acquisition, stop: Stop, is_listed: bool) -> None:
        if acquisition != self.usual_acquisition(is_listed):
            raise SondageError("A target or several goals have their own acquisition. Name none.")
        super().require(acquisition, stop, is_listed)

    def starts(self, state: State) -> np.ndarray:
        return state.eligible

    def aims(self, state: State) -> list[Aim]:
        return [Aim(goal, state.models.of(goal.result)) for goal in self.goals]

    def utilities(self, state: State, points: np.ndarray) -> np.ndarray:
        return np.column_stack([aim.utility(state.encode(points)) for aim in self.aims(state)])

    def hypervolume_search(self, state: State) -> tuple[Found, np.ndarray, list[Aim]] | None:
        """The run that adds most volume, with the front's points and the aims that it was by."""
        pending = state.history.pending
        if not len(known := np.vstack([state.settable[state.eligible], pending])):
            return None
        utilities = self.utilities(state, known)
        front = undominated(utilities)
        # A lone target is still worth reading again, to learn how near it is.
        settled = state.encode(known[front] if len(self.goals) > 1 else known[:0])
        aims = [aim.beyond(state.encode(pending), settled) for aim in self.aims(state)]
        reference = utilities[front].min(axis=0) - MARGIN
        gain = hypervolume_improvement(aims, utilities[front], reference)
        found = state.search().best(
            lambda points: gain(state.encode(points)), known[front], state.where, state.usable_apart
        )
        return (found, known[front], aims) if found and found.score >= NEGLIGIBLE else None


class Front(ByHypervolume):
    has_best = False

    def require(self, acquisition: Acquisition, stop: Stop, is_listed: bool) -> None:
        super().require(acquisition, stop, is_listed)
        if stop.gain_below or stop.within:
            raise SondageError(
                "gain_below and within are in one result's units. With several goals, stop at runs."
            )

    def criterion(self, acquisition: Acquisition) -> str:
        return "expected gain in hypervolume"

    def steer(self, state: State) -> Proposal | None:
        if (searched := self.hypervolume_search(state)) is None:
            return None
        found, _, _ = searched
        return Proposal(
            found.point, "front", state.largest("expected gain in the front's hypervolume")
        )

    def _members(self, state: State) -> np.ndarray:
        """The eligible readings that no other is expected to beat in every goal, ties aside."""
        points = state.settable[state.eligible]
        sds = [aim.model.mean_and_sd(state.encode(points))[1] for aim in self.aims(state)]
        return state.eligible[unbeaten(self.utilities(state, points), np.column_stack(sds))]

    def conclude(self, state: State) -> Conclusion:
        return self.front(state)

    def best(self, state: State) -> Best:
        raise SondageError("Several goals have no one best. Use front.")

    def front(self, state: State) -> ParetoFront:
        require_limits_met(state)
        members = self._members(state)
        points = state.settable[members]
        columns: dict[str, list[Any]] = {"run": [state.model.runs[i] for i in members]}
        columns |= state.domain.space.columns(points)
        for name in state.models.measured:
            found = state.models.of(name).predict(state.encode(points))
            ends = {name: found.mean, f"{name}_low": found.low, f"{name}_high": found.high}
            columns |= {key: values.tolist() for key, values in ends.items()}
        if state.limits.on_results:
            columns["within_limits"] = state.limits.kept(points).tolist()
        return ParetoFront(columns)

    def weigh(self, state: State, tally: Tally) -> Advice:
        return Advice(
            False, f"The front has {len(self._members(state))} runs. Stop when one suits."
        )
