"""The commands that look after a campaign's folder."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import sondage as sd
from sondage.cli.app import Json, app, show, wrote
from sondage.errors import SondageError

Target = Annotated[Path, Argument(metavar="DEST", help="A new folder.", show_default=False)]


@app.command()
def backup(context: Context, target: Target, as_json: Json = False) -> None:
    """Copy the campaign into a folder that opens. It is safe while a loop runs."""
    wrote(sd.Campaign.open(context.obj).backup(target), as_json)


@app.command()
def salvage(context: Context, target: Target, as_json: Json = False) -> None:
    """Copy all that can be read from a damaged log into a new folder."""
    runs = sd.Campaign.salvage(context.obj, target).overview().data
    advice = f'It has {len(runs)} runs. See what is missing with "sondage -C {target} runs".'
    wrote(target, as_json, advice)


@app.command()
def trust(
    context: Context,
    revoke: Annotated[bool, Option("--revoke", help="Take the trust back.")] = False,
    as_json: Json = False,
) -> None:
    """Let the code that this folder's campaign.toml names run, now and after any edit."""
    from sondage.spec import trust

    folder = context.obj.absolute()
    if not (folder / "campaign.toml").exists():
        raise SondageError(f"There is no campaign.toml in {folder}.")
    (trust.revoke if revoke else trust.grant)(folder)
    sentence = f"{folder} is {'no longer ' if revoke else ''}trusted."
    show(({"path": str(folder), "trusted": not revoke}, [sentence]), as_json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of campaign.toml, for an editor to check and complete it with."""
    from sondage.spec.schema import schema

    print(json.dumps(schema(), indent=2))
