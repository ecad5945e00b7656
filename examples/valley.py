"""Noack and Reyes' Figure 5: three acquisitions on a valley, and the default for a region."""

import numpy as np
from studies import finish, options, panels

import sondage as sd

given = options(__doc__, runs=100, seeds=10, needs_map=False)
LEVEL = -0.5


def depth(at):
    bend = at["y"] - 0.5 - 0.25 * np.sin(6 * at["x"])
    return 0.2 * np.cos(7 * at["y"] + 3 * at["x"]) - (0.8 + 0.5 * at["x"]) * np.exp(
        -(bend**2) / 0.02
    )


acquisitions = {
    "Variance": "variance",
    "Lower confidence bound": sd.acquisitions.LowerConfidenceBound(sds=3),
    "Equation 11": sd.acquisitions.Probability(below=LEVEL),
    "Default": None,
}
x, y = np.meshgrid(*[np.linspace(0, 1, 100)] * 2)
everywhere = {"x": x.ravel(), "y": y.ravel()}
truth = depth(everywhere)
figure, axes = panels(1, 4, height=3.6)
for (name, acquisition), panel in zip(acquisitions.items(), axes, strict=True):
    scores = []
    for seed in range(given.seeds):
        goal = sd.Region("depth", below=LEVEL)
        campaign = sd.Campaign({"x": (0, 1), "y": (0, 1)}, goal, acquisition=acquisition, seed=seed)
        campaign.run(depth, given.runs)
        runs, mean = campaign.runs, campaign.predict(everywhere).mean
        within = np.sqrt(np.mean((mean - truth)[truth < LEVEL] ** 2))
        scores.append(
            [np.mean(runs.depth < LEVEL), within, np.mean((mean < LEVEL) != (truth < LEVEL))]
        )
    inside, within, misplaced = np.mean(scores, axis=0)
    print(
        f"{name}: {inside:.0%} of runs inside, error there {within:.3f}, misplaced {misplaced:.2%}"
    )
    panel.contourf(x, y, truth.reshape(x.shape), 20)
    panel.contour(x, y, truth.reshape(x.shape), [LEVEL], colors="white")
    panel.plot(runs.x, runs.y, "r.", markersize=4)
    panel.set(title=name, xticks=[], yticks=[])
finish(figure, given)
