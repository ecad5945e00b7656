"""The tables of docs/benchmarks.md on maps and regions, from the results of mapping.py."""

import numpy as np
from mappers import GPCAM_WAYS
from mapping import read
from maps import HELD_OUT


def table(mapper, goal, measure):
    """By map: the mean over seeds at each mark."""
    found = {}
    for line in read(mapper):
        if line["goal"] == goal:
            found.setdefault(line["map"], []).append(line[measure])
    return {name: np.mean(rows, axis=0) for name, rows in found.items()}


def best_ways(ways, goal, measure):
    """By map: the way of driving a peer that ends best, and what it ends with."""
    ends = {}
    for way in ways:
        for name, means in table(way, goal, measure).items():
            ends.setdefault(name, {})[way] = means[-1]
    return {name: min(found.items(), key=lambda pair: pair[1]) for name, found in ends.items()}


def report(goal, measure, peers, floor):
    """`peers` maps each column to its ways. The best way of the first is named."""
    ours, coverage = table("sondage", goal, measure), table("sondage", goal, "coverage")
    theirs = [best_ways(ways, goal, measure) for ways in peers.values()]
    print(f"\n| {goal} | {measure} | way | {' | '.join(peers)} | coverage |")
    print("|---" * (len(peers) + 4) + "|")
    ratios = {}
    for name, means in ours.items():
        ratios[name] = [max(means[-1], floor) / max(peer[name][1], floor) for peer in theirs]
        cells = " | ".join(f"{ratio:.2f}" for ratio in ratios[name])
        label = name + " †" * (name.split(",")[0] in HELD_OUT)
        way = ", ".join(theirs[0][name][0].split("-")[1:]) or "default"
        print(f"| {label} | {means[-1]:.2%} | {way} | {cells} | {coverage[name][-1]:.1%} |")
    held_out = [name for name in ratios if name.split(",")[0] in HELD_OUT]
    for label, names in (("All", list(ratios)), ("Held out", held_out)):
        means = np.exp(np.log([ratios[name] for name in names]).mean(axis=0))
        print(f"| **{label}** | | | {' | '.join(f'**{mean:.2f}**' for mean in means)} | |")


def main():
    designs = {"raster": ["raster"], "sobol": ["sobol"]}
    report("map", "error", {"best": GPCAM_WAYS["map"], "default": ["gpcam"]} | designs, floor=1e-3)
    ours, theirs = table("sondage", "map", "error"), best_ways(GPCAM_WAYS["map"], "map", "error")
    early = np.array([max(ours[name][2], 1e-3) / max(theirs[name][1], 1e-3) for name in ours])
    ratio, reached = np.exp(np.log(early).mean()), (early < 1).sum()
    print(f"\nAt 150 against gpCAM's best at 400: {ratio:.2f}; under 1 on {reached}")
    peers = {"best": GPCAM_WAYS["region"], "default": ["gpcam"], "own": ["straddle"]}
    report("region", "misplaced", peers, floor=1e-4)


if __name__ == "__main__":
    main()
