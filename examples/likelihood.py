"""Noack and Reyes' Figure 4: slices of the likelihood, and the eigenvalues of its Hessian."""

import numpy as np
from studies import Grid, finish, options, panels

import sondage as sd

given = options(__doc__, runs=1000, seeds=3)
grid = Grid(given)
known = grid.sample(given.runs)


def trained(kernel, starts):
    model = sd.Model(kernel=kernel, outliers="none", inference=sd.inference.Optimize(starts))
    belief = sd.fit(grid.points[known], grid.values[known], model=model)
    for found in belief.optima:
        print(
            f"{len(found.values)} hyperparameters: {found.kind} at {found.log_posterior:.1f}, "
            f"from {found.starts} of {starts} starts, {found.saddles_escaped} saddles escaped; "
            f"eigenvalues {found.eigenvalues[-1]:.3g} to {found.eigenvalues[0]:.3g}; "
            f"{len(found.unpinned)} not pinned down"
        )
    return belief


def sliced(axes, belief, title, **ranges):
    (first, across), (second, up) = ranges.items()
    heights = np.array([[belief.log_likelihood({first: a, second: b}) for a in across] for b in up])
    axes.contourf(across, up, -np.log10(1 + heights.max() - heights), 20)
    axes.plot(*(belief.optima[0].values[name] for name in ranges), "r+")
    axes.set(title=title, xlabel=first, ylabel=second)


def around(belief, name, factor):
    return belief.optima[0].values[name] * np.geomspace(1 / factor, factor, 21)


simple = trained("matern32", 8)
flexible = trained(sd.kernels.Nonstationary(size=given.runs * 282 // 1000), given.seeds)
figure, axes = panels(2, 2, height=3.2)
sliced(
    axes[0, 0], simple, "Stationary", **{k: around(simple, k, 3) for k in ("signal", "length[x0]")}
)
ranges = {"width": around(flexible, "width", 1.3), "length[x0]": around(flexible, "length[x0]", 3)}
sliced(axes[0, 1], flexible, "Equation 9", **ranges)
sliced(
    axes[1, 1], flexible, "Equation 9", **{f"height[{i}]": np.linspace(-2, 2, 21) for i in (0, 1)}
)
axes[1, 0].semilogy(-flexible.optima[0].eigenvalues, ".")
axes[1, 0].axhline(1, color="grey")
axes[1, 0].set(title="Equation 9: minus the eigenvalues", ylabel="1 is the prior alone")
finish(figure, given)
