"""Tables for people to keep or to fill in. No file is replaced that holds something unrecorded."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sondage.campaign.columns import match
from sondage.campaign.importing import Import
from sondage.campaign.ledger import Ledger
from sondage.campaign.results import Run
from sondage.campaign.spec import Spec
from sondage.errors import SondageError
from sondage.tables import files, sheets
from sondage.tables.cells import TITLE, Columns


def form(runs: Sequence[Run], spec: Spec) -> Columns:
    """The runs, with empty cells for their results and for notes."""
    table: Columns = {"run": [run["run"] for run in runs]}
    for name, given in spec.described.items():
        heading = given.column or (
            f"{name} ({unit})" if (unit := getattr(given, "unit", "")) else name
        )
        table[heading] = [run.get(name) for run in runs]
    return table | ({} if "note" in spec.described else {"note": [None] * len(runs)})


def source_of(path: Path) -> str:
    """What the reader will call a sheet that is written here."""
    return sheets.source_of(path, TITLE * (path.suffix.lower() == ".xlsx"))


def require_replaceable(path: Path, headings: Sequence[str], spec: Spec, ledger: Ledger) -> None:
    """It may be replaced if Sondage could have written it, and it holds nothing new."""
    files.require_table_name(path)
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(SondageError):
        old = sheets.read(path, headings)
        if (
            old.pages == 1
            and old.headings == list(headings)
            and any(f"{name}_low" in headings for name in spec.results)
        ):
            return  # predictions, or a front: intervals and no readings
        if old.pages == 1 and old.headings[0] == "run":
            again = Import(match(old, spec.described), spec, ledger.draft(), "all")
            derived = {"why", "outlier_probability", *(f"{k}_requested" for k in spec.variables)}
            if not again.events and {*again.report.left} <= {*derived, *headings}:
                return
    raise SondageError(
        f"{path} exists, and holds things that the campaign does not. Choose another name, or "
        "import any results in it first."
    )
