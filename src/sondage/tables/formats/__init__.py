"""A module for each file format. Every one here is loaded, and so enters its suffix."""

from pathlib import Path

from sondage.errors import SondageError
from sondage.plugins import load_modules
from sondage.tables.formats.format import FORMATS
from sondage.tables.formats.format import Format as Format

load_modules(__name__)


def for_reading(path: Path, data: bytes) -> Format:
    """Instruments give text and workbooks any name, so the content has the last word."""
    suffixes = path.suffix.lower(), ".csv", ".xlsx"
    return next(FORMATS[key] for key in suffixes if key in FORMATS and FORMATS[key].fits(data))


def for_writing(path: Path) -> Format:
    written = sorted(suffix for suffix, each in FORMATS.items() if each.is_written)
    if path.suffix.lower() not in written:
        raise SondageError(f"{path} must end in {', '.join(written[:-1])} or {written[-1]}.")
    return FORMATS[path.suffix.lower()]
