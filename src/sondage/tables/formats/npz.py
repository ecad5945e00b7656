"""Maps that NumPy saved: a vector for each of two axes, and matrices of values on them."""

import io
from zipfile import BadZipFile, ZipFile

import numpy as np

from sondage.errors import SondageError
from sondage.tables.cells import MAX_BYTES, Page
from sondage.tables.formats.format import Format


class Npz(Format, suffix=".npz"):
    def pages(self, data: bytes, encoding: str | None) -> list[Page]:
        return [_page(data)]


def _page(data: bytes) -> Page:
    """The file holds `x`, `y` and any number of `name[y, x]`. Each point becomes a row."""
    try:
        if sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES:
            raise ValueError(f"unpacked, it is over {MAX_BYTES // 2**20} MB")
        arrays = {
            k: v.astype(float) for k, v in np.load(io.BytesIO(data), allow_pickle=False).items()
        }
    except (OSError, ValueError, BadZipFile, EOFError, AttributeError) as error:
        raise SondageError(f"It cannot be read as NumPy arrays of numbers: {error}.") from None
    x, y = (arrays.pop(axis, np.empty((0, 0))) for axis in "xy")
    if {values.shape for values in arrays.values()} != {y.shape + x.shape} or x.ndim * y.ndim != 1:
        raise SondageError("It must hold the vectors x and y, and a matrix like value[y, x].")
    rows = np.stack([*np.meshgrid(x, y), *arrays.values()], axis=-1).reshape(x.size * y.size, -1)
    return Page.of([["x", "y", *arrays], *rows.tolist()])
