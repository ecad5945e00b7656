"""What an earlier campaign does for a new one, when it is related and when it is not."""

import argparse
import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import sondage as sd

NAMES, EARLIER, MARKS, NOISE = ["a", "b", "c", "d"], 30, (5, 10, 20, 30), 0.02


def hill(centre, widths):
    """Of height 1, on a broad base."""

    def height(at):
        squared = sum(((at[k] - c) / w) ** 2 for k, c, w in zip(NAMES, centre, widths, strict=True))
        return 0.7 * np.exp(-squared / 2) + 0.3 / (1 + squared / 8)

    return height


def regrets(history, seed):
    rng = np.random.default_rng(seed)
    centre, widths = rng.uniform(0.15, 0.85, 4), rng.uniform(0.15, 0.4, 4)
    shifted, other = (
        hill(centre + rng.normal(0, 0.06, 4), widths),
        hill(rng.uniform(0.15, 0.85, 4), widths[::-1]),
    )
    truth, earlier = (
        hill(centre, widths),
        {"related": lambda at: 0.1 + 0.7 * shifted(at), "unrelated": other},
    )
    earlier["opposite"] = lambda at: 1 - truth(at)
    variables = dict.fromkeys(NAMES, (0, 1)) | {"substrate": sd.Context(["old", "new"])}
    campaign, found = (
        sd.Campaign(
            variables,
            sd.Maximize("y"),
            seed=seed,
        ),
        [],
    )
    if history in earlier:
        campaign.run(
            lambda run: rng.normal(earlier[history](run), NOISE),
            EARLIER,
            context={"substrate": "old"},
        )
    for runs in np.diff(MARKS, prepend=0):
        campaign.run(lambda run: rng.normal(truth(run), NOISE), runs, context={"substrate": "new"})
        found.append(1 - truth(campaign.best().at))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    seeds = range(parser.parse_args().seeds)
    print(f"| Earlier campaign | {' | '.join(map(str, MARKS))} |\n{'|---' * (len(MARKS) + 1)}|")
    for history in ("none", "related", "unrelated", "opposite"):
        found = 100 * np.array([regrets(history, seed) for seed in seeds])
        errors = found.std(axis=0) / np.sqrt(len(found))
        cells = (
            f"{mean:.1f} ± {error:.1f}"
            for mean, error in zip(found.mean(axis=0), errors, strict=True)
        )
        print(f"| {history} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
