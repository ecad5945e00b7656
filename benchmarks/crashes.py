"""Kill a loop at random moments, and check that no result is lost and no run dosed twice."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from crashing import audit, killed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    rng, said = random.Random(0), ""
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
        for _ in range(parser.parse_args().kills):
            said += killed(folder, rng.uniform(0, 0.12))
            runs = audit(folder, said)
    print(
        f"{said.count('kept')} results acknowledged and none lost: {dict(Counter(runs['status']))}"
    )


if __name__ == "__main__":
    main()
