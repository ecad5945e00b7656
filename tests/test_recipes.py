"""The recipes in docs/architecture.md, as new files in a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from test_docs import ROOT, blocks

START = """
import numpy as np, sondage as sd
from pathlib import Path
Path("campaign.toml").write_text('[variables]\\nx = {{low = 0, high = 1}}\\n' + {rest!r})
campaign = sd.Campaign.open(".")
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    root = tmp_path_factory.mktemp("copy")
    shutil.copytree(ROOT / "src" / "sondage", root / "src" / "sondage")
    for code in blocks("docs/architecture.md", "python"):
        (root / code.splitlines()[0].removeprefix("# ")).write_text(code, encoding="utf-8")
    return root / "src"


@pytest.fixture
def python(source, tmp_path):
    def run(rest, code):
        command = [sys.executable, "-c", START.format(rest=rest) + code]
        environment = os.environ | {"PYTHONPATH": str(source)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return json.loads(done.stdout)

    return run


def test_a_kernel(python):
    code = """
campaign.tell([{"x": x, "y": np.sin(5 * x)} for x in np.linspace(0, 1, 12)])
print([campaign.best().at["x"], len(campaign.belief.optima)])
"""
    at, optima = python('[goal]\nmaximize = "y"\n[model]\nkernel = "cauchy"', code)
    assert at == pytest.approx(0.314, abs=0.02)
    assert optima


def test_a_goal(python, tmp_path):
    code = """
advice = campaign.run(lambda run: 100 - 300 * (run["x"] - 0.3) ** 2, 40)
campaign.report("report.html")
print([int(advice.stop), len(campaign.runs), campaign.best().low])
"""
    stopped, runs, low = python('[goal]\nreach = "y"\nlevel = 80', code)
    assert stopped
    assert runs < 15
    assert low > 80
    assert "level of 80" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_file_format(python, tmp_path):
    (tmp_path / "old.jsonl").write_text('{"x": 0.25, "y": 3}\n{"y": 4.5, "x": 1}\n')
    code = """
campaign.import_table("old.jsonl")
campaign.export("all.jsonl")
print(campaign.import_table("all.jsonl").unchanged + campaign.table()["y"])
"""
    assert python('[goal]\nmaximize = "y"', code) == [1, 2, 3, 4.5]


def test_every_file_that_the_manual_names_is_there():
    for page in ROOT.glob("docs/*.md"):
        for name in re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text(encoding="utf-8")):
            assert (ROOT / name).exists() or (ROOT / "src" / "sondage" / name).exists(), name
