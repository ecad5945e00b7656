"""Noack and Reyes' Figure 3: only a non-stationary model knows where its errors are."""

import numpy as np
from scipy import stats
from studies import Grid, finish, options, panels

import sondage as sd

given = options(__doc__, runs=1000)
grid = Grid(given)
known = grid.sample(given.runs)
models = {
    "Stationary": sd.Model(kernel="matern32", outliers="none"),
    "Equation 9": sd.Model(
        kernel=sd.kernels.Nonstationary(size=given.runs * 282 // 1000), outliers="none"
    ),
    "Varying signal": sd.Model(kernel="varying-signal", outliers="none"),
    "Varying length": sd.Model(kernel="varying-length", outliers="none"),
    "Default": None,
}

figure, axes = panels(2, 3)
for (name, model), panel in zip(models.items(), axes.flat[1:], strict=True):
    found = sd.fit(grid.points[known], grid.values[known], model=model).predict(grid.points)
    errors, sds = np.abs(found.mean - grid.values), np.hypot(found.sd, found.noise_sd)
    rank = stats.spearmanr(found.sd[~known], errors[~known])[0]
    score = stats.norm.logpdf(errors, scale=sds)[~known].mean()
    error = np.sqrt(np.mean(errors[~known] ** 2))
    print(f"{name}: rank correlation {rank:.2f}, error {error:.3g}, log score {score:.2f}")
    style = {"vmin": 0, "vmax": grid.values.std() / 2, "cmap": "magma"}
    grid.show(panel, found.sd, f"{name}: predicted error", **style)
grid.show(axes[0, 0], errors, "The default's true error", **style)
finish(figure, given)
