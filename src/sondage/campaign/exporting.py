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


def require_replaceable(path: Path, headings: list[str], spec: Spec, ledger: Ledger) -> None:
    """It may be replaced if Sondage could have written it, and it holds nothing new."""
    files.require_table_name(path)
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(SondageError):
        old = sheets.read(path, headings)
        is_bare = old.pages == 1 and not old.passed_over and old.rows[:1] in ([], [2])
        if (
            is_bare
            and old.headings == headings
            and any(f"{k}_low" in headings for k in spec.results)
        ):
            return  # predictions, or a front: intervals and no readings
        if is_bare and old.headings[0] == "run":
            again = Import(match(old, spec.described), spec, ledger.draft(), "all")
            derived = {"why", "outlier_probability", *(f"{k}_requested" for k in spec.variables)}
            is_ours = (again.numbered or not old.rows) and {*again.report.left} <= {
                *derived,
                *headings,
            }
            if is_ours and not again.events:
                return
    raise SondageError(
        f"{path} exists, and holds things that the campaign does not. Choose another name, or "
        "import any results in it first."
    )
