"""The tables of docs/benchmarks.md on maps and regions, from the results of mapping.py."""

import numpy as np
from mapping import read
from maps import HELD_OUT


def table(mapper, goal, measure):
    """By map: (seeds, marks)."""
    found = {}
    for line in read(mapper):
        if line["goal"] == goal:
            found.setdefault(line["map"], []).append(line[measure])
    return {name: np.array(rows) for name, rows in found.items()}


def report(goal, measure, peers, floor):
    ours, coverage = table("sondage", goal, measure), table("sondage", goal, "coverage")
    theirs, ratios = [table(peer, goal, measure) for peer in peers], {}
    print(
        f"\n| {goal} | {measure} | {' | '.join(peers)} | coverage |\n{'|---' * (len(peers) + 3)}|"
    )
    for name, values in ours.items():
        final = [max(each[name][:, -1].mean(), floor) for each in (ours, *theirs)]
        ratios[name] = final[0] / np.array(final[1:])
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios[name])
        label = name + " †" * (name.split(",")[0] in HELD_OUT)
        mean, held = values[:, -1].mean(), coverage[name][:, -1].mean()
        print(f"| {label} | {mean:.2%} | {cells} | {held:.1%} |")
    held_out = [name for name in ratios if name.split(",")[0] in HELD_OUT]
    for label, names in (("All", list(ratios)), ("Held out", held_out)):
        means = np.exp(np.log([ratios[name] for name in names]).mean(axis=0))
        print(f"| **{label}** | | {' | '.join(f'**{mean:.2f}**' for mean in means)} | |")


def main():
    report("map", "error", ["gpcam", "raster", "sobol"], floor=1e-3)
    ours, theirs = table("sondage", "map", "error"), table("gpcam", "map", "error")
    early = np.array([ours[name][:, 2].mean() / theirs[name][:, -1].mean() for name in ours])
    ratio, reached = np.exp(np.log(early).mean()), (early < 1).sum()
    print(f"\nAt 150 against gpCAM at 400: {ratio:.2f}; under 1 on {reached}")
    report("region", "misplaced", ["gpcam", "gpcam-straddle", "straddle"], floor=1e-4)


if __name__ == "__main__":
    main()
