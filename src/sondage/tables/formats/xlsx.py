"""Excel workbooks. The work is in `tables.workbook`, which is slow to load."""

from sondage.errors import SondageError
from sondage.tables.cells import TITLE, Columns, Page
from sondage.tables.formats.format import Format

ZIP, OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SIGNATURES = ZIP, OLD_OFFICE


class Xlsx(Format, suffix=".xlsx"):
    title = TITLE

    def fits(self, data: bytes) -> bool:
        return data.startswith(SIGNATURES)

    def pages(self, data: bytes, encoding: str | None) -> list[Page]:
        from sondage.tables import workbook

        if data.startswith(OLD_OFFICE):
            raise SondageError(
                "It is an old .xls workbook, or has a password. Save it as plain .xlsx."
            )
        return workbook.pages(data)

    def saved(self, columns: Columns) -> bytes:
        from sondage.tables import workbook

        return workbook.saved(columns)
