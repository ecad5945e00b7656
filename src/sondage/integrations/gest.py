"""A generator of the gest-api standard, which Xopt and libEnsemble drive."""

import math
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Self

import gest_api
from gest_api.vocs import VOCS
from pydantic import PlainSerializer, TypeAdapter

import sondage as sd
from sondage.integrations import dumps, records, shots
from sondage.integrations.ensemble import Ensemble
from sondage.integrations.records import ID, Row, Situated
from sondage.integrations.vocs import Problem, validate

if TYPE_CHECKING:
    import pandas as pd


class Generator(gest_api.Generator):  # type: ignore[misc]
    """A campaign over `vocs`, with any of `sd.Campaign`'s options. It follows edits to `vocs`.

    `context` gives the contextual variables' values: a mapping, or a function that returns one.
    """

    returns_id = True
    name = "sondage"  # in Xopt's YAML

    def __init__(self, vocs: VOCS, *, context: Situated = None, **options: Any) -> None:
        super().__init__(vocs)
        if options.get("stop"):
            raise sd.SondageError("A generator cannot stop its host. Give the host the budget.")
        self.vocs, self.context, self._options = vocs, context, options
        self._problem = problem = Problem.of(vocs, options.get("results") or {})
        arguments: Row = options | {"results": problem.results}
        self.campaign = sd.Campaign(problem.variables, problem.goals, **arguments)
        self._resumed = records.runs_of(self.campaign)
        self._suggested: set[int] = set()
        self._ensemble: Ensemble | None = None

    def _validate_vocs(self, vocs: VOCS) -> None:
        validate(vocs)

    def suggest(self, num_points: int | None = None) -> list[Row]:
        """Exactly so many points, one by default, or else `sd.Exhausted`."""
        self._follow_vocs()
        points = records.suggest(self.campaign, num_points, self.context)
        if len(points) < (num_points or 0):
            for point in points:
                self.campaign.cancel(point[ID], "Its batch could not be filled.")
            raise sd.Exhausted(f"Only {len(points)} points are left to try, not {num_points}.")
        self._suggested.update(point[ID] for point in points)
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        for point in points:
            point |= {k: levels[point[k]] for k, levels in self._problem.levels.items()} | constants
        return points

    generate = suggest  # as `AsynchronousXopt` calls it

    def ingest(self, results: Sequence[Mapping[str, Any]]) -> None:
        """Record evaluations. One with no `_id` is outside data, unless the folder held it."""
        with suppress(sd.SondageError):  # `suggest` will say so, and a result must not wait
            self._follow_vocs()
        rows = self._rows(results)
        if self._ensemble is None:
            readings = shots.readings(self.campaign, rows, results)
            records.tell(self.campaign, readings, resumed=self._resumed)
        elif self._suggested:
            self._ensemble.tell(rows)
        else:
            self._ensemble.tell_history(rows, results)

    def finalize(self) -> None:
        """Cancel the points that were never evaluated. A late result is still taken."""
        for run in self.campaign.pending:
            if run["run"] in self._suggested:
                self.campaign.cancel(run["run"], "The generator was finalized.")
        self._suggested.clear()
        ensemble, self._ensemble = self._ensemble, None
        if ensemble:
            ensemble.end()

    @property
    def variables_mapping(self) -> dict[str, list[str]]:
        """None. libEnsemble asks for it before it sends anything, and gives no other sign."""
        if self._ensemble is None:
            self._ensemble = Ensemble(self.campaign)
        return {}

    def add_data(self, data: "pd.DataFrame | None") -> None:
        """The table that Xopt starts with, whose ids may be those of an earlier generator."""
        results: list[Any] = [] if data is None else data.to_dict("records")
        rows = shots.readings(self.campaign, self._rows(results), results)
        near = [row for row in rows if self._is_near(row)]
        if far := len(rows) - len(near):
            warnings.warn(
                f"{far} records lie far outside the VOCS, and were not added.", stacklevel=1
            )
        records.tell(self.campaign, near, trust_ids=False)

    @property
    def data(self) -> "pd.DataFrame":
        return self.campaign.runs

    @data.setter
    def data(self, _: Any) -> None:
        """Xopt's `remove_data` and `reset_data` would otherwise seem to have worked."""
        raise sd.SondageError(
            "The generator keeps all its runs. To leave one out, use its campaign.exclude(run)."
        )

    @classmethod
    def register(cls) -> None:
        """Let Xopt make this generator from YAML."""
        from xopt.generators import generators  # type: ignore[import-not-found]

        generators[cls.name] = cls

    def model_dump(self) -> Row:
        """Its arguments as plain values. The runs are in Xopt's data, and in any folder."""
        if "xopt" in sys.modules:  # so that a program can load what it has dumped
            self.register()
        options = self._options | {"context": self.context, "path": self.campaign.path}
        given = {name: value for name, value in options.items() if value is not None}
        return {"vocs": self.vocs.model_dump()} | dumps.dumped(given)

    # Xopt is a pydantic model, and this is how pydantic asks an object for its dump.
    __pydantic_serializer__ = TypeAdapter(Annotated[Any, PlainSerializer(model_dump)]).serializer

    @classmethod
    def model_validate(cls, table: Mapping[str, Any]) -> Self:
        """The inverse of `model_dump`."""
        options = dumps.loaded(table)
        return cls(VOCS.model_validate(options.pop("vocs", None)), **options)

    def _follow_vocs(self) -> None:
        try:
            problem = Problem.of(self.vocs, self._options.get("results") or {})
            if problem != self._problem:
                problem.impose_on(self.campaign)
        except sd.SondageError as error:
            raise sd.SondageError(
                f"The campaign cannot follow the edit to its VOCS. {error} All runs are kept. "
                "Undo the edit, or make a new Generator and give it the data that fit."
            ) from None
        self._problem = problem

    def _is_near(self, row: Row) -> bool:
        """A range may have been narrowed since, and a campaign takes what is far off for a typo."""
        spec = self.campaign.spec
        try:
            for name in row.keys() & spec.variables:
                if records.is_number(row[name]):
                    spec.value(name, row[name])
        except sd.SondageError:
            return False
        return True

    def _rows(self, results: Sequence[Mapping[str, Any]]) -> list[Row]:
        spec, rows = self.campaign.spec, records.picked(self.campaign, results)
        needed, levels = [*spec.admitted, *spec.limited], self._problem.levels
        observables = spec.results.keys() - needed
        for row, result in zip(rows, results, strict=True):
            for name in row.keys() & levels:
                labels = (k for k, level in levels[name].items() if level == row[name])
                row[name] = next(labels, row[name])
            censored = records.censored(row, spec)
            for name in row.keys() & observables:  # an image, say, is the host's to keep
                if not (records.is_number(row[name]) or name in censored):
                    del row[name]
            if result.get("xopt_error") is True:  # the evaluation raised, and gave no outputs
                row |= {name: math.nan for name in needed if name not in row}
            row |= {name: math.nan for name in needed if name in row and row[name] is None}
            if str(result.get(ID)) not in ("None", "nan", "<NA>"):  # a DataFrame's empty cells
                row["run"] = result[ID]
        return rows
