"""A user's program as the instrument."""

import json
import shutil
import subprocess
from typing import Any

from sondage.campaign.results import Run
from sondage.errors import SondageError


class Command:
    """Gets the run as JSON on its standard input, and prints its results as JSON, last."""

    def __init__(self, words: list[str]) -> None:
        # Found now, so that a mistyped name leaves no run open.
        if not (program := shutil.which(words[0])):
            raise SondageError(f'"{words[0]}" is not found, or is not executable.')
        self.words = [program, *words[1:]]

    def __call__(self, run: Run) -> Any:
        still_open = f"Run {run['run']} is still open: tell its result, or nan if it failed."
        try:
            done = subprocess.run(
                self.words,
                input=json.dumps(dict(run)) + "\n",
                stdout=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise SondageError(f"{self.words[0]} did not start: {error}. {still_open}") from None
        printed = done.stdout.strip()
        if done.returncode:
            problem = f"ended with status {done.returncode}"
        else:
            problem = "printed no JSON number or object"
            # An object outranks a later bare number, which may be only a status code.
            lines = printed.splitlines()
            objects = [line for line in lines if line.lstrip().startswith("{")]
            for text in (printed, *objects[-1:], *lines[-1:]):
                try:
                    return json.loads("NaN" if text.strip().lower() == "nan" else text)
                except ValueError:
                    continue
        raise SondageError(f"The command {problem}. Its output: {printed[-500:]!r}. {still_open}")
