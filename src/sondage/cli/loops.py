"""The commands that run a closed loop."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Context, Option

import sondage as sd
from sondage import checks
from sondage.cli.app import (
    Encoding,
    Json,
    Known,
    Report,
    SheetName,
    app,
    one_goal,
    opened,
    pairs,
    remark,
    show,
)
from sondage.cli.report import REPORT
from sondage.errors import SondageError

Column = Annotated[str | None, Option(help="With no campaign.toml: a column.")]


def _loop(
    campaign: "sd.Campaign",
    measure: "Callable[[sd.Run], Any]",
    runs: int | None = None,
    **options: Any,
) -> Report:
    from sondage.cli import display

    def progress(run: sd.Run, results: Any) -> None:
        remark(display.progress_line(run, results, spec))

    def unfinished() -> None:
        for line in campaign.unfinished():
            remark(line)

    spec = campaign.spec
    unfinished()
    try:
        advice = campaign.run(measure, runs, progress=progress, **options)
    except KeyboardInterrupt:
        remark("Stopped. Every result is kept.")
        unfinished()
        raise
    return campaign.status(advice)


@app.command()
def run(
    context: Context,
    command: Annotated[list[str] | None, Argument(metavar="[-- COMMAND...]")] = None,
    runs: Annotated[int | None, Option("--runs", "-n", help="At most this many more.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds after which a run has failed.")] = None,
    workers: Annotated[int, Option(help="How many commands run at once.")] = 1,
    pause: Annotated[bool, Option("--pause-on-outlier", help="Stop for a person to look.")] = False,
    deadline: Annotated[float | None, Option(help="Seconds within which to choose a run.")] = None,
    known: Known = None,
    replay: Annotated[Path | None, Option(help="Rehearse on this table or map.")] = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    maximize: Column = None,
    minimize: Column = None,
    map: Column = None,
    seed: Annotated[int | None, Option(help="With no campaign.toml: the seed.")] = None,
    as_json: Json = False,
) -> None:
    """Run the closed loop, on a command or on a table.

    The command reads the run as JSON and prints its results as JSON. A replay with no
    campaign.toml saves nothing, and guesses its goal unless one is named.
    """
    from sondage.cli import display
    from sondage.cli.instrument import Command
    from sondage.simulators.replay import Replay, draft_campaign

    if bool(command) == bool(replay):
        raise SondageError(
            'Give either a command, as in "sondage run -- ./measure.sh", or --replay.'
        )
    if replay and (timeout or workers != 1):
        raise SondageError("--timeout and --workers apply to a command, and not to a replay.")
    kind, column = one_goal(maximize=maximize, minimize=minimize, map=map)
    if replay and not (context.obj / "campaign.toml").exists():
        campaign = draft_campaign(replay, kind, column, seed or 0, sheet, encoding)
        aim = f"{kind} {campaign.spec.goal.result} over {', '.join(campaign.spec.variables)}"
        remark(f"No campaign.toml, so nothing is saved. Rehearsing: {aim}.")
    elif column or seed is not None:
        raise SondageError("A goal and a seed do not apply here: campaign.toml sets them.")
    else:
        campaign = opened(context, deadline)
    loop = partial(_loop, campaign, context=pairs(known), pause_on_outlier=pause)
    if replay:
        table, maps = Replay(campaign, replay, sheet, encoding), campaign.spec.strategy.covers_space
        if runs is None and campaign.spec.stop == sd.Stop():
            runs = campaign.spec.strategy.rehearsal_runs
        report = loop(table, runs, among=table.available)
        status, _ = report
        if maps and status["counts"].get("done"):
            report = display.against_truth(report, campaign, table.settings, table.readings)
    else:
        report = loop(Command(command or [], campaign.spec, timeout), runs, workers=workers)
    show(report, as_json)
    status, _ = report
    if status["advice"]["needs_attention"]:
        raise typer.Exit(1)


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
    campaign, (status, lines) = demos[checks.among(name, demos, "The demo")](kept, seed)
    path = campaign.report(kept / REPORT if kept else f"{name}-{REPORT}")
    show(
        (status | {"report": str(path)}, [*lines, f"Wrote {path}. Open it in a browser."]), as_json
    )


def _flow(folder: Path | None, seed: int) -> "tuple[sd.Campaign, Report]":
    from sondage.simulators import flow

    campaign = flow.flow_campaign(folder, seed)
    remark(
        "Seeking the best yield of an SnAr reaction in a simulated flow reactor.\n"
        f"Readings are noisy, one will be garbage, and the pumps need {campaign.spec.rules[0]}."
    )
    report, lines = _loop(campaign, partial(flow.measure, seed=seed))
    truth = flow.true_yield(campaign.best().at)
    lines.append(
        f"The simulator's true yield at those settings is {truth:.1f} %. "
        f"The garbage reading was run {flow.GARBAGE_RUN}."
    )
    return campaign, (report | {"true_yield": truth}, lines)


def _wafer(folder: Path | None, seed: int) -> "tuple[sd.Campaign, Report]":
    from sondage.cli import display
    from sondage.simulators import wafer

    campaign = wafer.wafer_campaign(folder, seed)
    remark(
        "Mapping a round wafer with sharp-edged patches, by counting photons.\n"
        "An exposure takes 1 s, the motors move at 5 mm/s, and the cost is in seconds."
    )
    report, grid = _loop(campaign, partial(wafer.measure, seed=seed)), campaign.predictions()
    return campaign, display.against_truth(report, campaign, grid, wafer.true_rate(grid))
