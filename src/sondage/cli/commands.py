"""The commands of a campaign that is run by hand or from a spreadsheet."""

from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import sondage as sd
from sondage.cli.app import Json, Known, SheetName, app, one_goal, pairs, remark, show, wrote
from sondage.errors import SondageError

Table = Annotated[Path, Argument(metavar="FILE", help=".csv, .tsv or .xlsx", show_default=False)]
Column = Annotated[str | None, Option(help="With --from: the goal's column.")]


@app.command()
def init(
    context: Context,
    folder: Annotated[Path, Argument(metavar="[DIR]", show_default=False)] = Path(),
    source: Annotated[Path | None, Option("--from", help="Draft it from this sheet.")] = None,
    sheet: SheetName = None,
    maximize: Column = None,
    minimize: Column = None,
    map: Column = None,
    as_json: Json = False,
) -> None:
    """Write a commented campaign.toml to edit."""
    from sondage.tables.files import replace

    path, (kind, column) = (
        context.obj / folder / "campaign.toml",
        one_goal(maximize=maximize, minimize=minimize, map=map),
    )
    if path.exists():
        raise SondageError(f"{path} exists already, and was left as it is.")
    if source:
        from sondage.cli.display import drafted

        replace(path, drafted(source, sheet, kind, column))
        spec = sd.Campaign.open(path.parent).spec
        guess = f"It would {kind} {spec.goal.result} by setting {', '.join(spec.variables)}."
        return wrote(path, as_json, f"{guess}\nCheck that and the ranges, then import {source}.")
    if column or sheet:
        raise SondageError("A column or a sheet can only be named with --from.")
    replace(path, files("sondage.cli").joinpath("template.toml").read_bytes())
    wrote(path, as_json, 'Edit it, then run "sondage ask".')


@app.command()
def ask(
    context: Context,
    n: Annotated[int, Option("-n", help="How many runs.")] = 1,
    to: Annotated[Path | None, Option("--to", "-o", help="A sheet to type results into.")] = None,
    known: Known = None,
    as_json: Json = False,
) -> None:
    """Suggest the next run, or a batch."""
    from sondage.campaign.showing.wording import suggestions

    campaign = sd.Campaign.open(context.obj)
    runs = campaign.ask(n, context=pairs(known), to=to)
    show(suggestions(runs, campaign.spec), as_json)
    if len(runs) < n:
        remark(f"Only {len(runs)} of the {n} were left to try.")
    if to:
        remark(f"Wrote {to}. Type the results in, and import it.")


@app.command()
def tell(
    context: Context,
    words: Annotated[list[str], Argument(metavar="[RUN] NAME=VALUE...", show_default=False)],
    as_json: Json = False,
) -> None:
    """Record a result, like: sondage tell 16 yield=81 temp=116.3

    Settings given here are those achieved. With no run number it is outside data, and needs all
    its settings.
    """
    row = pairs(words if "=" in words[0] else [f"run={words[0]}", *words[1:]])
    ((run, state),) = sd.Campaign.open(context.obj).tell(row).items()
    show(({"run": run, "status": state}, [f"Recorded run {run}: {state}."]), as_json)


@app.command("import")
def import_table(
    context: Context,
    path: Table,
    sheet: SheetName = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Take even large changes as fixes.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Record a spreadsheet's rows: all of them, or none. A second import adds only what is new."""
    from sondage.cli import display

    show(
        display.imported(sd.Campaign.open(context.obj).import_table(path, sheet, overwrite)),
        as_json,
    )


@app.command()
def export(context: Context, path: Table, as_json: Json = False) -> None:
    """Write every run to a spreadsheet."""
    sd.Campaign.open(context.obj).export(path)
    wrote(path, as_json)


@app.command()
def status(context: Context, as_json: Json = False) -> None:
    """What has been found, open and suspicious runs, and whether to stop."""
    show(sd.Campaign.open(context.obj).status(), as_json)


@app.command()
def runs(context: Context, as_json: Json = False) -> None:
    """List every run, with its status, settings and modelled results."""
    from sondage.cli import display

    show(display.runs(sd.Campaign.open(context.obj)), as_json)


@app.command()
def check(
    context: Context,
    result: Annotated[str | None, Option(help="By default, the first goal's.")] = None,
    optima: Annotated[bool, Option("--optima", help="Search for rival optima too.")] = False,
    as_json: Json = False,
) -> None:
    """Look for faults in the data and the model, and show the hyperparameters."""
    from sondage.cli import display

    campaign = sd.Campaign.open(context.obj)
    found = campaign.check(result)
    report = asdict(found) | {"problems": found.problems}, [str(found)]
    show(
        display.with_optima(report, campaign.belief_of(result).optima) if optima else report,
        as_json,
    )


@app.command()
def predict(
    context: Context,
    path: Table,
    at: Annotated[Path | None, Option(help="A table of settings. By default, a grid.")] = None,
    as_json: Json = False,
) -> None:
    """Write the predicted response, with its interval, to a spreadsheet."""
    campaign = sd.Campaign.open(context.obj)
    campaign.export(path, campaign.predictions(at))
    wrote(path, as_json)
