"""Noack and Reyes' Figure 2: fixed, learnt and measured noise, steered by the largest variance."""

import numpy as np
from studies import Grid, finish, options, panels

import sondage as sd

given = options(__doc__, runs=400, seeds=5)
grid = Grid(given)
left, right = grid.ranges["x"]


def noise_sd(x):
    """From 3 % of the map's spread on the left to 60 % on the right."""
    return grid.values.std() * (0.03 + 0.57 * ((x - left) / (right - left)) ** 2)


def campaign(noise, seed):
    rng = np.random.default_rng(seed)

    def measure(run):
        reading = {"v": rng.normal(grid.at(run), noise_sd(run["x"]))}
        return reading | ({"v_sd": noise_sd(run["x"])} if noise == "measured" else {})

    model = sd.Model(kernel="matern32", noise=noise, outliers="none")
    mapped = sd.Campaign(grid.ranges, sd.Map("v"), model=model, acquisition="variance", seed=seed)
    mapped.run(measure, given.runs)
    return mapped.runs, mapped.predict(grid.table)


noises = {
    "Fixed at 1 %": sd.noise.Fixed(0.01 * np.abs(grid.values).mean()),
    "Learnt": "learnt",
    "Measured": "measured",
    "Learnt field": "field",
}
figure, axes = panels(2, 3, height=3)
grid.show(axes[0, 0], grid.values, "The truth")
grid.show(axes[1, 0], noise_sd(grid.table["x"]), "The noise's standard deviation", cmap="magma")
for (name, noise), panel in zip(noises.items(), axes.flat[[1, 2, 4, 5]], strict=True):
    scores = []
    for seed in range(given.seeds):
        runs, found = campaign(noise, seed)
        error = np.sqrt(np.mean((found.mean - grid.values) ** 2)) / grid.values.std()
        held = np.mean((found.low <= grid.values) & (grid.values <= found.high))
        scores.append([error, held, np.mean(runs.x > (left + right) / 2)])
    error, held, noisy = np.mean(scores, axis=0)
    print(f"{name}: error {error:.3f}, coverage {held:.0%}, runs in the noisy half {noisy:.0%}")
    grid.show(panel, found.mean, name, vmin=grid.values.min(), vmax=grid.values.max())
    panel.plot(runs.x, runs.y, "r.", markersize=2)
finish(figure, given)
