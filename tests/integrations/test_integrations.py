"""The how-tos for other tools run, and the regressor is one of scikit-learn's."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator
from test_docs import blocks

import sondage as sd
from sondage.integrations.sklearn import Regressor

HOW_TOS = blocks("docs/integrations.md", "python")


@pytest.mark.parametrize("code", [code for code in HOW_TOS if "from xopt" not in code])
def test_the_how_tos(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    if "libensemble" in code:  # it goes on from the first
        exec(HOW_TOS[0].partition("generator = ")[0], names)
    exec(code, names)
    assert re.search(r"\d\.\d", capsys.readouterr().out)
    if "libensemble" in code:
        statuses = sd.Campaign.open("ensemble-runs").table(doubts=False)["status"]
        assert statuses[:14] == ["done"] * 14
        assert set(statuses[14:]) <= {"cancelled"}


def test_no_host_is_imported_unasked():
    code = (
        "import sys, sondage, sondage.integrations.blop; sondage.Campaign, sondage.fit;"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "scipy" in loaded
    assert not loaded & {"blop", "bluesky", "gest_api", "optuna", "sklearn", "torch"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.slow
def test_scikit_learns_own_checks():
    check_estimator(Regressor())


def test_the_regressor_passes_on_names_noise_model_and_seed():
    @sd.kernel(reach=sd.LogNormal(1.0, 0.5))
    def along_time(a, b, *, reach):
        return np.exp(-abs(a["time"] - b["time"]) / reach)

    x = pd.DataFrame({"idle": np.arange(12) % 3, "time": np.linspace(0, 3, 12)})
    y, model, new = np.sin(x["time"]), sd.Model(kernel=along_time), x + 0.1
    mean, spread = Regressor(model, seed=3).fit(x, y, 0.01).predict(new, return_std=True)
    direct = sd.fit(x, y, 0.01, model, 3).predict(new)
    assert (mean, spread) == (pytest.approx(direct.mean), pytest.approx(direct.sd))
