"""The campaign: the only mutable object."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from sondage import __version__, checks, parts, references
from sondage.analysis.checkup import Checks
from sondage.analysis.fit import Fit
from sondage.campaign import specfile
from sondage.campaign.advice import advise, budget_spent, error_settled
from sondage.campaign.asking import asked_events
from sondage.campaign.deadline import Background
from sondage.campaign.intake import check_names, names, told_events
from sondage.campaign.ledger import Ledger, suggestion
from sondage.campaign.log import Event, Log, StoredLog
from sondage.campaign.results import Best, FoundRegion, Result, Run
from sondage.campaign.snapshot import Known, Snapshot
from sondage.campaign.spec import Spec, within
from sondage.campaign.specfile import SpecFile
from sondage.decide.goals import Goal, Region
from sondage.decide.stopping import Advice, Stop
from sondage.errors import Exhausted, SondageError
from sondage.inference.belief import Belief
from sondage.inference.mixture import Prediction
from sondage.inference.model import Model
from sondage.inference.threads import one_thread
from sondage.space.space import Settings
from sondage.tables import csv

if TYPE_CHECKING:
    import pandas as pd

MAX_BATCH = 500
GRID = 10_000
MAX_FAILURES = 5  # in a row: by then the instrument is the likelier cause

logger = logging.getLogger("sondage")


class Campaign:
    """A search for an optimum, a map or a region.

    With a `path` it lives in that folder, created or resumed.

    With a `deadline` in seconds, training moves to the background and `ask` answers in time.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        goal: Goal,
        *,
        rules: Sequence[str | Callable[[Settings], bool]] | None = None,
        results: Mapping[str, Result] | None = None,
        candidates: Any = None,
        stop: Stop | None = None,
        initial_runs: int | None = None,
        model: Model | None = None,
        acquisition: Any = None,
        cost: Any = None,
        deadline: float | None = None,
        path: str | PathLike[str] | None = None,
        seed: int | None = None,
    ) -> None:
        options: dict[str, Any] = {
            "rules": rules,
            "results": results,
            "candidates": candidates,
            "stop": stop,
            "initial_runs": initial_runs,
            "model": model,
            "acquisition": acquisition,
            "cost": cost,
            "seed": seed,
        }
        options = {key: value for key, value in options.items() if value is not None}
        self.deadline = _seconds(deadline)
        spec = Spec(variables, goal, **options)
        _ = spec.checked.domain  # what could never work is refused before anything is written
        folder = None if path is None else Path(path).expanduser().absolute()
        if folder is None:
            self._begin(spec)
            return
        if not (folder / specfile.NAME).exists():
            if StoredLog(folder).path.exists():
                raise SondageError(
                    f"{folder} holds a campaign's runs, but its {specfile.NAME} is gone."
                )
            specfile.write(folder, spec)
        self._begin(SpecFile(folder, spec))
        specfile.require_agreement(spec, ["variables", "goal", *options], self.spec, folder)

    @classmethod
    def open(cls, path: str | PathLike[str], *, deadline: float | None = None) -> Self:
        """Resume the campaign in a folder, as its `campaign.toml` describes it."""
        campaign = cls.__new__(cls)
        campaign.deadline = _seconds(deadline)
        campaign._begin(SpecFile(Path(path).expanduser().absolute(), None))
        return campaign

    def _begin(self, source: Spec | SpecFile) -> None:
        self._source = source
        self.path = source.folder if isinstance(source, SpecFile) else None
        self._log = StoredLog(self.path) if self.path else Log()
        self._ledger = Ledger()
        self._known = "", Known()  # as of the last ask, under its key
        self._background = Background()
        self._snapshot: Snapshot | None = None
        self._log.refresh()
        _ = self.spec

    @property
    def spec(self) -> Spec:
        """The specification now: an edit to `campaign.toml` takes effect at once."""
        return self._source.read() if isinstance(self._source, SpecFile) else self._source

    def _draft(self, spec: Spec) -> tuple[Ledger, list[Event]]:
        """The ledger as it will be once a changed specification is logged, and that event."""
        self._ledger.fold(self._log.events)
        ledger, table = self._ledger.draft(), _table(spec)
        events = [{"kind": "specified", "specification": table}] * (table != ledger.specified)
        for event in events:
            ledger.apply(event)
        return ledger, events

    def _now(self) -> Snapshot:
        self._log.refresh()
        spec = self.spec
        return self._at(spec, self._draft(spec)[0])

    def _at(self, spec: Spec, ledger: Ledger) -> Snapshot:
        last = self._snapshot
        if last and last.spec is spec and last.ledger.position == ledger.position:
            return last
        key = _cache_key(spec, ledger.last_ask)
        if self._known[0] != key:
            saved = self._log.cached(key)
            belief = Belief.from_bytes(saved, spec.full_model, spec.frame) if saved else None
            self._known = key, Known(belief, self._known[1].survey)
        self._snapshot = Snapshot(spec, ledger, self._known[1])
        return self._snapshot

    @overload
    def ask(self, n: None = None, *, among: Any = None, deadline: float | None = None) -> Run: ...
    @overload
    def ask(self, n: int, *, among: Any = None, deadline: float | None = None) -> list[Run]: ...
    def ask(
        self, n: int | None = None, *, among: Any = None, deadline: float | None = None
    ) -> Run | list[Run]:
        """The next run, or a list of `n`: fewer only if no more are left to try.

        `among` is a table of the only settings that can be run just now. `deadline` overrides the
        campaign's own.
        """
        wanted = 1 if n is None else checks.whole(n, "The number of runs", 1)
        if wanted > MAX_BATCH:
            raise SondageError(f"Ask for at most {MAX_BATCH} runs at once, not {wanted}.")
        spec, deadline = self.spec.checked, _seconds(deadline) or self.deadline
        with self._log.writing() as change, one_thread():
            ledger, change.events = self._draft(spec)
            now = self._at(spec, ledger)
            now = self._background.in_time(now, deadline) if deadline else now
            events = asked_events(now, wanted, among)
            change.events += events
            key = _cache_key(now.spec, events[-1]["run"])
            if now.known.belief and self.path:
                change.cache = key, now.known.belief.to_bytes()
        self._known = key, now.known
        runs = [suggestion(event) for event in events]
        return runs[0] if n is None else runs

    def tell(self, data: Any) -> dict[int, str]:
        """Record one mapping, a list of them, a DataFrame or a CSV file: all of it, or nothing.

        Returns the status of each run that was told: "done", "failed", "impossible" or "open".
        """
        return self._tell(data, self.spec)

    def _tell(self, data: Any, spec: Spec) -> dict[int, str]:
        with self._log.writing() as change:
            ledger, change.events = self._draft(spec)
            events, runs = told_events(data, spec, ledger)
            change.events += events
        self._ledger.fold(self._log.events)
        statuses = {run: self._ledger.records[run].status(spec) for run in runs}
        for run in (run for run, status in statuses.items() if status == "impossible"):
            message = "Run %d is kept but left out of the model: %s can only be from %g to %g."
            logger.warning(message, run, spec.goal.result, *spec.result.possible)
        return statuses

    def run(
        self,
        measure: Callable[[Run], Any],
        runs: int | None = None,
        *,
        among: Callable[[], Any] | None = None,
        progress: Callable[[Run, Mapping[str, Any]], None] | None = None,
    ) -> Advice:
        """The closed loop: ask, measure and tell, for `runs` more or until `Stop` says so.

        `measure` returns a number or a mapping of results. If it raises, its run stays open.
        `among` gives the table for `ask`, and `progress` is called with each recorded result.
        """
        if runs is None and self.spec.stop == Stop():
            raise SondageError("The loop would never end. Give it a number of runs, or set a stop.")
        failures = 0
        for _ in count() if runs is None else range(checks.whole(runs, "runs", 0)):
            now = self._now()
            # A map's error is read from the log, where it costs no wait for a training.
            converged = now.spec.stop.gain_below or error_settled(now, now.ledger.errors)
            if budget_spent(now) or (converged and self.advice().stop):
                break
            try:
                run = self.ask(among=among() if among else None)
            except Exhausted as error:
                return Advice(True, str(error), 0.0)
            results = self._record(run, measure(run), now.spec)
            if progress:
                progress(run, results)
            done = self._ledger.records[run["run"]].status(now.spec) == "done"
            if (failures := 0 if done else failures + 1) == MAX_FAILURES:
                return Advice(True, f"The last {failures} runs gave no usable result. Check why.")
        return self.advice()

    def _record(self, run: Run, measured: Any, spec: Spec) -> Mapping[str, Any]:
        """Under the specification that the run was asked with, in case the file is being edited."""
        goal = spec.goal.result
        results = spec.by_name(measured) if isinstance(measured, Mapping) else {goal: measured}
        # A stray key is an error, but must not cost the reading beside it.
        known = {k: v for k, v in results.items() if k in names(spec) or goal not in results}
        with within(f"Run {run['run']} gave {measured!r}, and is still open"):
            self._tell({**known, "run": run["run"]}, spec)
        with within(f"Run {run['run']} gave {measured!r}, and was recorded without this"):
            check_names(results, spec)
        return results

    @one_thread()
    def best(self) -> Best:
        """The settings with the best expected true result, which is seldom the luckiest reading."""
        return deepcopy(self._now().best)

    @property
    @one_thread()
    def belief(self) -> Fit:
        """What is believed now, as `sd.fit` would give it. It takes settings as `predict` does."""
        return self._now().fit

    def predict(self, settings: Any) -> Prediction:
        """The true response at one mapping of settings, or at each row of a table."""
        return self.belief.predict(settings)

    @one_thread()
    def region(self, *, below: float | None = None, above: float | None = None) -> FoundRegion:
        """Where the result is within the goal's limits, or within these."""
        now, limits = self._now(), {"below": below, "above": above}
        own = isinstance(now.spec.goal, Region) and below is above is None
        return now.region(now.spec.goal if own else Region(now.spec.goal.result, **limits))  # type: ignore[arg-type]

    @property
    def spent(self) -> float:
        """The total cost of the finished runs, or 0 if the campaign has no cost."""
        return self._now().spending.total

    @one_thread()
    def check(self) -> Checks:
        """Whether the data and the model are in order. Print it, or read its fields."""
        now = self._now()
        return now.fit.check(now.missing)

    @one_thread()
    def advice(self) -> Advice:
        """Whether to stop, and why."""
        return advise(self._now())

    @property
    def pending(self) -> list[Run]:
        """The runs that were asked for and have no result yet."""
        return [
            suggestion(record.asked) for record in self._now().by_status["open"] if record.asked
        ]

    @one_thread()
    def table(self) -> csv.Columns:
        """The columns of `runs`, as plain lists."""
        now = self._now()
        return now.ledger.columns(now.spec, now.doubts)

    @property
    def runs(self) -> "pd.DataFrame":
        """One row for each run."""
        import pandas as pd

        return pd.DataFrame(self.table())

    def predictions(self, settings: Any = None) -> csv.Columns:
        """Settings and predictions side by side: by default the candidates, or a grid of 10,000."""
        spec, belief = self.spec, self.belief
        if settings is not None:
            points = spec.points(settings)
        else:
            points = spec.space.grid(GRID) if spec.candidates is None else spec.candidates
            points = points[spec.domain.allows(points)]
        table = spec.space.columns(points)
        found = vars(belief.predict(table))
        if isinstance(goal := spec.goal, Region):
            found["probability"] = belief.probability(table, below=goal.below, above=goal.above)
        return table | {f"{goal.result}_{name}": values.tolist() for name, values in found.items()}

    def export(self, path: str | PathLike[str], table: csv.Columns | None = None) -> None:
        """Write `runs`, or another table such as `predictions()`, to a CSV file."""
        file = Path(path).expanduser()
        listed = self._source.candidates if isinstance(self._source, SpecFile) else None
        if listed and file.resolve() == listed.resolve():
            raise SondageError(f"{path} is the campaign's list of candidates. Choose another name.")
        csv.write(file, table or self.table())


def _seconds(deadline: float | None) -> float | None:
    return None if deadline is None else checks.positive(deadline, "deadline")


_table = lru_cache(maxsize=1)(specfile.to_table)


def _cache_key(spec: Spec, last_ask: int) -> str:
    return f"{__version__} {last_ask} {_model_key(spec)}"


@lru_cache(maxsize=1)
def _model_key(spec: Spec) -> str:
    """A saved belief serves only the same model, down to its functions' code, and variables."""
    model = spec.full_model
    priors = [own.options for own in parts.inside(model) if isinstance(own, parts.Own)]
    code = [references.fingerprint(function) for function in parts.functions(model)]
    return f"{parts.to_table(model)} {priors} {code} {spec.frame}"
