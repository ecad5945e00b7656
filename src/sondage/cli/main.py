"""The entry point."""

import io
import sys

from sondage.cli import commands, loops, mending, seeing  # noqa: F401 (each enters its commands)
from sondage.cli.app import app, remark
from sondage.cli.ticker import ticker
from sondage.errors import SondageError


def main() -> None:
    # A console that lacks a letter must not hide which run was asked for.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    ticker.start()
    try:
        app(prog_name="sondage")
    except SondageError as error:
        remark(str(error))
        sys.exit(2)
    finally:
        ticker.stop()
