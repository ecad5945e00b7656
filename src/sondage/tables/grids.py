"""Maps that NumPy saved: a vector for each of two axes, and matrices of values on them."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sondage.errors import SondageError
from sondage.tables.csv import Columns


def read(path: Path) -> Columns:
    """The file holds `x`, `y` and any number of `name[y, x]`. Each point becomes a row."""
    try:
        arrays = {
            name: array.astype(float) for name, array in np.load(path, allow_pickle=False).items()
        }
    except (OSError, ValueError, BadZipFile, EOFError, AttributeError) as error:
        raise SondageError(f"{path} cannot be read as NumPy arrays of numbers: {error}") from None
    x, y = (arrays.pop(axis, np.empty((0, 0))) for axis in "xy")
    if not arrays or any(
        values.shape != y.shape + x.shape or values.ndim != 2 for values in arrays.values()
    ):
        raise SondageError(f"{path} must hold the vectors x and y, and a matrix like value[y, x].")
    grids = dict(zip("xy", np.meshgrid(x, y), strict=True)) | arrays
    return {name: values.ravel().tolist() for name, values in grids.items()}
