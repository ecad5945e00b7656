"""A user's program as the instrument."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any

from sondage import checks
from sondage.campaign.loop import named_results
from sondage.errors import RunFailed, SondageError
from sondage.results import CAUSES, Run, is_censored
from sondage.spec.specification import Spec
from sondage.store import intake

LAST_BYTES = 2**20  # of its output
# On Windows, terminating is killing. The polite way is a Ctrl-Break, to a group of its own.
OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
GRACE = 3  # seconds


class Command:
    """Gets the run as JSON on its standard input, and prints its results as JSON, last."""

    def __init__(self, words: list[str], spec: Spec, timeout: float | None) -> None:
        # Found now, so that a mistyped name costs no run.
        if not (program := shutil.which(words[0])):
            raise SondageError(f'"{words[0]}" is not found, or is not executable.')
        self.words, self.spec = [program, *words[1:]], spec
        self.timeout = None if timeout is None else checks.positive(timeout, "--timeout")

    def __call__(self, run: Run) -> Any:
        problem, printed = self._output(run)
        try:
            if not problem:
                return self._results(_last_json(printed))
        except SondageError as error:
            problem = f"printed no usable result ({error})"
        raise RunFailed(f"The command {problem}. Its output: {printed[-300:]!r}")

    def _output(self, run: Run) -> tuple[str, str]:
        """What went wrong, if anything, and what it printed."""
        # Files and not pipes, which a hung grandchild would hold open.
        with TemporaryFile() as given, TemporaryFile() as printed:
            given.write(json.dumps(dict(run)).encode() + b"\n")
            given.seek(0)
            environment = os.environ | {"SONDAGE_WORKER": str(run.worker)}
            try:
                process = subprocess.Popen(
                    self.words,
                    stdin=given,
                    stdout=printed,
                    env=environment,
                    creationflags=OWN_GROUP,
                )
            except OSError as error:
                return f"did not start ({error})", ""
            try:
                status = process.wait(self.timeout)
                problem = f"ended with status {status}" if status else ""
            except subprocess.TimeoutExpired:
                problem = f"was stopped after {self.timeout:g} s"
            finally:
                _end(process)
            printed.seek(max(printed.seek(0, os.SEEK_END) - LAST_BYTES, 0))
            return problem, printed.read().decode("utf-8-sig", errors="replace").strip()

    def _results(self, printed: Any) -> dict[str, Any]:
        spec = self.spec
        if isinstance(printed, dict) and printed.get("failed") in CAUSES:
            raise RunFailed(str(printed.get("note", "The command said so.")), printed["failed"])
        known, others = intake.salvaged(named_results(printed, spec), spec)
        if missing := [name for name in spec.admitted if name not in known]:
            raise SondageError(f"no {' and no '.join(missing)}")
        known |= {name: "nan" for name in spec.admitted if known[name] is None}
        intake.results_of(known, spec)
        _warn_of_censored(others, spec)
        # An unattended loop should not stop for a value that it has no use for, nor lose it.
        if others and "note" not in spec.described:
            known["note"] = f"{known.get('note', '')} {json.dumps(others)}".strip()[:2000]
        return known


def _warn_of_censored(unused: dict[str, Any], spec: Spec) -> None:
    """An "n.d." with no detection limit is a reading, which the model would miss unnoticed."""
    try:
        intake.results_of({k: v for k, v in unused.items() if is_censored(v)}, spec)
    except SondageError as error:
        logging.getLogger("sondage").warning("Not recorded as a reading: %s", error)


def _last_json(printed: str) -> Any:
    # An object outranks a later bare number, which may be only a status code.
    lines = printed.splitlines()
    objects = [line for line in lines if line.lstrip().startswith("{")]
    for text in (printed, *objects[-1:], *lines[-1:]):
        with suppress(ValueError, RecursionError):
            return json.loads("NaN" if text.strip().lower() == "nan" else text)
    if lines and is_censored(lines[-1]):
        return lines[-1]
    raise SondageError("no JSON number or object")


def _end(process: subprocess.Popen[bytes]) -> None:
    """With all that it started: politely, so that pumps can be turned off, and then by force."""
    if process.poll() is not None:
        return
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        family = [parent, *parent.children(recursive=True)]
        if sys.platform == "win32":
            with suppress(OSError):  # there may be no console to send it through
                process.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            _each(family, psutil.Process.terminate)
        _, alive = psutil.wait_procs(family, timeout=GRACE)
        _each(alive, psutil.Process.kill)
        psutil.wait_procs(family, timeout=GRACE)
    process.wait()


def _each(processes: list[Any], end: Callable[[Any], None]) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.NoSuchProcess):
            end(process)
