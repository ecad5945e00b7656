"""What a file format is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from sondage.tables.cells import Columns, Page

FORMATS: dict[str, "Format"] = {}  # by suffix


class Format(ABC):
    """It turns bytes into lines of cells. The reader finds the headings, units and numbers."""

    title: ClassVar[str] = ""  # of the page that it writes

    def __init_subclass__(cls, suffix: str) -> None:
        FORMATS[suffix] = cls()

    def fits(self, data: bytes) -> bool:
        """False if the file is plainly of another format than its name says."""
        return True

    @abstractmethod
    def pages(self, data: bytes, encoding: str | None) -> list[Page]: ...

    def saved(self, columns: Columns) -> bytes:
        """Left as it is by a format that is only read. An empty cell is None."""
        raise NotImplementedError

    @property
    def is_written(self) -> bool:
        return type(self).saved is not Format.saved
