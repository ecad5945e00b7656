"""Opening a folder is not running a program."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sondage as sd

CANARY = "open('ran', 'w').close()\n"
PHYSICS = CANARY + "def slope(x):\n    return 0 * x['x']\n"
SPEC = '[variables]\nx = { low = 0, high = 1 }\n[goal]\nmaximize = "y"\n'
MODEL = '[model]\nmean = "physics:slope"\n'


def received(folder, text=SPEC + MODEL):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "physics.py").write_text(PHYSICS)
    Path(folder, "campaign.toml").write_text(text)


@pytest.mark.parametrize(
    "text",
    [
        SPEC + MODEL,
        'acquisition = "physics:slope"\n' + SPEC,
        'cost = { name = "physics:slope" }\n' + SPEC,
        SPEC + '[model]\nconstraints = ["physics:slope"]\n',
        SPEC + '[model]\nkernel = { name = "sum", of = ["matern32", "physics:slope"] }\n',
        SPEC + '[model]\nmean = "os:abort"\n',
    ],
)
def test_all_that_needs_no_model_works_and_the_rest_says_why_not(text, sondage):
    received("sent", text)
    Path("old.csv").write_text("x,y\n0.2,5\n0.4,7\n")
    for words in (
        ["tell", "x=0.5", "y=1"],
        ["import", "old.csv"],
        ["fix", 1, "y=2"],
        ["runs"],
        ["log"],
        ["export", "out.csv"],
        ["backup", "copy"],
        ["report"],
    ):
        sondage("-C", "sent", *words)
    for folder, *words in (["sent", "ask"], ["sent", "status"], ["copy", "predict", "p.csv"]):
        assert "sondage trust" in sondage("-C", folder, *words, status=2).err
    with pytest.raises(sd.SondageError, match="trust=True"):
        sd.Campaign({"x": (0, 1)}, sd.Maximize("y"), path="sent").ask()
    assert not Path("ran").exists()


def test_trust_is_given_once_outside_the_folder_and_can_be_taken_back(sondage):
    received("sent")
    live = sd.Campaign.open("sent")
    sondage("-C", "sent", "trust")
    assert sorted(file.name for file in Path("sent").iterdir()) == ["campaign.toml", "physics.py"]
    assert live.ask() and Path("ran").exists()
    sondage("-C", "sent", "backup", "own copy")
    sondage("-C", "own copy", "ask")
    shutil.copytree("sent", "mailed")
    sondage("-C", "mailed", "ask", status=2)
    sondage("-C", "sent", "trust", "--revoke")
    sondage("-C", "sent", "ask", status=2)
    sd.Campaign.open("sent", trust=True)
    sondage("-C", "sent", "ask")


@pytest.mark.parametrize("by_init", [False, True])
def test_a_folder_that_was_made_here_needs_no_step_but_one_in_its_place_does(by_init, sondage):
    if by_init:
        sondage("init", "own")
    else:
        sd.Campaign({"x": (0, 1)}, sd.Maximize("y"), path="own")
    received("own")
    sondage("-C", "own", "ask")
    shutil.rmtree("own")
    received("own")
    sondage("-C", "own", "ask", status=2)


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 2)])
def test_a_terminal_is_asked(answer, status, sondage):
    received(".")
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    words = [sys.executable, "-m", "sondage", "ask"]
    done = subprocess.run(words, stdin=terminal, stdout=terminal, stderr=terminal, check=False)
    assert b"names code to run: 'physics:slope'" in os.read(keyboard, 10_000)
    assert (done.returncode, Path("ran").exists()) == (status, not status)
    sondage("ask", status=status)


def test_a_folders_modules_do_not_stand_in_for_the_libraries(sondage):
    received(".")
    for name in ("numpy", "csv", "typer", "json"):
        Path(f"{name}.py").write_text(CANARY)
    subprocess.run([sys.executable, "-m", "sondage", "runs"], check=True, capture_output=True)
    assert not Path("ran").exists()
