"""Copies of a campaign's folder: a backup, or what can be saved from a damaged log."""

import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from sondage import durable
from sondage.checks import within
from sondage.errors import SondageError
from sondage.spec import specfile, tables, trust
from sondage.spec.specfile import SpecFile
from sondage.spec.specification import Spec
from sondage.store import log
from sondage.store.events import Specified
from sondage.store.log import EventLog, StoredEventLog

UNIT_IN_DOUBT = (
    "The unit of %s was changed, and the event that says when may be among those that are lost. "
    "All its numbers are converted, so check the latest."
)


def backup(source: Spec | SpecFile, events: EventLog, target: Path) -> None:
    """Into a new folder, or over an earlier backup that holds nothing which this one lacks."""
    if not (_is_vacant(target) or _is_earlier_backup(target, events)):
        raise SondageError(
            f"{target} exists, and is not an earlier backup of this campaign. Choose another name."
        )
    if isinstance(source, SpecFile) and not _is_vacant(target):
        with within(f"The backup in {target} is left as it is, since this would not open"):
            source.read()
    _copy(source, events.copy_to, target)


def salvage(folder: Path, target: Path) -> None:
    if not _is_vacant(target):
        raise SondageError(f"{target} exists. Choose another name.")
    if not (events := log.readable_events(folder / log.NAME)):
        raise SondageError(f"No event in {folder / log.NAME} can be read. Put back a backup.")
    logged = [event for event in events if isinstance(event, Specified)]
    with suppress(SondageError):
        declared = Specified(specification=tables.to_table(SpecFile(folder).read())).units
        stored = logged[-1].units if logged else declared
        if changed := [name for name, unit in declared.items() if stored.get(name, unit) != unit]:
            logging.getLogger("sondage").warning(UNIT_IN_DOUBT, ", ".join(changed))
    _copy(SpecFile(folder), lambda path: log.create(path, events), target)


def _is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def _is_earlier_backup(folder: Path, ours: EventLog) -> bool:
    if not folder.is_dir() or (isinstance(ours, StoredEventLog) and folder.samefile(ours.folder)):
        return False
    with suppress(SondageError):
        theirs = StoredEventLog(folder)
        theirs.refresh()
        return bool(theirs.events) and theirs.events == ours.events[: len(theirs.events)]
    return False


def _copy(source: Spec | SpecFile, write_log: Callable[[Path], None], target: Path) -> None:
    with nullcontext(target) if target.exists() else durable.drafting(target) as folder:
        folder.mkdir(exist_ok=True)
        write_log(folder / log.NAME)
        if isinstance(source, SpecFile):
            source.copy_to(folder)
        else:
            specfile.write(folder, source)
    if isinstance(source, Spec) or trust.is_trusted(source.folder):
        trust.grant_if_possible(target)
