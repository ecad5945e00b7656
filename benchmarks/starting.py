"""From the start of a process to a suggestion after 40 runs, for each product in turn."""

import compileall
import os
import subprocess
import sys
import tempfile
import time

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import sondage as sd

DATA = "import numpy as np; data = np.load('runs.npy'); x, y = data[:, :4], data[:, 4]\n"
PEERS = {
    "gpCAM": """
from gpcam import GPOptimizer
model = GPOptimizer(x, y)
model.train()
model.ask(np.tile([0.0, 1.0], (4, 1)), acquisition_function="expected improvement")
""",
    "Optuna": """
import optuna
ranges = dict.fromkeys("abcd", optuna.distributions.FloatDistribution(0, 1))
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GPSampler())
for point, value in zip(x, y):
    params = dict(zip(ranges, point))
    study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=value))
study.ask(ranges)
""",
    "BoTorch": """
import torch
from botorch.acquisition import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
model = SingleTaskGP(torch.tensor(x), torch.tensor(y)[:, None])
fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
bounds = torch.tensor([[0.0] * 4, [1.0] * 4], dtype=torch.double)
optimize_acqf(qLogNoisyExpectedImprovement(model, torch.tensor(x)), bounds, 1, 10, 512)
""",
}


def main():
    compileall.compile_dir(sd.__path__[0], quiet=1)  # as pip has done for the peers
    rng, seconds = np.random.default_rng(0), {}
    x = rng.random((40, 4))
    y = np.cos(4 * (x - 0.35)).sum(axis=1) + rng.normal(0, 0.1, 40)
    programs = {
        "`import sondage`": ["-c", "import sondage"],
        "`sondage --help`": ["-m", "sondage", "--help"],
        "`sondage ask`": ["-m", "sondage", "ask"],
    } | {name: ["-c", DATA + code] for name, code in PEERS.items()}
    for _ in range(7):
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/runs.npy", np.column_stack([x, y]))
            campaign = sd.Campaign(dict.fromkeys("abcd", (0, 1)), sd.Maximize("y"), path=folder)
            campaign.tell([dict(zip("abcdy", row, strict=True)) for row in np.column_stack([x, y])])
            for name, words in programs.items():
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, *words], cwd=folder, check=True, capture_output=True
                )
                seconds.setdefault(name, []).append(time.perf_counter() - start)
    print(f"| {' | '.join(seconds)} |\n{'|---' * len(seconds)}|")
    print(f"| {' | '.join(f'{np.median(each):.2f} s' for each in seconds.values())} |")


if __name__ == "__main__":
    main()
