"""The commands that put mistakes right."""

from typing import Annotated

from typer import Argument, Context, Option

import sondage as sd
from sondage.cli.app import Json, app, pairs, show

RunId = Annotated[int, Argument(metavar="RUN", show_default=False)]
Reason = Annotated[str, Option("--reason", "-m", help="Why, for the log.", show_default=False)]


def _report(run: int, status: str, as_json: bool) -> None:
    show(({"run": run, "status": status}, [f"Run {run} is now {status}."]), as_json)


@app.command()
def fix(
    context: Context,
    run: RunId,
    words: Annotated[list[str], Argument(metavar="NAME=VALUE...", show_default=False)],
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Correct a run's settings, results or note. NAME= with no value takes it away."""
    campaign = sd.Campaign.open(context.obj)
    status = campaign.fix(
        run, {name: value or None for name, value in pairs(words).items()}, reason
    )
    show(({"run": run, "status": status}, [f"Fixed run {run}. It is {status}."]), as_json)


@app.command()
def exclude(context: Context, run: RunId, reason: Reason = "", as_json: Json = False) -> None:
    """Keep a run, but leave it out of the model."""
    _report(run, sd.Campaign.open(context.obj).exclude(run, reason), as_json)


@app.command()
def restore(context: Context, run: RunId, reason: Reason = "", as_json: Json = False) -> None:
    """Undo exclude, cancel or fail."""
    _report(run, sd.Campaign.open(context.obj).restore(run, reason), as_json)


@app.command()
def cancel(context: Context, run: RunId, reason: Reason = "", as_json: Json = False) -> None:
    """Give up an open run that will not be made."""
    _report(run, sd.Campaign.open(context.obj).cancel(run, reason), as_json)


@app.command()
def fail(
    context: Context,
    run: RunId,
    cause: Annotated[str, Option(help='"conditions" teaches where runs fail.')] = "instrument",
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Record that a run gave no result."""
    _report(run, sd.Campaign.open(context.obj).fail(run, cause, reason), as_json)


@app.command()
def relabel(
    context: Context,
    names: Annotated[list[str], Argument(metavar="NAME...", show_default=False)],
    as_json: Json = False,
) -> None:
    """Say that the stored numbers were always in the unit that campaign.toml now gives."""
    sd.Campaign.open(context.obj).relabel(*names)
    show(({"relabelled": names}, [f"Relabelled {', '.join(names)}. No number changed."]), as_json)


@app.command()
def log(context: Context, as_json: Json = False) -> None:
    """Everything that was asked, told and changed, oldest first."""
    events = sd.Campaign.open(context.obj).history()
    show((events, [f"{e['time'][:19]}  {e['text']}" for e in events] or ["Nothing yet."]), as_json)
