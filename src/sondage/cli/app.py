"""What the commands share. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Context, Option

import sondage as sd
from sondage.cli.ticker import ticker
from sondage.errors import SondageError

app = typer.Typer(
    help="Sondage decides which experiment to run next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Report = tuple[Any, list[str]]  # for programs, and for people
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
SheetName = Annotated[str | None, Option("--sheet", help="Which sheet of a workbook.")]
Encoding = Annotated[
    str | None, Option(help="Of a text file, like cp1250, if it is not UTF-8 and is misread.")
]
Known = Annotated[
    list[str] | None, Option("--context", metavar="NAME=VALUE", help="A context variable's value.")
]


def show(report: Report, as_json: bool) -> None:
    data, lines = report
    with ticker.cleared():
        typer.echo(json.dumps(data, indent=2) if as_json else "\n".join(lines))


def remark(text: str) -> None:
    """For a person, beside the command's own output."""
    with ticker.cleared():
        typer.echo(text, err=True)


def wrote(path: Path, as_json: bool, advice: str = "") -> None:
    show(({"path": str(path)}, [f"Wrote {path}. {advice}".strip()]), as_json)


def pairs(words: list[str] | None) -> dict[str, str]:
    given: dict[str, str] = {}
    for word in words or ():
        name, equals, value = (piece.strip() for piece in word.partition("="))
        if not equals:
            raise SondageError(f'Give a name with each value, like yield=81, not "{word}".')
        if name in given:
            raise SondageError(f"Give each name once, but {name} stands twice.")
        given[name] = value
    return given


def one_goal(**columns: str | None) -> tuple[str, str | None]:
    """The kind of goal that an option names, and its column."""
    named = [(kind, column) for kind, column in columns.items() if column]
    if len(named) > 1:
        raise SondageError("Give only one of --maximize, --minimize and --map.")
    return named[0] if named else ("maximize", None)


def opened(context: Context, deadline: float | None = None) -> "sd.Campaign":
    """For a command that needs the model. At a terminal, it asks before it runs a folder's code."""
    campaign = sd.Campaign.open(context.obj, deadline=deadline)
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and campaign.withheld_code):
        return campaign
    named = ", ".join(map(ascii, campaign.withheld_code))
    question = f"{campaign.path} names code to run: {named}. Do you trust whoever sent it?"
    with ticker.cleared():
        is_trusted = typer.confirm(question, err=True)
    return sd.Campaign.open(context.obj, deadline=deadline, trust=is_trusted)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(sd.__version__)
        raise typer.Exit


@app.callback()
def options(
    context: Context,
    folder: Annotated[Path, Option("-C", metavar="DIR", help="The campaign's folder.")] = Path(),
    _: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    context.obj = folder
