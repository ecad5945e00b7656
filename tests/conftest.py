import json
import sys

import pytest

from sondage.cli.main import main
from sondage.gp.frame import Axis, Frame


@pytest.fixture(autouse=True, scope="session")
def own_settings(tmp_path_factory):
    """The record of trusted folders is kept apart from the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))
        yield


def unit_frame(*choices):
    """Variables x0, x1, ... from 0 to 1, or with so many levels."""
    return Frame(tuple(Axis(f"x{i}", levels=tuple("abcdef"[:n])) for i, n in enumerate(choices)))


class Terminal:
    """Runs the command in this process, through the same entry point as the installed script."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys

    def __call__(self, *words, status=0):
        self.monkeypatch.setattr(sys, "argv", ["sondage", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = self.capsys.readouterr()
        assert (end.value.code or 0) == status, printed.err
        return printed

    def json(self, command, *words):
        return json.loads(self(command, "--json", *words).out)


@pytest.fixture
def sondage(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Terminal(monkeypatch, capsys)
