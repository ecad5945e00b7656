"""Each product behind the same three calls: ask, tell and recommend. Each starts in its own way.

`ask` takes a count, and the rows of a table that are still available or None. It gives a list of
settings. `tell` also takes settings that were not asked for.
"""

import logging

import numpy as np
import pandas as pd
from problems import encode
from scipy.stats import qmc

START = 5  # runs that Ax spends by default: the centre, then Sobol points


class Sondage:
    """Default settings, and the budget."""

    def __init__(self, problem, exact, seed):
        import sondage as sd

        self.noise = {"y_sd": 0} if exact else {}
        self.campaign = sd.Campaign(
            problem.variables,
            sd.Maximize("y"),
            rules=[" + ".join(problem.variables) + " == 1"] if problem.is_mixture else [],
            candidates=problem.candidates,
            initial_runs=problem.starts or None,
            stop=sd.Stop(runs=problem.runs),
            seed=seed,
        )

    def ask(self, count, available):
        return [dict(run) for run in self.campaign.ask(count, among=available)]

    def tell(self, settings, reading):
        self.campaign.tell({**settings, "y": reading, **self.noise})

    def recommend(self):
        return self.campaign.best().at


class Peer:
    """Keeps the runs. A product that takes no list of rows gets the nearest one to its wish."""

    def __init__(self, problem, exact, seed):
        self.problem, self.variables, self.exact, self.seed = (
            problem,
            problem.variables,
            exact,
            seed,
        )
        self.choices = {n: d for n, d in self.variables.items() if isinstance(d, list)}
        self.rows, self.readings = [], []
        self.prepare()

    def prepare(self):
        pass

    def tell(self, settings, reading):
        self.rows.append(settings)
        self.readings.append(reading)

    def nearest(self, point, available):
        gaps = np.linalg.norm(encode(self.variables, available) - np.ravel(point), axis=1)
        return available.iloc[gaps.argmin()].to_dict()

    def from_free(self, settings):
        """For a product with no equality: Optuna's advice, which is uniform on the mixtures."""
        if not self.problem.is_mixture:
            return dict(settings)
        parts = -np.log(np.clip([settings[name] for name in self.variables], 1e-12, 1 - 1e-12))
        return dict(zip(self.variables, (parts / parts.sum()).tolist(), strict=True))


class BoTorch(Peer):
    """Started as Ax starts it. SingleTaskGP and qLogNEI, and at the end the mean's maximum."""

    def prepare(self):
        import torch

        torch.manual_seed(self.seed)
        shares = qmc.Sobol(len(self.variables), seed=self.seed).random(8)[:START]
        shares[0] = 0.5
        self.start = [self.from_free(self._at(row)) for row in shares]

    def _at(self, shares):
        settings = dict(zip(self.variables, shares.tolist(), strict=True))
        return settings | {n: d[int(settings[n] * len(d))] for n, d in self.choices.items()}

    def decode(self, point):
        columns, settings = iter(np.clip(point, 0, 1).tolist()), {}
        for name in self.variables:
            if levels := self.choices.get(name):
                settings[name] = levels[int(np.argmax([next(columns) for _ in levels]))]
            else:
                settings[name] = next(columns)
        return settings

    def model_class(self):
        from botorch.models import SingleTaskGP

        return SingleTaskGP

    def fit(self):
        import torch
        from botorch.fit import fit_gpytorch_mll
        from gpytorch.mlls import ExactMarginalLogLikelihood

        x = torch.tensor(encode(self.variables, self.rows))
        y = torch.tensor(self.readings, dtype=torch.float64)[:, None]
        variance = torch.full_like(y, 1e-6 * y.var().item()) if self.exact else None
        model = self.model_class()(x, y, variance)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model, x

    def maximise(self, acquisition, count=1):
        import torch
        from botorch.optim import optimize_acqf, optimize_acqf_discrete

        if self.choices:  # beside three numbers at most, which a fine sample covers
            shares = qmc.Sobol(len(self.variables), seed=len(self.rows)).random(4096)
            pool = encode(self.variables, [self._at(row) for row in shares])
            pool[2048:] = np.clip(1.2 * pool[2048:] - 0.1, 0, 1)  # some on the bounds
            pool = torch.tensor(np.vstack([pool, encode(self.variables, self.rows)]))
            points, _ = optimize_acqf_discrete(acquisition, count, pool)
            return [self.decode(point) for point in points.numpy()]
        size = len(self.variables)
        box = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, size)
        total = [(torch.arange(size), box[1], 1.0)] if self.problem.is_mixture else None
        points, _ = optimize_acqf(
            acquisition, box, count, 10, 512, equality_constraints=total, sequential=True
        )
        return [self.decode(point) for point in points.numpy()]

    def ask(self, count, available):
        import torch
        from botorch.acquisition.logei import qLogNoisyExpectedImprovement
        from botorch.optim import optimize_acqf_discrete

        if first := self.start[len(self.rows) :][:count]:
            rest = count - len(first)
            return first + (self._chosen(rest, first) if rest else [])
        if available is None:
            return self._chosen(count, [])
        rows = torch.tensor(encode(self.variables, available))
        point, _ = optimize_acqf_discrete(qLogNoisyExpectedImprovement(*self.fit()), 1, rows)
        return [self.nearest(point.numpy(), available)]

    def _chosen(self, count, pending):
        import torch
        from botorch.acquisition.logei import qLogNoisyExpectedImprovement

        waiting = torch.tensor(encode(self.variables, pending)) if pending else None
        return self.maximise(qLogNoisyExpectedImprovement(*self.fit(), X_pending=waiting), count)

    def recommend(self):
        from botorch.acquisition import PosteriorMean

        model, x = self.fit()
        if self.problem.candidates is not None:
            return self.rows[int(model.posterior(x).mean.argmax())]
        return self.maximise(PosteriorMean(model))[0]


class RelevancePursuit(BoTorch):
    def model_class(self):
        from botorch.models.robust_relevance_pursuit_model import (
            RobustRelevancePursuitSingleTaskGP,
        )

        return RobustRelevancePursuitSingleTaskGP


class Ax(Peer):
    """`Client` with its defaults. A mixture's last part is what the others leave."""

    def prepare(self):
        from ax.api.client import Client
        from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

        logging.disable(logging.WARNING)
        self.free = list(self.variables)[: -1 if self.problem.is_mixture else None]
        parameters = [
            ChoiceParameterConfig(name, self.choices[name], "str", is_ordered=False)
            if name in self.choices
            else RangeParameterConfig(name, self.variables[name], "float")
            for name in self.free
        ]
        total = [" + ".join(self.free) + " <= 1"] if self.problem.is_mixture else None
        self.client = Client(random_seed=self.seed)
        self.client.configure_experiment(parameters, parameter_constraints=total)
        self.client.configure_optimization("y")
        self.client.configure_generation_strategy(initialization_random_seed=self.seed)

    def whole(self, settings):
        left = [name for name in self.variables if name not in self.free]
        return dict(settings) | {name: max(1 - sum(settings.values()), 0) for name in left}

    def ask(self, count, available):
        trials = self.client.get_next_trials(count)
        return [self.whole(settings) | {"run": trial} for trial, settings in trials.items()]

    def tell(self, settings, reading):
        self.client.complete_trial(
            settings["run"], {"y": (reading, 0.0) if self.exact else reading}
        )

    def recommend(self):
        return self.whole(self.client.get_best_parameterization()[0])


class BayBE(Peer):
    """`Campaign` with its defaults, and the posterior mean's maximum at the end."""

    def prepare(self):
        from baybe import Campaign
        from baybe.constraints import ContinuousLinearConstraint
        from baybe.parameters import CategoricalParameter, NumericalContinuousParameter
        from baybe.searchspace import SearchSpace
        from baybe.targets import NumericalTarget
        from baybe.utils.random import set_random_seed

        set_random_seed(self.seed)
        parameters = [
            CategoricalParameter(name, domain)
            if name in self.choices
            else NumericalContinuousParameter(name, domain)
            for name, domain in self.variables.items()
        ]
        total = []
        if self.problem.is_mixture:
            total = [ContinuousLinearConstraint(list(self.variables), "=", rhs=1.0)]
        space = SearchSpace.from_product(parameters, total)
        self.campaign = Campaign(space, NumericalTarget("y").to_objective())

    def ask(self, count, available):
        return self.campaign.recommend(count).to_dict("records")

    def tell(self, settings, reading):
        self.campaign.add_measurements(pd.DataFrame([settings | {"y": reading}]))

    def recommend(self):
        from baybe.recommenders import BotorchRecommender

        made, chooser = self.campaign, BotorchRecommender(acquisition_function="PM")
        best = chooser.recommend(1, made.searchspace, made.objective, made.measurements)
        return best.iloc[0].to_dict()


class Optuna(Peer):
    """GPSampler and `best_params`."""

    def prepare(self):
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        start = {"n_startup_trials": 1} if self.problem.starts else {}
        sampler = optuna.samplers.GPSampler(
            seed=self.seed, deterministic_objective=self.exact, **start
        )
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.distributions = {
            name: CategoricalDistribution(d) if name in self.choices else FloatDistribution(*d)
            for name, d in self.variables.items()
        }

    def ask(self, count, available):
        from optuna.trial import TrialState

        trials = [self.study.ask(self.distributions) for _ in range(count)]
        if available is None:
            return [self.from_free(trial.params) | {"run": trial.number} for trial in trials]
        # The row that is measured differs from the suggestion, so it is told as its own trial.
        self.study.tell(trials[0], state=TrialState.FAIL)
        return [self.nearest(encode(self.variables, [trials[0].params]), available)]

    def tell(self, settings, reading):
        from optuna.trial import create_trial

        if "run" in settings:
            self.study.tell(settings["run"], reading)
        else:
            told = create_trial(params=settings, distributions=self.distributions, value=reading)
            self.study.add_trial(told)

    def recommend(self):
        return self.from_free(self.study.best_params)


class Hebo(Peer):
    """`HEBO` with its defaults, and `best_x`. It minimises."""

    def prepare(self):
        import torch
        from hebo.design_space.design_space import DesignSpace
        from hebo.optimizers.hebo import HEBO

        torch.manual_seed(self.seed)
        np.random.seed(self.seed)  # noqa: NPY002 (HEBO draws from the global generator)
        parameters = [
            {"name": name, "type": "cat", "categories": domain}
            if name in self.choices
            else {"name": name, "type": "num", "lb": domain[0], "ub": domain[1]}
            for name, domain in self.variables.items()
        ]
        self.hebo = HEBO(DesignSpace().parse(parameters), scramble_seed=self.seed)

    def ask(self, count, available):
        return [self.from_free(r) | {"run": r} for r in self.hebo.suggest(count).to_dict("records")]

    def tell(self, settings, reading):
        self.hebo.observe(pd.DataFrame([settings["run"]]), np.array([[-reading]]))

    def recommend(self):
        return self.from_free(self.hebo.best_x.iloc[0].to_dict())


class GpCAM(Peer):
    """For tables and timing: the default kernel with a learnt noise, trained at each step."""

    def prepare(self):
        np.random.seed(self.seed)  # noqa: NPY002 (gpCAM draws from the global generator)
        self.gp = None

    def train(self):
        from gpcam import GPOptimizer

        x, y = encode(self.variables, self.rows), np.array(self.readings)
        y = (y - y.mean()) / (y.std() or 1.0)
        bounds = [[1e-2, 1e2]] + [[1e-2, 1e1]] * x.shape[1] + [[1e-6, 1.0]]
        if self.gp is None:
            self.gp = GPOptimizer(
                x,
                y,
                init_hyperparameters=np.full(len(bounds), 0.5),
                noise_function=lambda x, h: np.full(len(x), h[-1]),
            )
        else:
            self.gp.tell(x, y, append=False)
        self.gp.train(hyperparameter_bounds=np.array(bounds))
        return x

    def ask(self, count, available):
        self.train()
        box = np.array(list(self.variables.values())) if available is None else None
        where = box if available is None else list(encode(self.variables, available))
        point = self.gp.ask(where, acquisition_function="noisy expected improvement")["x"]
        if available is None:
            return [dict(zip(self.variables, np.ravel(point).clip(0, 1).tolist(), strict=True))]
        return [self.nearest(point, available)]

    def recommend(self):
        x = self.train()
        return self.rows[int(np.argmax(self.gp.posterior_mean(x)["m(x)"]))]


COMPETITORS = {
    "sondage": Sondage,
    "ax": Ax,
    "baybe": BayBE,
    "botorch": BoTorch,
    "pursuit": RelevancePursuit,
    "optuna": Optuna,
    "hebo": Hebo,
    "gpcam": GpCAM,
}
