"""Asking, and the beliefs that each ask hands on to the next. Looking never advances them."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sondage.analysis.deadline import Background
from sondage.analysis.snapshot import Snapshot
from sondage.analysis.spans import spans
from sondage.analysis.suggestions import asked_events
from sondage.errors import SondageError
from sondage.inference import saving
from sondage.inference.threads import one_thread
from sondage.results import Run
from sondage.sheets import exports
from sondage.spec.specification import Spec
from sondage.store.idempotency import Request
from sondage.store.run_table import RunTable
from sondage.store.store import Store
from sondage.surrogate.models import Known
from sondage.tables import writer
from sondage.tables.cells import Columns


class Listing(NamedTuple):
    spec: Spec
    run_table: RunTable
    now: Snapshot | None = None  # None if the specification is the last that was logged

    def columns(self, doubts: bool = True) -> Columns:
        return self.run_table.columns(self.spec, self.now.doubts if doubts and self.now else {})


class Asker:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.known = Known()  # as of the last ask
        self._keys: dict[str, str] = {}  # what those beliefs are saved under
        self._background = Background()
        self._snapshot: tuple[object, Snapshot] | None = None

    def now(self) -> Snapshot:
        with self.store.lock:
            spec = self.store.spec
            return self._at(spec, self.store.runs_under(spec))

    def listing(self) -> Listing:
        """Whatever is wrong with the specification: then the runs are as they were last logged."""
        try:
            now = self.now()
        except SondageError as error:
            if not (logged := self.store.last_logged()):
                raise
            message = "%s The runs are given as they were last recorded."
            logging.getLogger("sondage").warning(message, error)
            return Listing(*logged)
        return Listing(now.spec, now.run_table, now)

    def _at(self, spec: Spec, table: RunTable) -> Snapshot:
        moment = spec, len(self.store.log.events), table.position
        if self._snapshot and self._snapshot[0] == moment:
            return self._snapshot[1]
        spec = spec.spanning(spans(spec, table))
        if self._keys != (keys := _cache_keys(spec, table.last_ask)):
            saved = {name: self.store.log.cached(key) for name, key in keys.items()}
            beliefs = {k: spec.modelled[k].restored(data) for k, data in saved.items() if data}
            self._keys, self.known = keys, Known(beliefs, self.known.survey)
        self._snapshot = moment, Snapshot(spec, table, self.known)
        return self._snapshot[1]

    @one_thread()
    def ask(
        self,
        count: int,
        among: Any,
        context: Mapping[str, Any] | None,
        deadline: float | None,
        to: Path | None = None,
        request_id: str | None = None,
        **tags: Any,
    ) -> list[Run]:
        """`tags` are further fields of the events."""
        spec = self.store.spec.checked
        request = Request(request_id, ("ask", count, among, context, to))
        with self.store.writing(spec) as (table, change):
            if earlier := [table.records[run].asked for run in request.earlier_runs(table)]:
                return [asked.suggestion for asked in earlier if asked]
            now = self._at(spec, table).in_context(context or ({} if spec.contexts else None))
            _ = now.domain  # a wrong context is refused before any training begins
            if to:
                headings = list(exports.form([], spec, table))
                exports.require_replaceable(to, headings, self.store, spec, table)
                tags["sheet"] = exports.source_of(to)
            now = self._background.in_time(now, deadline) if deadline else now
            events = [replace(event, **tags) for event in asked_events(now, count, among)]
            change.events += request.signed(events)
            runs = [event.suggestion for event in events]
            keys = _cache_keys(now.spec, events[-1].run)
            if self.store.folder:
                change.cache = {
                    keys[k]: saving.to_bytes(belief) for k, belief in now.known.beliefs.items()
                }
            if to:
                writer.write_table(to, exports.form(runs, spec, table))
        self._keys, self.known = keys, now.known
        return runs


def _cache_keys(spec: Spec, last_ask: int) -> dict[str, str]:
    return {name: f"{last_ask} {blueprint.key}" for name, blueprint in spec.modelled.items()}
