"""Requests that may arrive twice. Each one's id is logged with its events, in one transaction."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

from sondage.errors import SondageError
from sondage.store.events import Fixed, RunEvent
from sondage.store.records import Record
from sondage.store.run_table import RunTable

MAX_ID = 200  # characters


class IdReused(SondageError):  # noqa: N818
    """A request came under the id of an earlier one that said something else."""


@dataclass(frozen=True)
class Request:
    """With no `id` it is taken to be new, and leaves no trace."""

    id: str | None
    content: tuple[Any, ...]  # the action and its arguments

    def __post_init__(self) -> None:
        is_text = isinstance(self.id, str) and self.id.isprintable() and 0 < len(self.id) <= MAX_ID
        if not (self.id is None or is_text):
            raise SondageError(f"A request_id must be text of 1 to {MAX_ID} printable characters.")

    @property
    def _digest(self) -> str:
        text = json.dumps(self.content, sort_keys=True, default=_plain)
        return sha256(text.encode()).hexdigest()[:16]

    def earlier_runs(self, run_table: RunTable) -> list[int]:
        """The runs that it concerned when it first arrived; none if it is new."""
        if self.id is None or self.id not in run_table.requests:
            return []
        digest, runs = run_table.requests[self.id]
        if digest != self._digest:
            raise IdReused(
                f'The request_id "{self.id}" was used for a different request, about run '
                f"{runs[0]}. Nothing was changed. Give each new request an id of its own."
            )
        return runs

    def signed(
        self, events: Sequence[RunEvent], concerned: Iterable[Record] = ()
    ) -> Sequence[RunEvent]:
        """The events to log for it.

        A run that it leaves as it was gets an event too: a resend must not undo a later change.
        """
        if self.id is None:
            return events
        changed = {event.run for event in events}
        idle = [_as_it_stands(record) for record in concerned if record.run not in changed]
        digest = self._digest
        return [replace(event, request=self.id, digest=digest) for event in (*events, *idle)]


def _as_it_stands(record: Record) -> Fixed:
    return Fixed(run=record.run, settings=record.settings, results=record.results, note=record.note)


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return value.to_dict("list")
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
