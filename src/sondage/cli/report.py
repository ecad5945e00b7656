"""The commands that show a campaign in a browser."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from sondage.cli.app import Json, app, opened, show, wrote
from sondage.cli.ticker import ticker

REPORT = "report.html"


@app.command()
def report(
    context: Context,
    path: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help=f"By default, {REPORT} in the campaign's folder."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML file with the answer, the checks, the figures and the data."""
    wrote(opened(context).report(path or context.obj / REPORT), as_json)


@app.command()
def serve(
    context: Context,
    port: Annotated[int, Option(help="0 takes any that is free.")] = 8765,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="SONDAGE_TOKEN", help="A secret that callers must send.")
    ] = None,
    deadline: Annotated[float | None, Option(help="Seconds within which to choose a run.")] = None,
    as_json: Json = False,
) -> None:
    """Serve a live page for people, and a JSON API for instruments."""
    from sondage.web.service import Service

    opened(context)
    service = Service(context.obj, host, port, token, deadline)
    ticker.stop()
    lines = [f"The page is at {service.url}, and the API at {service.url}/docs. Ctrl-C ends it."]
    show(({"url": service.url}, lines), as_json)
    service.run()
