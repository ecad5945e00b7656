"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Context, Option

import sondage as sd
from sondage import checks
from sondage.errors import SondageError
from sondage.tables.files import replacing

REHEARSAL_RUNS, REHEARSAL_RUNS_OF_A_MAP = 50, 400

app = typer.Typer(
    help="Sondage decides which experiment to run next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]


def _show(report: tuple[Any, list[str]], as_json: bool) -> None:
    typer.echo(json.dumps(report[0], indent=2) if as_json else "\n".join(report[1]))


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


@app.command()
def init(
    context: Context,
    folder: Annotated[Path, Argument(metavar="[DIR]", show_default=False)] = Path(),
    as_json: Json = False,
) -> None:
    """Write a commented campaign.toml to edit."""
    path = context.obj / folder / "campaign.toml"
    if path.exists():
        raise SondageError(f"{path} exists already, and was left as it is.")
    with replacing(path) as file:
        file.write(files("sondage.cli").joinpath("template.toml").read_text(encoding="utf-8"))
    _show(({"path": str(path)}, [f'Wrote {path}. Edit it, then run "sondage ask".']), as_json)


@app.command()
def ask(
    context: Context,
    n: Annotated[int, Option("-n", help="How many runs.")] = 1,
    as_json: Json = False,
) -> None:
    """Suggest the next run, or a batch."""
    from sondage.cli import display

    campaign = sd.Campaign.open(context.obj)
    runs = campaign.ask(n)
    _show(display.suggestions(runs, campaign.spec), as_json)
    if len(runs) < n:
        typer.echo(f"Only {len(runs)} of the {n} were left to try.", err=True)


@app.command()
def tell(
    context: Context,
    words: Annotated[list[str], Argument(metavar="[RUN] NAME=VALUE...", show_default=False)],
    as_json: Json = False,
) -> None:
    """Record a result, like: sondage tell 16 yield=81 temp=116.3

    Settings given here are those achieved. With no run number it is outside data, and needs all
    its settings. For a run that failed, give nan.
    """
    row: dict[str, str] = {}
    for word in words if "=" in words[0] else [f"run={words[0]}", *words[1:]]:
        name, equals, value = (piece.strip() for piece in word.partition("="))
        if not equals or name in row:
            raise SondageError(f'Give each name once, like yield=81, not "{word}".')
        row[name] = value
    ((run, state),) = sd.Campaign.open(context.obj).tell(row).items()
    _show(({"run": run, "status": state}, [f"Recorded run {run}: {state}."]), as_json)


@app.command()
def status(context: Context, as_json: Json = False) -> None:
    """The best settings, open and suspicious runs, and whether to stop."""
    from sondage.cli import display

    campaign = sd.Campaign.open(context.obj)
    _show(display.status(campaign, campaign.advice()), as_json)


@app.command()
def check(context: Context, as_json: Json = False) -> None:
    """Look for faults in the data and the model, and show the hyperparameters."""
    found = sd.Campaign.open(context.obj).check()
    _show((asdict(found) | {"problems": found.problems}, [str(found)]), as_json)


@app.command()
def export(
    context: Context, path: Annotated[Path, Argument(metavar="FILE.csv")], as_json: Json = False
) -> None:
    """Write every run to a CSV file."""
    sd.Campaign.open(context.obj).export(path)
    _show(({"path": str(path)}, [f"Wrote {path}."]), as_json)


@app.command()
def predict(
    context: Context,
    path: Annotated[Path, Argument(metavar="FILE.csv")],
    at: Annotated[Path | None, Option(help="A table of settings. By default, a grid.")] = None,
    as_json: Json = False,
) -> None:
    """Write the predicted response, with its interval, to a CSV file."""
    campaign = sd.Campaign.open(context.obj)
    campaign.export(path, campaign.predictions(at))
    _show(({"path": str(path)}, [f"Wrote {path}."]), as_json)


def _loop(
    campaign: "sd.Campaign",
    measure: "Callable[[sd.Run], Any]",
    runs: int | None = None,
    among: Callable[[], Any] | None = None,
) -> tuple[Any, list[str]]:
    from sondage.cli import display

    def progress(run: sd.Run, results: Any) -> None:
        typer.echo(display.progress_line(run, results, campaign.spec), err=True)

    def waiting() -> str:
        return ", ".join(str(run["run"]) for run in campaign.pending)

    if waiting():
        typer.echo(f"Open from before, and not run again: run {waiting()}.", err=True)
    try:
        advice = campaign.run(measure, runs, among=among, progress=progress)
    except KeyboardInterrupt:
        typer.echo(
            f"Interrupted. Every result is kept. Open runs: {waiting() or 'none'}.", err=True
        )
        raise
    return display.status(campaign, advice)


@app.command()
def run(
    context: Context,
    command: Annotated[list[str] | None, Argument(metavar="[-- COMMAND...]")] = None,
    runs: Annotated[int | None, Option("--runs", "-n", help="At most this many more.")] = None,
    replay: Annotated[Path | None, Option(help="Rehearse on this CSV of measurements.")] = None,
    maximize: Annotated[str | None, Option(help="With no campaign.toml: a column.")] = None,
    minimize: Annotated[str | None, Option(help="With no campaign.toml: a column.")] = None,
    mapped: Annotated[str | None, Option("--map", help="With no campaign.toml: a column.")] = None,
    seed: Annotated[int | None, Option(help="With no campaign.toml: the seed.")] = None,
    deadline: Annotated[float | None, Option(help="Seconds within which to choose a run.")] = None,
    as_json: Json = False,
) -> None:
    """Run the closed loop, on a command or on a table.

    The command reads the run as JSON and prints its results as JSON. A replay with no
    campaign.toml saves nothing, and by default maximises the last column.
    """
    from sondage.cli import display
    from sondage.cli.instrument import Command
    from sondage.simulators.replay import Replay, draft_campaign

    if bool(command) == bool(replay):
        raise SondageError(
            'Give either a command, as in "sondage run -- ./measure.sh", or --replay.'
        )
    kinds = (sd.Maximize, maximize), (sd.Minimize, minimize), (sd.Map, mapped)
    goals: list[Any] = [kind(column) for kind, column in kinds if column]
    if replay and not (context.obj / "campaign.toml").exists():
        if len(goals) > 1:
            raise SondageError("Give only one of --maximize, --minimize and --map.")
        campaign = draft_campaign(replay, goals[0] if goals else None, seed or 0)
        aim = f"{type(campaign.spec.goal).__name__.lower()} {campaign.spec.goal.result}"
        over = ", ".join(campaign.spec.variables)
        typer.echo(
            f"No campaign.toml, so nothing is saved. Rehearsing: {aim} over {over}.", err=True
        )
    elif goals or seed is not None:
        raise SondageError("A goal and a seed do not apply here: campaign.toml sets them.")
    else:
        campaign = sd.Campaign.open(context.obj, deadline=deadline)
    if not replay:
        return _show(_loop(campaign, Command(command or []), runs), as_json)
    table, maps = Replay(campaign, replay), campaign.spec.maps
    if runs is None and campaign.spec.stop == sd.Stop():
        runs = REHEARSAL_RUNS_OF_A_MAP if maps else REHEARSAL_RUNS
    report = _loop(campaign, table, runs, table.available)
    if maps and report[0]["counts"].get("done"):
        report = display.against_truth(report, campaign, table.settings, table.readings)
    _show(report, as_json)


@app.command()
def demo(
    context: Context,
    name: Annotated[str, Argument(metavar="[flow|wafer]", show_default=False)] = "flow",
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Keep the campaign here.")
    ] = None,
    seed: Annotated[int, Option(help="Another seed gives other noise and other runs.")] = 0,
    as_json: Json = False,
) -> None:
    """Run a whole campaign on a simulated flow reactor, or map a simulated wafer."""
    demos = {"flow": _flow, "wafer": _wafer}
    here = None if context.obj == Path() else context.obj
    kept = context.obj / folder if folder else here
    _show(demos[checks.among(name, demos, "The demo")](kept, seed), as_json)


def _flow(folder: Path | None, seed: int) -> tuple[Any, list[str]]:
    from sondage.simulators import flow

    campaign = flow.flow_campaign(folder, seed)
    typer.echo(
        "Seeking the best yield of an SnAr reaction in a simulated flow reactor.\n"
        f"Readings are noisy, one will be garbage, and the pumps need {campaign.spec.rules[0]}.",
        err=True,
    )
    report, lines = _loop(campaign, partial(flow.measure, seed=seed))
    truth = flow.true_yield(campaign.best().at)
    lines.append(
        f"The simulator's true yield at those settings is {truth:.1f} %. "
        f"The garbage reading was run {flow.GARBAGE_RUN}."
    )
    return report | {"true_yield": truth}, lines


def _wafer(folder: Path | None, seed: int) -> tuple[Any, list[str]]:
    from sondage.cli import display
    from sondage.simulators import wafer

    campaign = wafer.wafer_campaign(folder, seed)
    typer.echo(
        "Mapping a round wafer with sharp-edged patches, by counting photons.\n"
        "An exposure takes 1 s, the motors move at 5 mm/s, and the cost is in seconds.",
        err=True,
    )
    report, grid = _loop(campaign, partial(wafer.measure, seed=seed)), campaign.predictions()
    return display.against_truth(report, campaign, grid, wafer.true_rate(grid))


def main() -> None:
    try:
        app(prog_name="sondage")
    except SondageError as error:
        typer.echo(str(error), err=True)
        sys.exit(2)
