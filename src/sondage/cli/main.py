"""The entry point."""

import atexit
import gc
import io
import sys

from sondage.cli import commands, corrections, folders, loops, report  # noqa: F401 (they register)
from sondage.cli.app import app, remark
from sondage.cli.ticker import ticker
from sondage.errors import SondageError


def main() -> None:
    # A console that lacks a letter must not hide which run was asked for.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Libraries and logs load as millions of lasting objects, which the collector would keep
    # walking through, and once more at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    ticker.start()
    try:
        app(prog_name="sondage")
    except SondageError as error:
        remark(str(error))
        sys.exit(2)
    finally:
        ticker.stop()
