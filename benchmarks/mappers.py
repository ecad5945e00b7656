"""The products that map a sample, behind one interface."""

import time
from functools import partial

import numpy as np
from scipy.stats import qmc

import sondage as sd


class Sondage:
    def __init__(self, sample, goal, seed, **options):
        self.sample, self.names = sample, [f"x{i}" for i in range(len(sample.widths))]
        self.arguments = {
            "variables": {
                k: (0, width) for k, width in zip(self.names, sample.widths, strict=True)
            },
            "goal": sd.Map("y") if goal == "map" else sd.Region("y", above=sample.threshold),
            "results": {"y": sd.Result(noise="counts" if sample.noise == "counts" else "")},
            "seed": seed,
        } | options
        self.campaign, self.waits = sd.Campaign(**self.arguments), []

    def result(self, y, variance):
        return {"y": y} if self.sample.noise == "counts" else {"y": y, "y_var": variance}

    def step(self, measure):
        start = time.perf_counter()
        run = self.campaign.ask()
        self.waits.append(time.perf_counter() - start)
        (y,), (variance,) = measure([run[name] for name in self.names])
        self.campaign.tell({"run": run["run"]} | self.result(y, variance))

    def measure_up_to(self, runs, measure):
        while len(self.waits) < runs:
            self.step(measure)

    def tell(self, x, y, variance):
        rows = zip(x.tolist(), y, variance, strict=True)
        self.campaign.tell(
            [dict(zip(self.names, at, strict=True)) | self.result(*read) for at, *read in rows]
        )

    def predict(self, x):
        found = self.campaign.predict(dict(zip(self.names, x.T, strict=True)))
        return found.mean, found.low, found.high


class Straddle(Sondage):
    """Bryan and others' rule, 1.96 sd − |mean − threshold|, on Sondage's own model."""

    def __init__(self, sample, goal, seed):
        def straddle(x, predicted):
            return 1.96 * predicted.sd - np.abs(predicted.mean - sample.threshold)

        super().__init__(sample, goal, seed, acquisition=straddle)


class Raster(Sondage):
    """The centres of about so many cells, as square as can be, and Sondage's model on them."""

    def design(self, runs):
        left, counts = np.array(self.sample.widths, dtype=float), []
        while len(left):
            side = (left.prod() / (runs / np.prod(counts))) ** (1 / len(left))
            counts, left = [round(left[-1] / side), *counts], left[:-1]
        cells = np.stack(np.meshgrid(*map(np.arange, counts)), axis=-1).reshape(-1, len(counts))
        return (cells + 0.5) / counts

    def measure_up_to(self, runs, measure):
        x, self.campaign = self.design(runs) * self.sample.widths, sd.Campaign(**self.arguments)
        self.tell(x, *measure(x))


class Sobol(Raster):
    def design(self, runs):
        return qmc.Sobol(len(self.names), seed=self.arguments["seed"]).random(runs)


class GpCAM:
    """Its default model, with a stated or a fixed noise. By default the variance steers."""

    STARTS, TRAINED_AT = 10, (10, 20, 50, 100, 200, 400, 1000)

    def __init__(self, sample, goal, seed, rule="variance"):
        np.random.seed(seed)  # noqa: NPY002 (gpCAM draws from the global generator)
        self.sample, self.gp = sample, None
        self.acquisition = {"straddle": self.straddle, "spread": self.spread}.get(rule, rule)
        self.box = np.array([[0.0, width] for width in sample.widths])
        self.starts = (
            np.random.default_rng(seed).random((self.STARTS, len(self.box))) * sample.widths
        )

    def scaled(self, y):
        """A reading on the scale that is modelled."""
        return y

    def unscaled(self, modelled):
        return modelled

    def straddle(self, x, _):
        mean, sd = self.moments(x)
        return 1.96 * sd - np.abs(mean - self.scaled(self.sample.threshold))

    def spread(self, x, _):
        """The uncertainty in the readings' own units, which on a log scale favours peaks."""
        mean, sd = self.moments(x)
        return self.unscaled(mean + sd) - self.unscaled(mean - sd)

    def ask(self):
        return self.gp.ask(self.box, acquisition_function=self.acquisition)["x"]

    def tell(self, x, y, variance):
        from gpcam import GPOptimizer

        stated = None if np.isnan(variance).any() else variance
        if self.gp is None:
            self.gp = GPOptimizer(x, y, noise_variances=stated)
        else:
            self.gp.tell(x, y, noise_variances=stated)

    def train(self):
        self.gp.train()

    def step(self, measure):
        x = self.starts if self.gp is None else self.ask()
        self.tell(x, *measure(x))
        if len(self.gp.x_data) in self.TRAINED_AT:
            self.train()

    def measure_up_to(self, runs, measure):
        while self.gp is None or len(self.gp.x_data) < runs:
            self.step(measure)

    def moments(self, x):
        variance = self.gp.posterior_covariance(x, variance_only=True)["v(x)"]
        return self.gp.posterior_mean(x)["m(x)"], np.sqrt(np.maximum(variance, 0))

    def predict(self, x):
        mean, sd = np.hstack([self.moments(part) for part in np.array_split(x, 16)])
        return tuple(map(self.unscaled, (mean, mean - 1.96 * sd, mean + 1.96 * sd)))


class GpCAMNoise(GpCAM):
    """With a noise function, whose level is trained, and bounds that follow the readings."""

    def tell(self, x, y, variance):
        from gpcam import GPOptimizer

        y = self.scaled(y)
        if self.gp is None:
            self.gp = GPOptimizer(
                x,
                y,
                init_hyperparameters=np.sqrt(self.bounds(y).prod(axis=1)),
                noise_function=lambda x, hyperparameters: np.full(len(x), hyperparameters[-1]),
            )
        else:
            self.gp.tell(x, y)

    def bounds(self, y):
        """Of the signal's variance, each length scale and the noise's variance."""
        lengths = np.outer(self.sample.widths, [1e-2, 1e1])
        return np.vstack([y.var() * np.array([1e-2, 1e3]), lengths, y.var() * np.array([1e-8, 1])])

    def train(self):
        bounds = self.bounds(self.gp.y_data)
        start = np.clip(self.gp.hyperparameters, *bounds.T)
        self.gp.train(hyperparameter_bounds=bounds, init_hyperparameters=start)


class GpCAMLog(GpCAMNoise):
    """The same on the logarithm, as its LogGPOptimizer has it, for a map that is all above 0."""

    def scaled(self, y):
        return np.log(np.maximum(y, self.sample.values.min() / 8))  # a count may be 0

    def unscaled(self, modelled):
        return np.exp(modelled)


def steered(rule, models):
    return {f"{name}-{rule}": partial(MODELS[name], rule=rule) for name in models}


MODELS = {"gpcam": GpCAM, "gpcam-noise": GpCAMNoise, "gpcam-log": GpCAMLog}
GPCAM_WAYS = {
    "map": MODELS | steered("gradient", MODELS) | steered("spread", ["gpcam-log"]),
    "region": MODELS | steered("straddle", MODELS),
}
WAYS = {
    "map": {"sondage": Sondage, "raster": Raster, "sobol": Sobol} | GPCAM_WAYS["map"],
    "region": {"sondage": Sondage, "straddle": Straddle} | GPCAM_WAYS["region"],
}
MAPPERS = WAYS["map"] | WAYS["region"]


def applies(mapper, sample, goal):
    if "log" in mapper and sample.values.min() <= 0:
        return False
    return mapper in WAYS[goal] and (goal == "map" or sample.share > 0)
