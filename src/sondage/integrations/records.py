"""Runs as hosts pass them: plain records, with keys of their own, and sometimes more than once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import sondage as sd
from sondage.integrations import infinities
from sondage.results import is_censored
from sondage.sheets.rows import alike
from sondage.spec.specification import Spec
from sondage.store.intake import names
from sondage.store.records import UNREAD

ID = "_id"

Row = dict[str, Any]
Situated = Mapping[str, Any] | Callable[[], Mapping[str, Any]] | None  # as `Campaign.run` takes it


def labelled(options: Sequence[Any]) -> dict[str, Any]:
    """Options of any type, under words that a `Choice` can hold."""
    words = [str(option).strip() for option in options]
    if not all(words) or len(set(words)) < len(words):
        words = [f"{i}: {word}".strip() for i, word in enumerate(words)]
    return dict(zip(words, options, strict=True))


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def censored(row: Row, spec: Spec) -> dict[str, str]:
    """Its censored readings, as the campaign's table spells them. Any that it refuses are left."""
    found = {}
    for name, result in spec.results.items():
        if is_censored(row.get(name)):
            with suppress(sd.SondageError):
                found[name] = str(result.reading(row[name], name))
    return found


def context_now(context: Situated) -> Mapping[str, Any] | None:
    return context() if callable(context) else context


def suggest(campaign: sd.Campaign, count: int | None, context: Situated) -> list[Row]:
    """Up to `count` new runs: each its `_id`, and the variables that are chosen."""
    known = context_now(context)
    if count == 0:
        return []
    runs = campaign.ask(1 if count is None else count, context=known)
    spec = campaign.spec
    chosen = [name for name in spec.variables if name not in spec.contexts]
    return [{name: run[name] for name in chosen} | {ID: run["run"]} for run in runs]


def picked(campaign: sd.Campaign, records: Iterable[Mapping[str, Any]]) -> list[Row]:
    """What the campaign can be told of each record, whether under its name or its `column`."""
    spec = campaign.spec
    known = {name: name for name in names(spec) if name != "run"}
    known |= {given.column: name for name, given in spec.described.items() if given.column}
    return [{known[k]: v for k, v in record.items() if k in known} for record in records]


def runs_of(campaign: sd.Campaign) -> set[int]:
    return set(campaign.table(doubts=False)["run"])


def runs_by_id(campaign: sd.Campaign) -> dict[int, Row]:
    table = campaign.table(doubts=False)
    return {run: {name: table[name][i] for name in table} for i, run in enumerate(table["run"])}


def tell(
    campaign: sd.Campaign,
    rows: Sequence[Row],
    *,
    trust_ids: bool = True,
    resumed: set[int] | None = None,
) -> dict[int, Row]:
    """Record the rows that are news, and give them by run. A bad one does not cost the others.

    If `resumed` is given, only those runs can be sent again, and each is struck out once it is.
    """
    spec = campaign.spec
    rows = [row | censored(row, spec) for row in rows]  # so that "n.d." is known again
    if trust_ids and all("run" in row for row in rows):
        return _tell(campaign, rows)
    news, overtaken = _sifted(campaign, rows, trust_ids, resumed)
    told = _tell(campaign, news)
    # These are not given the results, as their own may yet come, which a cancelled run still takes.
    for run in overtaken:
        with suppress(sd.SondageError):  # it has come since
            campaign.cancel(run, "A result at its settings came without its id.")
    return told


def _tell(campaign: sd.Campaign, rows: Sequence[Row]) -> dict[int, Row]:
    spec, finite = campaign.spec, infinities.made_finite(campaign, rows)
    needed = {*spec.admitted, *spec.limited}
    is_plain = (needed <= row.keys() and not infinities.broken(campaign, row) for row in rows)
    if len(rows) > 1 and all(is_plain):
        with suppress(sd.SondageError):  # then it recorded nothing, and the rows go one by one
            return dict(zip(campaign.tell(finite), rows, strict=False))
    told: dict[int, Row] = {}
    errors = []
    for row, readable in zip(rows, finite, strict=True):
        try:
            if missing := sorted(needed - row.keys()):
                raise sd.SondageError(f"It has no {', '.join(missing)}. If that failed, give nan.")
            ((run, status),) = campaign.tell(readable).items()
            told[run] = row
            if (broken := infinities.broken(campaign, row)) and status != "excluded":
                campaign.fail(run, "conditions", f"{broken[0]} is infinitely far beyond its limit.")
        except sd.SondageError as error:
            errors.append(f"The first is {row}. {error}")
    if errors:
        raise sd.SondageError(
            f"{len(errors)} of {len(rows)} new records were refused; any others are kept. "
            f"{errors[0]}"
        )
    return told


def _sifted(
    campaign: sd.Campaign, rows: Sequence[Row], trust_ids: bool, resumed: set[int] | None
) -> tuple[list[Row], list[int]]:
    """The rows that the campaign lacks, and the open runs at the settings of those with no id.

    A row with no id is held already if a run agrees with all of it. A run answers for one row only,
    so equal rows that come together are repeats. An id that is not trusted may be another
    campaign's, and counts only if the settings bear it out.
    """
    spec, table = campaign.spec, campaign.table(doubts=False)
    variables, constraints = list(spec.variables), spec.limited.keys() - spec.admitted.keys()
    plain = _as_dumped if not trust_ids and _are_dumped(rows) else _plain
    claimed = {row.get("run") for row in rows if trust_ids}
    statuses = zip(table["run"], table["status"], strict=True)
    if any(run in claimed and status not in UNREAD for run, status in statuses):
        resumed = None  # a result that is known by its id shows that a whole table has come again
    wanted = {plain(row.get(variables[0])) for row in rows}  # spares most runs a closer look
    at: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for i, first in enumerate(table[variables[0]]):
        if plain(first) in wanted and table["run"][i] not in claimed:
            run = {name: plain(column[i]) for name, column in table.items()}
            at[tuple(run[name] for name in variables)].append(run)
    news, overtaken = [], []
    for row in rows:
        given = {name: value for name, value in row.items() if name != "run"}
        values = {name: plain(value) for name, value in given.items()}
        # A constraint with no number may be held as a stand-in.
        values = {k: v for k, v in values.items() if v is not None or k not in constraints}
        runs = at[tuple(values.get(name) for name in variables)]
        known = (run for run in runs if resumed is None or run["run"] in resumed)
        if trust_ids and "run" in row:
            news.append(row)
        elif held := next((run for run in known if _holds(run, values)), None):
            runs.remove(held)
            (resumed or set()).discard(held["run"])
        elif own := next((run for run in runs if run["run"] == row.get("run")), None):
            runs.remove(own)
            news.append(row)
        else:
            news.append(given)
            if waiting := next((run for run in runs if run["status"] == "open"), None):
                runs.remove(waiting)
                overtaken.append(int(waiting["run"]))
    return news, overtaken


def _holds(run: Row, values: Row) -> bool:
    same = all(run.get(name) == value for name, value in values.items())
    return same and run["status"] not in UNREAD


def _plain(value: Any) -> Any:
    """As it compares after a trip through NumPy, the log or a CSV file."""
    if isinstance(value, str):
        return value or None
    try:
        return None if infinities.is_infinite(value) else alike(float(value))
    except (TypeError, ValueError):
        return None


def _as_dumped(value: Any) -> Any:
    """As it compares after a trip through pandas' JSON, which is how Xopt dumps its table."""
    if not isinstance(value, float) or not math.isfinite(value):
        return _plain(value)
    has_exponent = not 1e-15 <= abs(value) <= 1e16
    return _plain(float(f"{value:.10g}") if has_exponent else round(value, 10))


def _are_dumped(rows: Sequence[Row]) -> bool:
    return all(_as_dumped(value) == _plain(value) for row in rows for value in row.values())
