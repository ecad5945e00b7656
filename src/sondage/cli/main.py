"""The entry point."""

import sys

import typer

from sondage.cli import commands, loops, mending  # noqa: F401 (each enters its commands)
from sondage.cli.app import app
from sondage.errors import SondageError


def main() -> None:
    try:
        app(prog_name="sondage")
    except SondageError as error:
        typer.echo(str(error), err=True)
        sys.exit(2)
