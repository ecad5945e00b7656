"""Woods and Waite's flow example on a simulated reactor: EGU against expected improvement."""

import numpy as np
from studies import finish, options, panels

import sondage as sd
from sondage.simulators.flow import flow_campaign, true_yield

given = options(__doc__, runs=23, seeds=60, needs_map=False)
spec = flow_campaign(None, 0).spec
MYOPIC = sd.acquisitions.EGU(look_ahead=False)  # as on the slides
INITIAL, NOISE, BAD_RUN, BAD_READING = 12, 2.0, 14, 0.35


def progress(acquisition, outliers, spoilt, seed):
    """The true yield at the best settings, after each run from the initial design on."""
    campaign = sd.Campaign(
        spec.variables,
        spec.goal,
        rules=spec.rules,
        acquisition=acquisition,
        model=sd.Model(outliers=outliers),
        initial_runs=INITIAL,
        seed=seed,
    )
    noise = NOISE * np.random.default_rng(seed).normal(size=given.runs + 1)

    def measure(run):
        share = BAD_READING if spoilt and run["run"] == BAD_RUN else 1
        return share * (true_yield(run) + noise[run["run"]])

    steps = [INITIAL] + [1] * (given.runs - INITIAL)
    return [campaign.run(measure, runs) and true_yield(campaign.best().at) for runs in steps]


methods = {
    "EGU": (MYOPIC, "spike-and-tail"),
    "EGU, Student-t": (MYOPIC, "student-t"),
    "EGU, no outlier model": (MYOPIC, "none"),
    "EI": ("expected-improvement", "spike-and-tail"),
    "EI, no outlier model": ("expected-improvement", "none"),
}
figure, axes = panels(1, 2, height=3.4)
for spoilt, panel in zip((False, True), axes, strict=True):
    title = f"Run {BAD_RUN} reads far too low" if spoilt else "No outlier"
    for name, method in methods.items():
        yields = np.array([progress(*method, spoilt, seed) for seed in range(given.seeds)])
        error = yields[:, -1].std() / np.sqrt(given.seeds)
        print(f"{title}; {name}: {yields[:, -1].mean():.2f} ± {error:.2f}")
        panel.plot(range(INITIAL, given.runs + 1), yields.mean(axis=0), label=name)
    panel.set(title=title, xlabel="Runs", ylabel="True yield at the best settings / %")
axes[1].sharey(axes[0])
axes[0].legend(fontsize="small")
finish(figure, given)
