"""The figures, for notebooks."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sondage.analysis.snapshot import Snapshot
from sondage.inference.threads import one_thread
from sondage.report import course, diagnostics, response
from sondage.report.findings import Findings
from sondage.report.hindsight import Hindsight
from sondage.report.material import Material
from sondage.report.views.panels import Chart, combined

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Plots:
    """Each method gives a Plotly figure. A `result` is by default the first goal's."""

    def __init__(self, now: Callable[[], Snapshot], hindsight: Hindsight) -> None:
        self._now, self._hindsight = now, hindsight

    @one_thread()
    def _figure(self, draw: Callable[..., Chart], *results: str | None) -> "Figure":
        from plotly.graph_objects import Figure

        now = self._now()
        names = list(map(now.spec.modelled_result, results))
        chart = draw(Material(Findings(now), self._hindsight), *names)
        return Figure(combined(chart), skip_invalid=True)  # an older Plotly lacks some styling

    def progress(self) -> "Figure":
        """The readings and the estimated best, with suspicious and failed runs marked."""
        return self._figure(course.progress)

    def gain(self) -> "Figure":
        """The expected gain, or a map's expected error, against the stopping threshold."""
        return self._figure(course.gain)

    def forward(self, result: str | None = None) -> "Figure":
        """The readings against what was predicted before each run."""
        return self._figure(diagnostics.forward, result)

    def backward(self, result: str | None = None) -> "Figure":
        """The readings against what the final model predicts."""
        return self._figure(diagnostics.backward, result)

    def slices(self, result: str | None = None) -> "Figure":
        """The response along each variable, through the best settings."""
        return self._figure(response.slices, result)

    def pairs(self, result: str | None = None) -> "Figure":
        """The runs' settings, two variables at a time."""
        return self._figure(response.pairs, result)

    def importance(self, result: str | None = None) -> "Figure":
        """How much each variable matters."""
        return self._figure(response.importance, result)

    def map(self, result: str | None = None) -> "Figure":
        """The mean and its uncertainty over two variables, a map's path and a region's edge."""
        return self._figure(response.surfaces, result)

    def front(self) -> "Figure":
        """The Pareto front, for each pair of goals."""
        return self._figure(response.front)

    def hyperparameters(self, result: str | None = None) -> "Figure":
        """Their posteriors and priors."""
        return self._figure(diagnostics.hyperparameters, result)

    def learning(self, result: str | None = None) -> "Figure":
        """The hyperparameters' means, run by run."""
        return self._figure(diagnostics.learning, result)

    def best_settings(self) -> "Figure":
        """The recommended settings, run by run."""
        return self._figure(course.best_settings)
