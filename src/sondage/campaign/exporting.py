"""Tables for people to keep or to fill in. No file is replaced that holds something unrecorded."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sondage.campaign.columns import match
from sondage.campaign.importing import imported_events
from sondage.campaign.ledger import Ledger
from sondage.campaign.results import Run
from sondage.campaign.spec import Spec
from sondage.errors import SondageError
from sondage.tables import files, sheets
from sondage.tables.cells import Columns


def form(runs: Sequence[Run], spec: Spec) -> Columns:
    """The runs, with empty cells for their results and for notes."""
    table: Columns = {"run": [run["run"] for run in runs]}
    for name, given in spec.described.items():
        heading = given.column or (
            f"{name} ({unit})" if (unit := getattr(given, "unit", "")) else name
        )
        table[heading] = [run.get(name) for run in runs]
    return table | ({} if "note" in spec.described else {"note": [None] * len(runs)})


def require_replaceable(path: Path, headings: Sequence[str], spec: Spec, ledger: Ledger) -> None:
    """It may be replaced if Sondage could have written it, and it holds nothing new."""
    files.require_table_name(path)
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(SondageError):
        old = sheets.read(path, headings)
        derived = {"note", "cause", "reason", *(f"{name}_requested" for name in spec.variables)}
        alike = old.headings[:2] == list(headings[:2]) and set(old.headings) <= {
            *headings,
            *derived,
        }
        if alike and old.pages == 1:
            # Predictions, and a front, have intervals and no readings.
            if any(f"{name}_low" in old.headings for name in spec.results):
                return
            if (
                "run" in headings
                and not imported_events(match(old, spec.described), spec, ledger.draft(), True)[0]
            ):
                return
    raise SondageError(
        f"{path} exists, and holds things that the campaign does not. Import it first, or choose "
        "another name."
    )
