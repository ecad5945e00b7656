"""The commands of a campaign that is run by hand or from a spreadsheet."""

from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import sondage as sd
from sondage.cli.app import (
    Encoding,
    Json,
    Known,
    SheetName,
    app,
    one_goal,
    opened,
    pairs,
    remark,
    show,
    wrote,
)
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
    settings: Annotated[
        list[str] | None,
        Option("--setting", metavar="COLUMN", help="With --from: name each column that is set."),
    ] = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Write a commented campaign.toml to edit."""
    from sondage import durable
    from sondage.spec.trust import grant_if_possible

    path = context.obj / folder / "campaign.toml"
    kind, column = one_goal(maximize=maximize, minimize=minimize, map=map)
    if path.exists():
        raise SondageError(f"{path} exists already, and was left as it is.")
    if not source:
        if column or sheet or settings or encoding:
            raise SondageError("A column, a sheet or an encoding can only be named with --from.")
        durable.replace(path, files("sondage.cli").joinpath("template.toml").read_bytes())
        grant_if_possible(path.parent)
        return wrote(path, as_json, 'Edit it, then run "sondage ask".')
    from sondage.cli.display import drafted
    from sondage.sheets import column_roles, drafts

    found = drafts.draft(drafts.read(source, column, sheet, encoding), column, settings)
    durable.replace(path, drafted(found, kind, source.name))
    grant_if_possible(path.parent)
    lines = [
        *column_roles.in_words(found.columns),
        f"Wrote {path}. It would {kind} {found.goal} by setting {', '.join(found.variables)}.",
        f"Check that and the ranges, then import {source}.",
    ]
    columns = [{"heading": c.heading, "role": c.role, "why": c.why} for c in found.columns]
    show(({"path": str(path), "columns": columns}, lines), as_json)


@app.command()
def ask(
    context: Context,
    n: Annotated[int, Option("-n", help="How many runs.")] = 1,
    to: Annotated[Path | None, Option("--to", "-o", help="A sheet to type results into.")] = None,
    known: Known = None,
    as_json: Json = False,
) -> None:
    """Suggest the next run, or a batch."""
    from sondage.report.wording import suggestions

    campaign = opened(context)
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
    its settings. Keep the shell from a censored reading with quotes: "impurity=<0.05".
    """
    row = pairs(words if "=" in words[0] else [f"run={words[0]}", *words[1:]])
    ((run, state),) = sd.Campaign.open(context.obj).tell(row).items()
    show(({"run": run, "status": state}, [f"Recorded run {run}: {state}."]), as_json)


@app.command("import")
def import_table(
    context: Context,
    path: Table,
    sheet: SheetName = None,
    as_new: Annotated[
        bool, Option("--as-new", help="Rows that resemble known runs are new measurements.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Rows that resemble known runs are their corrections.")
    ] = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Record a spreadsheet's rows: all of them, or none. A second import adds only what is new."""
    from sondage.cli import display

    campaign = sd.Campaign.open(context.obj)
    done = campaign.import_table(path, sheet, overwrite, as_new=as_new, encoding=encoding)
    show(display.imported(done), as_json)


@app.command()
def export(context: Context, path: Table, as_json: Json = False) -> None:
    """Write every run to a spreadsheet."""
    sd.Campaign.open(context.obj).export(path)
    wrote(path, as_json)


@app.command()
def status(context: Context, as_json: Json = False) -> None:
    """What has been found, open and suspicious runs, and whether to stop."""
    show(opened(context).status(), as_json)


@app.command()
def runs(context: Context, as_json: Json = False) -> None:
    """List every run, with its status, settings and modelled results."""
    show(sd.Campaign.open(context.obj).overview(), as_json)


@app.command()
def check(
    context: Context,
    result: Annotated[str | None, Option(help="By default, the first goal's.")] = None,
    optima: Annotated[bool, Option("--optima", help="Search for rival optima too.")] = False,
    as_json: Json = False,
) -> None:
    """Look for faults in the data and the model, and show the hyperparameters."""
    from sondage.cli import display

    campaign = opened(context)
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
    campaign = opened(context)
    campaign.export(path, campaign.predictions(at))
    wrote(path, as_json)
