"""The campaign: the only mutable object."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from sondage import __version__, checks
from sondage.campaign import specfile
from sondage.campaign.intake import told_events
from sondage.campaign.ledger import Ledger, suggestion
from sondage.campaign.log import Change, Log, StoredLog
from sondage.campaign.results import Best, Result, Run
from sondage.campaign.snapshot import Snapshot
from sondage.campaign.spec import Spec
from sondage.decide.acquisitions import Acquisition
from sondage.decide.goals import Goal
from sondage.decide.stopping import Advice, Stop
from sondage.errors import Exhausted, SondageError
from sondage.inference.belief import Belief, Prediction
from sondage.inference.model import Model
from sondage.inference.threads import one_thread
from sondage.space.space import Settings
from sondage.tables import csv

if TYPE_CHECKING:
    import pandas as pd

MAX_BATCH = 2000

logger = logging.getLogger("sondage")


class Campaign:
    """A search for the best settings. With a `path` it lives in that folder, created or resumed."""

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
        acquisition: Acquisition | str | None = None,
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
            "seed": seed,
        }
        options = {key: value for key, value in options.items() if value is not None}
        spec = Spec(variables, goal, **options)
        _ = spec.domain  # rules that nothing satisfies are refused before anything is written
        if path is None:
            self._begin(spec, None)
            return
        folder = Path(path).absolute()
        if not (folder / specfile.NAME).exists():
            specfile.write(folder, spec)
        self._begin(spec, folder)
        specfile.require_agreement(spec, ["variables", "goal", *options], self.spec, folder)

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """Resume the campaign in a folder, as its `campaign.toml` describes it."""
        folder, campaign = Path(path).absolute(), cls.__new__(cls)
        campaign._begin(specfile.parse(specfile.read_text(folder), folder, {}), folder)
        return campaign

    def _begin(self, spec: Spec, folder: Path | None) -> None:
        self.path = folder
        self._spec, self._text, self._functions = spec, "", specfile.functions_of(spec)
        self._log = StoredLog(folder) if folder else Log()
        self._ledger = Ledger()
        self._belief: tuple[str, Belief | None] = ("", None)  # as of the last ask, under its key
        self._snapshot: Snapshot | None = None
        self._log.refresh()

    @property
    def spec(self) -> Spec:
        """The specification now: an edit to `campaign.toml` takes effect at once."""
        if self.path and (text := specfile.read_text(self.path)) != self._text:
            self._spec, self._text = specfile.parse(text, self.path, self._functions), text
        return self._spec

    def _now(self) -> Snapshot:
        self._log.refresh()
        self._ledger.fold(self._log.events)
        return self._at(self._ledger)

    def _at(self, ledger: Ledger) -> Snapshot:
        spec, last = self.spec, self._snapshot
        if last and last.spec is spec and last.ledger.position == ledger.position:
            return last
        key = _cache_key(spec, ledger.last_ask)
        if self._belief[0] != key:
            saved = self._log.cached(key)
            self._belief = (
                key,
                Belief.from_bytes(saved, spec.model, spec.choices) if saved else None,
            )
        self._snapshot = Snapshot(spec, ledger, self._belief[1])
        return self._snapshot

    @contextmanager
    def _changing(self) -> Iterator[tuple[Ledger, Change]]:
        """One transaction, on the latest events, that also logs a changed specification."""
        try:
            with self._log.writing() as change:
                self._ledger.fold(self._log.events)
                ledger = self._ledger.draft()
                if (table := _table(self.spec)) != ledger.specified:
                    change.events.append({"kind": "specified", "specification": table})
                    ledger.apply(change.events[0])
                yield ledger, change
        except BaseException:
            self._snapshot = None
            raise

    @overload
    def ask(self, n: None = None, *, among: Any = None) -> Run: ...
    @overload
    def ask(self, n: int, *, among: Any = None) -> list[Run]: ...
    def ask(self, n: int | None = None, *, among: Any = None) -> Run | list[Run]:
        """The next run, or a list of `n`: fewer only if no more are left to try.

        `among` is a table of the only settings that can be run just now.
        """
        wanted = 1 if n is None else checks.whole(n, "The number of runs", 1)
        if wanted > MAX_BATCH:
            raise SondageError(f"Ask for at most {MAX_BATCH} runs at once, not {wanted}.")
        with self._changing() as (ledger, change), one_thread():
            now = self._at(ledger)
            events = now.asked_events(wanted, among)
            change.events += events
            key, belief = _cache_key(now.spec, events[-1]["run"]), now.planner.belief
            if belief and self.path:
                change.cache = key, belief.to_bytes()
        self._belief = key, belief
        runs = [suggestion(event) for event in events]
        return runs[0] if n is None else runs

    def tell(self, data: Any) -> dict[int, str]:
        """Record one mapping, a list of them, a DataFrame or a CSV file: all of it, or nothing.

        Returns the status of each run that was told: "done", "failed" or "impossible".
        """
        with self._changing() as (ledger, change):
            spec = self._spec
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
        for _ in count() if runs is None else range(checks.whole(runs, "runs", 0)):
            now = self._now()
            if now.budget_spent or (now.spec.stop.gain_below and self.advice().stop):
                break
            try:
                run = self.ask(among=among() if among else None)
            except Exhausted as error:
                return Advice(True, str(error), 0.0)
            results = self._record(run, measure(run))
            if progress:
                progress(run, results)
        return self.advice()

    def _record(self, run: Run, measured: Any) -> Mapping[str, Any]:
        results = measured if isinstance(measured, Mapping) else {self._spec.goal.result: measured}
        try:
            self.tell({**results, "run": run["run"]})
        except SondageError as error:
            message = f"Run {run['run']} gave {measured!r}, and is still open. {error}"
            raise SondageError(message) from None
        return results

    @one_thread()
    def best(self) -> Best:
        """The settings with the best expected true result, which is seldom the luckiest reading."""
        return deepcopy(self._now().best)

    @one_thread()
    def predict(self, settings: Any) -> Prediction:
        """The true response at one mapping of settings, or at each row of a table."""
        now = self._now()
        single = isinstance(settings, Mapping) and all(map(np.isscalar, settings.values()))
        return now.predict(now.spec.points([settings] if single else settings))

    @one_thread()
    def advice(self) -> Advice:
        """Whether to stop, and why."""
        return self._now().advice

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

    def export(self, path: str | PathLike[str]) -> None:
        """Write `runs` to a CSV file."""
        if self.path and Path(path).resolve() == (self.path / specfile.CANDIDATES).resolve():
            raise SondageError(f"{path} is the campaign's list of candidates. Choose another name.")
        csv.write(Path(path), self.table())


_table = lru_cache(maxsize=1)(specfile.to_table)


def _cache_key(spec: Spec, last_ask: int) -> str:
    """A saved belief serves only the same version, model and kinds of variable."""
    return f"{__version__} {last_ask} {spec.model} {spec.choices.tolist()}"
