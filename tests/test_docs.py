"""The manual's examples run."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import sondage as sd

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "docs/python.md", "docs/models.md", "docs/maps.md", "docs/clusters.md"]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("code", [code for page in PAGES for code in blocks(page, "python")])
def test_python_examples(code, sondage, capsys):
    exec(code, {"__name__": "__main__"})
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
    text = blocks("docs/campaign-toml.md", "toml")[0]
    (tmp_path / "campaign.toml").write_text(text, encoding="utf-8")
    run = sd.Campaign.open(tmp_path).ask(context={"wet": 40})
    assert run["conc"] * run["passes"] <= 2.5
    assert isinstance(run["passes"], int)


@pytest.mark.parametrize(
    ("study", "runs"),
    [
        ("smoothness", 40),
        ("noise", 24),
        ("nonstationary", 30),
        ("likelihood", 30),
        ("valley", 24),
        ("flow", 14),
    ],
)
@pytest.mark.slow
def test_the_case_studies(study, runs, sondage, monkeypatch, capsys):
    x = np.linspace(0, 3, 20)
    np.savez("map.npz", x=x, y=x, value=np.abs(np.sin(x**2) + x[:, None]))
    words = ["map.npz"] * (study not in ("valley", "flow")) + ["--runs", str(runs), "--seeds", "1"]
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(sys, "argv", [study, *words, "--figure", "figure.png"])
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(ROOT / "examples" / f"{study}.py")
    assert re.search(r"\d\.\d", capsys.readouterr().out)
    assert Path("figure.png").stat().st_size > 5000


def test_every_page_is_listed_and_every_link_leads_somewhere():
    pages = {page: page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md")}
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert all(f"(docs/{page.name})" in readme for page in pages)
    for page, text in (pages | {ROOT / "README.md": readme}).items():
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            headings = re.findall(r"^#+ (.*)", pages.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert not anchor or anchor in anchors, (page.name, name, anchor)
