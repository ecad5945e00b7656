"""The ways in which an instrument turns a generated shape into readings."""

from dataclasses import dataclass

import numpy as np

RUNS = 40
GROSS_SHARE = 0.1
DRIFT = 0.2  # of the best response, over a campaign


@dataclass
class Noise:
    """Normal noise of 1 to 10 % of the range. The truth runs from 0 to 100."""

    shape: object
    rng: np.random.Generator
    sign: int = 1  # −1 if less is better

    def __post_init__(self):
        self.sd = 100 * np.exp(self.rng.uniform(np.log(0.01), np.log(0.1)))
        self.errors = self.rng.normal(size=RUNS + 1)
        self.gross = np.zeros(RUNS + 1, bool)
        self.prepare()

    def prepare(self):
        pass

    def merit(self, x, run):
        """What regret is measured in: from 0 to 1, and more is better."""
        return self.shape(x)

    def truth(self, x, run):
        return self.in_units(self.merit(x, run))

    def in_units(self, merit):
        return 100 * (merit if self.sign > 0 else 1 - merit)

    def noise(self, truth):
        return self.sd

    def read(self, x, run):
        """The reading, and its stated standard deviation if it has one."""
        truth = float(self.truth(x[None], run)[0])
        return truth + self.noise(truth) * self.errors[run], None


class Gross(Noise):
    """A tenth of the readings are also out by 0.3 to 2 ranges."""

    def prepare(self):
        self.gross = self.rng.random(RUNS + 1) < GROSS_SHARE
        blunders = self.rng.choice([-100, 100], RUNS + 1) * self.rng.uniform(0.3, 2, RUNS + 1)
        self.errors += self.gross * blunders / self.sd


class Quiet(Noise):
    """No noise, and nobody says so."""

    def noise(self, truth):
        return 0.0


class Exact(Quiet):
    """No noise, as each reading states."""

    def read(self, x, run):
        return super().read(x, run)[0], 0.0


class Skewed(Noise):
    """The result spans 1.5 to 5 decades, with relative noise. Regret is in its logarithm."""

    def prepare(self):
        self.decades = self.rng.uniform(1.5, 5)

    def truth(self, x, run):
        return 10 ** (self.decades * super().truth(x, run) / 100)

    def noise(self, truth):
        return truth * self.sd / 100


class Drift(Noise):
    """The response changes by a fifth of the range: by a factor, or as a level."""

    def prepare(self):
        self.change = DRIFT * self.rng.choice([-1, -1, 1])
        self.is_factor = self.rng.random() < 0.5

    def progress(self, run):
        return (run - 1) / (RUNS - 1)

    def truth(self, x, run):
        merit, change = self.merit(x, run), self.change * self.progress(run)
        return self.in_units(merit * (1 + change) if self.is_factor else merit + change)


class Moving(Noise):
    """The whole response slides by 0.15 to 0.3 of a range."""

    def prepare(self):
        direction = self.rng.normal(size=self.shape.size)
        self.shift = self.rng.uniform(0.15, 0.3) * direction / np.linalg.norm(direction)

    progress = Drift.progress

    def merit(self, x, run):
        return self.shape(x - self.shift * (self.progress(run) - 1))


class Step(Drift):
    """Between runs 15 and 30 it jumps by 20 to 50 %, or its optimum moves."""

    def prepare(self):
        Moving.prepare(self)
        super().prepare()
        self.at, self.moves = self.rng.integers(15, 31), self.rng.random() < 1 / 3
        self.change *= 0 if self.moves else self.rng.uniform(1, 2.5)

    def progress(self, run):
        return float(run >= self.at)

    def merit(self, x, run):
        return Moving.merit(self, x, run) if self.moves else self.shape(x)


class Censored(Noise):
    """Readings below a limit, which 10 to 50 % of the space is under, come as "<limit"."""

    def prepare(self):
        everywhere = self.truth(self.rng.random((1000, self.shape.size)), 1)
        self.limit = float(np.quantile(everywhere, self.rng.uniform(0.1, 0.5)))

    def read(self, x, run):
        value, _ = super().read(x, run)
        return (f"<{self.limit}" if value < self.limit else value), None


class Counts(Noise):
    """Poisson counts of up to 30 to 1000, each with its root as its error bar."""

    def prepare(self):
        self.most = np.exp(self.rng.uniform(np.log(30), np.log(1000)))

    def truth(self, x, run):
        return 0.5 + self.most * super().truth(x, run) / 100

    def noise(self, truth):
        return np.sqrt(truth)

    def read(self, x, run):
        count = float(self.rng.poisson(self.truth(x[None], run)[0]))
        return count, np.sqrt(count)


CONDITIONS = {
    kind.__name__.lower(): kind
    for kind in (Noise, Gross, Quiet, Exact, Skewed, Drift, Moving, Step, Censored, Counts)
}
