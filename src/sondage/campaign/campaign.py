"""The campaign: the only mutable object."""

import math
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from sondage import checks, durable
from sondage.analysis import answers
from sondage.analysis.fit import Fit
from sondage.analysis.snapshot import Snapshot
from sondage.campaign.asker import Asker
from sondage.campaign.loop import Loop
from sondage.decide.conclusions import Best, FoundRegion
from sondage.decide.stopping import Advice, Stop
from sondage.decide.strategies.level_set import Region
from sondage.decide.strategies.strategy import Goal
from sondage.errors import SondageError
from sondage.inference.executors import executor_of, spreading
from sondage.inference.model import Model
from sondage.inference.threads import one_thread
from sondage.lazy import cached_property
from sondage.report import wording
from sondage.report.findings import Findings
from sondage.report.hindsight import Hindsight
from sondage.results import Result, Run
from sondage.sheets import exports
from sondage.sheets.importer import Imported, Mode, import_sheet, tell_sheet
from sondage.space.space import Settings
from sondage.spec import specfile
from sondage.spec.specfile import SpecFile
from sondage.spec.specification import OPTIONS, Spec
from sondage.spec.trust import grant_if_possible
from sondage.store import copies, presence
from sondage.store.history import history
from sondage.store.log import StoredEventLog
from sondage.store.store import Store
from sondage.surrogate.checkup import Checks
from sondage.surrogate.drift import Drift
from sondage.surrogate.mixture import Prediction
from sondage.surrogate.models import Known
from sondage.tables.cells import Columns

if TYPE_CHECKING:
    import pandas as pd

    from sondage.report.plots import Plots
    from sondage.report.views.document import Document

MAX_BATCH, MAX_WORKERS = 500, 256

Situated = Mapping[str, Any] | None  # the values of the context variables
File = str | PathLike[str]


class _Option:
    """An argument of the constructor, as it is now. Assigning to it changes the campaign."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, campaign: "Campaign | None", _: type) -> Any:
        return self if campaign is None else campaign.spec.arguments[self._name]

    def __set__(self, campaign: "Campaign", value: Any) -> None:
        campaign.change(**{self._name: value})


class Campaign:
    """A search for an optimum, a map or a region.

    With a `path` it lives in that folder, created or resumed. With a `deadline` in seconds,
    training moves to the background and `ask` answers in time.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        goal: Goal | Sequence[Goal],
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
        self.deadline = deadline
        spec = Spec(variables, goal, **options)  # type: ignore[arg-type]
        _ = spec.checked.domain  # what could never work is refused before anything is written
        folder = None if path is None else _folder(path)
        if folder is None:
            self._attach(spec)
            return
        if not (folder / specfile.NAME).exists():
            if StoredEventLog(folder).path.exists():
                raise SondageError(
                    f"{folder} holds a campaign's runs, but its {specfile.NAME} is gone."
                )
            specfile.write(folder, spec)
            grant_if_possible(folder)
        self._attach(SpecFile(folder, {key: getattr(spec, key) for key in options}))
        specfile.require_agreement(spec, ["variables", "goal", *options], self.spec, folder)

    def _attach(self, source: Spec | SpecFile) -> None:
        self._store = Store(source)
        self._asker = Asker(self._store)

    @classmethod
    def open(cls, path: File, *, deadline: float | None = None, trust: bool = False) -> Self:
        """Resume the campaign in a folder, as its `campaign.toml` describes it.

        Code that the file names runs only if the folder was made here, or is given `trust`.
        """
        source = SpecFile(_folder(path))
        if trust:
            source.trust()
        campaign = cls.__new__(cls)
        campaign.deadline = deadline
        campaign._attach(source)
        return campaign

    @classmethod
    def salvage(cls, path: File, to: File) -> Self:
        """A new campaign in the folder `to`, of all that can still be read from a damaged log."""
        copies.salvage(_folder(path), _folder(to))
        return cls.open(to)

    def __repr__(self) -> str:
        place = f"in {self.path}" if self.path else "in memory"
        return f"<Campaign {place}: {self.goal}. {wording.counts_text(self._asker.now())}>"

    @property
    def path(self) -> Path | None:
        return self._store.folder

    @property
    def spec(self) -> Spec:
        """The specification now: an edit to `campaign.toml` takes effect at once."""
        return self._store.spec

    goal = _Option()
    variables, results, rules, candidates = _Option(), _Option(), _Option(), _Option()
    stop, initial_runs, seed = _Option(), _Option(), _Option()
    model, acquisition, cost = _Option(), _Option(), _Option()

    def change(self, **options: Any) -> None:
        """Give any of the constructor's arguments anew, as assigning to one of them does.

        All the runs are kept, and so are the comments in `campaign.toml`.
        """
        for name in options:
            checks.among(name, OPTIONS, "The option")
        if self.path and "candidates" in options:
            raise SondageError(f"To change the candidates, edit their file in {self.path}.")
        with self._store.lock:
            changed = self.spec.changed(**options)
            if options.keys() - {"goal", "stop"}:
                _ = changed.checked.domain
            Snapshot(changed, self._store.runs_under(changed), Known()).require_fit()
            self._store.respecify(changed, options)

    @property
    def deadline(self) -> float | None:
        return self._deadline

    @deadline.setter
    def deadline(self, seconds: float | None) -> None:
        self._deadline = _seconds(seconds)

    @overload
    def ask(
        self,
        n: None = None,
        *,
        among: Any = None,
        context: Situated = None,
        deadline: float | None = None,
        to: File | None = None,
        executor: Any = None,
        request_id: str | None = None,
    ) -> Run: ...
    @overload
    def ask(
        self,
        n: int,
        *,
        among: Any = None,
        context: Situated = None,
        deadline: float | None = None,
        to: File | None = None,
        executor: Any = None,
        request_id: str | None = None,
    ) -> list[Run]: ...
    def ask(
        self,
        n: int | None = None,
        *,
        among: Any = None,
        context: Situated = None,
        deadline: float | None = None,
        to: File | None = None,
        executor: Any = None,
        request_id: str | None = None,
    ) -> Run | list[Run]:
        """The next run, or a list of `n`: fewer only if no more are left to try.

        `among` is a table of the only settings that can be run just now. `deadline` overrides the
        campaign's own. `to` is a spreadsheet to write the runs into, for their results to be typed.
        A call that repeats a `request_id`, here or in `tell` or the mending, acts only once.
        """
        wanted = 1 if n is None else checks.whole(n, "The number of runs", 1)
        if wanted > MAX_BATCH:
            raise SondageError(f"Ask for at most {MAX_BATCH} runs at once, not {wanted}.")
        sheet, deadline = Path(to).expanduser() if to else None, _seconds(deadline) or self.deadline
        with spreading(executor):
            runs = self._asker.ask(wanted, among, context, deadline, sheet, request_id=request_id)
        return runs[0] if n is None else runs

    def tell(self, data: Any, *, request_id: str | None = None) -> dict[int, str]:
        """Record one mapping, a list of them, a DataFrame or a spreadsheet: all of it, or nothing.

        Returns the status of each run that was told, such as "done", "failed" or "impossible".
        """
        if isinstance(data, str | PathLike):
            return tell_sheet(self._store, Path(data).expanduser())
        return self._store.tell(data, self.spec, request_id)

    def import_table(
        self,
        path: File,
        sheet: str | None = None,
        overwrite: bool = False,
        *,
        as_new: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """As `tell` of a spreadsheet, but a mended cell fixes its run. Returns what was done.

        Rows that could be either new measurements or corrections are refused, until `as_new` or
        `overwrite` says which they are.
        """
        if as_new and overwrite:
            raise SondageError("Rows are either new or corrections. Give as_new or overwrite.")
        mode: Mode = "as_new" if as_new else "overwrite" if overwrite else "import"
        return import_sheet(self._store, Path(path).expanduser(), mode, sheet, encoding)[0]

    def relabel(self, *names: str) -> None:
        """Say that the stored numbers were always in the units that are declared now."""
        self._store.relabel(names)

    def fix(
        self,
        run: int,
        changes: Mapping[str, Any],
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> str:
        """Correct a run's settings, results or note. Like the next four, it gives the status."""
        return self._store.fix(run, changes, reason, request_id)

    def exclude(self, run: int, reason: str = "", *, request_id: str | None = None) -> str:
        """Keep a run, but leave it out of the model."""
        return self._store.mark("excluded", run, reason, request_id=request_id)

    def cancel(self, run: int, reason: str = "", *, request_id: str | None = None) -> str:
        """Give up an open run. It does not count toward the budget."""
        return self._store.mark("cancelled", run, reason, request_id=request_id)

    def fail(
        self,
        run: int,
        cause: str = "instrument",
        reason: str = "",
        *,
        request_id: str | None = None,
    ) -> str:
        """A failure for its "conditions" teaches where runs fail; the instrument's does not."""
        return self._store.mark("failed", run, reason, cause=cause, request_id=request_id)

    def restore(self, run: int, reason: str = "", *, request_id: str | None = None) -> str:
        """Undo `exclude`, `cancel` or `fail`."""
        return self._store.mark("restored", run, reason, request_id=request_id)

    def run(
        self,
        measure: Callable[[Run], Any],
        runs: int | None = None,
        *,
        workers: int = 1,
        executor: Any = None,
        context: Situated | Callable[[], Situated] = None,
        among: Callable[[], Any] | None = None,
        progress: Callable[[Run, Mapping[str, Any]], None] | None = None,
        pause_on_outlier: bool = False,
    ) -> Advice:
        """The closed loop: ask, measure and tell, for `runs` more or until `Stop` says so.

        `measure` returns a number or a mapping of results, or raises `RunFailed`. Any other error
        ends the loop, and leaves its run interrupted. `workers` runs are made at once: in threads,
        or in rounds by an `executor`. `among` gives the table for each `ask`, and `progress` is
        called with each recorded result.
        """
        if runs is None and self.spec.stop == Stop():
            raise SondageError("The loop would never end. Give it a number of runs, or set a stop.")
        left = math.inf if runs is None else checks.whole(runs, "runs", 0)
        if checks.whole(workers, "workers", 1) > MAX_WORKERS:
            raise SondageError(f"workers must be at most {MAX_WORKERS}, not {workers}.")
        pool = executor_of(executor)
        with presence.present(self.path) as loop, spreading(pool):
            tags: dict[str, Any] = {"loop": loop, "in_order": True if pool else None}

            def situation() -> Situated:
                return context() if callable(context) else context

            def ask(known: Situated) -> Run:
                offered = among() if among else None
                return self._asker.ask(1, offered, known, self.deadline, **tags)[0]

            return Loop(
                self._asker,
                measure,
                situation,
                ask,
                left,
                int(workers),
                progress,
                pause_on_outlier,
                pool,
            ).run()

    @one_thread()
    def best(self, context: Situated = None) -> Best:
        """The settings with the best expected true result, which is seldom the luckiest reading."""
        state = self._asker.now().in_context(context).state
        return state.strategy.best(state)

    @one_thread()
    def front(self, context: Situated = None) -> "pd.DataFrame":
        """The runs that no other is expected to beat in every goal, with their true results."""
        state = self._asker.now().in_context(context).state
        return _frame(state.strategy.front(state).columns)

    @one_thread()
    def belief_of(self, result: str | None = None) -> Fit:
        """What is believed of a goal or a limited result, as `sd.fit` would give it."""
        now = self._asker.now()
        return Fit(now.models.of(now.spec.modelled_result(result)), now.spec.codes)

    @property
    def belief(self) -> Fit:
        """That of the first goal. It takes settings as `predict` does."""
        return self.belief_of()

    def predict(
        self, settings: Any, result: str | None = None, *, executor: Any = None
    ) -> Prediction:
        """The true response at one mapping of settings, or at each row of a table."""
        with spreading(executor):
            return self.belief_of(result).predict(settings)

    @one_thread()
    def predictions(self, settings: Any = None) -> Columns:
        """Settings and predictions side by side: by default the candidates, or a grid of 10,000."""
        return answers.predictions(self._asker.now(), settings)

    @one_thread()
    def region(self, *, below: float | None = None, above: float | None = None) -> FoundRegion:
        """Where the result is within the goal's limits, or within these."""
        state = self._asker.now().state
        if below is above is None:
            return state.strategy.region(state)
        return Region(state.problem.result, below=below, above=above).found(state)  # type: ignore[arg-type]

    @one_thread()
    def drift(self, result: str | None = None, context: Situated = None) -> Drift | None:
        """How a result has changed at the best settings since the first run; None if it has not."""
        now = self._asker.now().in_context(context)
        return now.state.drift(now.spec.modelled_result(result))

    @one_thread()
    def check(self, result: str | None = None) -> Checks:
        """Whether the data and the model are in order. Print it, or read its fields."""
        now = self._asker.now()
        return answers.check(now, now.spec.modelled_result(result))

    @one_thread()
    def advice(self, context: Situated = None) -> Advice:
        """Whether to stop, and why."""
        return self._asker.now().in_context(context).advice()

    @one_thread()
    def stop_is_met(self, context: Situated = None) -> Advice | None:
        """The advice, if `stop` would end a loop now. It is quick when there is no doubt."""
        return self._asker.now().in_context(context).stop_is_met()

    @one_thread()
    def status(self, advice: Advice | None = None, context: Situated = None) -> wording.Summary:
        """What `sondage status` says: print it, or read its `data`. A loop has its own `advice`."""
        found = Findings(self._asker.now().in_context(context))
        return wording.status(found, advice or found.advice)

    @cached_property
    def _hindsight(self) -> Hindsight:
        return Hindsight()

    @property
    def plot(self) -> "Plots":
        """Figures for a notebook, such as `campaign.plot.progress()`."""
        from sondage.report.plots import Plots

        return Plots(self._asker.now, self._hindsight)

    @one_thread()
    def document(self) -> "Document":
        """What the report and the live page show, as plain values."""
        from sondage.report import report

        return report.document(self._asker.now(), self._hindsight, self.path)

    def report(self, path: File) -> Path:
        """Write one HTML file that opens offline. It replaces only an earlier report."""
        from sondage.report import report
        from sondage.report.views import pages

        report.require_replaceable(file := Path(path).expanduser(), pages.SIGNATURE)
        durable.replace(file, pages.report(self.document()))
        return file

    @property
    def revision(self) -> object:
        """A value that stays equal for as long as nothing changes. It is quick to get."""
        return self._store.revision

    def unfinished(self) -> list[str]:
        """The open and interrupted runs, in words."""
        return wording.waiting(self._asker.now())

    @property
    def spent(self) -> float:
        """The total cost of the finished runs, or 0 if the campaign has no cost."""
        return self._asker.now().spending.total

    @property
    def pending(self) -> list[Run]:
        """The runs that were asked for and have no result yet, interrupted ones included."""
        return [record.asked.suggestion for record in self._asker.now().waiting if record.asked]

    def history(self) -> list[dict[str, Any]]:
        """The log's events, oldest first, each with its "time" and a "text"."""
        return list(history(self._store.events))

    @one_thread()
    def table(self, doubts: bool = True) -> Columns:
        """The columns of `runs`, as plain lists. Only `doubts` need the model to be fitted."""
        return self._asker.listing().columns(doubts)

    @property
    def runs(self) -> "pd.DataFrame":
        """One row for each run."""
        return _frame(self.table())

    def overview(self) -> wording.Summary:
        """What `sondage runs` says: each run's status, settings and modelled results."""
        listing = self._asker.listing()
        return wording.overview(listing.columns(doubts=False), listing.spec)

    @one_thread()
    def export(self, path: File, table: Columns | None = None) -> None:
        """Write `runs`, or another table such as `predictions()`, to a .csv, .tsv or .xlsx file."""
        listing = self._asker.listing()
        columns = table or listing.columns()
        exports.export(
            Path(path).expanduser(), columns, self._store, listing.spec, listing.run_table
        )

    def backup(self, path: File) -> Path:
        """Copy the campaign into a folder that opens. It is safe at any moment, even in a loop."""
        self._store.backup(folder := _folder(path))
        return folder

    @property
    def withheld_code(self) -> list[str]:
        """What `campaign.toml` names, and is not run because the folder is not trusted."""
        return self._store.file.withheld if self.spec and self._store.file else []


def _folder(path: File) -> Path:
    return Path(path).expanduser().absolute()


def _frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def _seconds(deadline: float | None) -> float | None:
    return None if deadline is None else checks.positive(deadline, "deadline")
