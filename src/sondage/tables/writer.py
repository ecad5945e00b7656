"""Writing a table."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sondage.durable import replace
from sondage.tables import formats


def write_table(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    cells = {
        name: [None if isinstance(v, float) and math.isnan(v) else v for v in values]
        for name, values in columns.items()
    }
    replace(path, formats.for_writing(path).saved(cells))
