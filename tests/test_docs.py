"""The manual's examples run."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import sondage as sd

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("code", blocks("README.md", "python") + blocks("docs/python.md", "python"))
def test_python_examples(code, sondage, capsys):
    exec(code, {})
    assert re.search(r"\d\.\d", capsys.readouterr().out)


def test_the_first_campaign(sondage):
    page = "docs/first-campaign.md"
    Path("campaign.toml").write_text(blocks(page, "toml")[0], encoding="utf-8")
    Path("measure.py").write_text(blocks(page, "python")[0], encoding="utf-8")
    for line in blocks(page, "console")[0].splitlines():
        sondage(*shlex.split(line)[1:])
    status = sondage.json("run", "-n", 2, "--", sys.executable, "measure.py")
    assert status["counts"] == {"done": 5, "failed": 1}


def test_the_reference_file(tmp_path):
    text = blocks("docs/command-line.md", "toml")[0]
    (tmp_path / "campaign.toml").write_text(text, encoding="utf-8")
    run = sd.Campaign.open(tmp_path).ask()
    assert run["conc"] * run["passes"] <= 2.5
    assert isinstance(run["passes"], int)
