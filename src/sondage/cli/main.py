"""The entry point."""

import io
import sys

import typer

from sondage.cli import commands, loops, mending  # noqa: F401 (each enters its commands)
from sondage.cli.app import app
from sondage.errors import SondageError


def main() -> None:
    # A console that lacks a letter must not hide which run was asked for.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="sondage")
    except SondageError as error:
        typer.echo(str(error), err=True)
        sys.exit(2)
