"""Each product behind the same three calls: tell, ask and recommend.

`ask` takes the rows of a table that are still available, or None for a function.
"""

import numpy as np
from problems import encode

import sondage as sd


class Sondage:
    """Default settings."""

    def __init__(self, problem, exact, seed):
        self.noise = {"y_sd": 0} if exact else {}
        self.campaign = sd.Campaign(
            problem.variables,
            sd.Maximize("y"),
            candidates=problem.candidates,
            initial_runs=problem.starts,
            seed=seed,
        )
        self.run = {}

    def tell(self, settings, reading):
        self.campaign.tell({**self.run, **settings, "y": reading, **self.noise})

    def ask(self, available):
        self.run = self.campaign.ask(among=available)
        return {name: value for name, value in self.run.items() if name != "run"}

    def recommend(self):
        return self.campaign.best().at


class Peer:
    """Keeps the runs for a product that takes arrays."""

    def __init__(self, problem, exact, seed):
        self.variables, self.exact, self.seed = problem.variables, exact, seed
        self.rows, self.readings = [], []
        self.on_table = False

    def tell(self, settings, reading):
        self.rows.append(settings)
        self.readings.append(reading)

    def named(self, point):
        return dict(zip(self.variables, np.clip(np.ravel(point), 0, 1).tolist(), strict=True))

    def nearest(self, point, available):
        gaps = np.linalg.norm(encode(self.variables, available) - np.ravel(point), axis=1)
        return available.iloc[gaps.argmin()].to_dict()


class BoTorch(Peer):
    """SingleTaskGP refitted at each step, qLogNEI, and the posterior mean's maximum at the end."""

    def __init__(self, problem, exact, seed):
        import torch

        super().__init__(problem, exact, seed)
        torch.manual_seed(seed)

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

    def maximise(self, acquisition):
        import torch
        from botorch.optim import optimize_acqf

        box = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, len(self.variables))
        point, _ = optimize_acqf(acquisition, box, q=1, num_restarts=10, raw_samples=512)
        return self.named(point.numpy())

    def ask(self, available):
        import torch
        from botorch.acquisition.logei import qLogNoisyExpectedImprovement
        from botorch.optim import optimize_acqf_discrete

        acquisition = qLogNoisyExpectedImprovement(*self.fit())
        if available is None:
            return self.maximise(acquisition)
        self.on_table = True
        choices = torch.tensor(encode(self.variables, available))
        return self.nearest(optimize_acqf_discrete(acquisition, 1, choices)[0].numpy(), available)

    def recommend(self):
        from botorch.acquisition import PosteriorMean

        model, x = self.fit()
        if self.on_table:
            return self.rows[int(model.posterior(x).mean.argmax())]
        return self.maximise(PosteriorMean(model))


class RelevancePursuit(BoTorch):
    def model_class(self):
        from botorch.models.robust_relevance_pursuit_model import (
            RobustRelevancePursuitSingleTaskGP,
        )

        return RobustRelevancePursuitSingleTaskGP


class Optuna(Peer):
    """GPSampler and `best_params`. It takes no list of rows, so it gets the nearest one."""

    def __init__(self, problem, exact, seed):
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        super().__init__(problem, exact, seed)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.GPSampler(
            seed=seed, n_startup_trials=1, deterministic_objective=exact
        )
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self.distributions = {
            name: CategoricalDistribution(d) if isinstance(d, list) else FloatDistribution(*d)
            for name, d in self.variables.items()
        }
        self.trial = None

    def tell(self, settings, reading):
        from optuna.trial import create_trial

        if self.trial is None:
            told = create_trial(params=settings, distributions=self.distributions, value=reading)
            self.study.add_trial(told)
        else:
            self.study.tell(self.trial, reading)
            self.trial = None

    def ask(self, available):
        from optuna.trial import TrialState

        trial = self.study.ask(self.distributions)
        if available is None:
            self.trial = trial
            return trial.params
        # The row that is measured differs from the suggestion, so it is told as its own trial.
        self.study.tell(trial, state=TrialState.FAIL)
        return self.nearest(encode(self.variables, [trial.params]), available)

    def recommend(self):
        return self.study.best_params


class GpCAM(Peer):
    """The default kernel with a learnt noise level, trained at each step; noisy EI."""

    def __init__(self, problem, exact, seed):
        super().__init__(problem, exact, seed)
        np.random.seed(seed)  # noqa: NPY002 (gpCAM draws from the global generator)
        self.gp = None

    def train(self):
        from gpcam import GPOptimizer

        x, y = encode(self.variables, self.rows), np.array(self.readings)
        y = (y - y.mean()) / (y.std() or 1.0)
        bounds = [[1e-2, 1e2]] + [[1e-2, 1e1]] * x.shape[1] + [[1e-6, 1.0]] * (not self.exact)
        if self.gp is None:
            self.gp = GPOptimizer(
                x,
                y,
                init_hyperparameters=np.full(len(bounds), 0.5),
                noise_function=lambda x, h: np.full(len(x), 1e-6 if self.exact else h[-1]),
            )
        else:
            self.gp.tell(x, y, append=False)
        self.gp.train(hyperparameter_bounds=np.array(bounds))
        return x

    def maximise(self, acquisition):
        box = np.array(list(self.variables.values()))
        return self.named(self.gp.ask(box, acquisition_function=acquisition)["x"])

    def ask(self, available):
        self.train()
        acquisition = "expected improvement" if self.exact else "noisy expected improvement"
        if available is None:
            return self.maximise(acquisition)
        self.on_table = True
        choices = list(encode(self.variables, available))
        return self.nearest(self.gp.ask(choices, acquisition_function=acquisition)["x"], available)

    def recommend(self):
        x = self.train()
        if self.on_table:
            return self.rows[int(np.argmax(self.gp.posterior_mean(x)["m(x)"]))]
        return self.maximise("maximum")


COMPETITORS = {
    "sondage": Sondage,
    "botorch": BoTorch,
    "pursuit": RelevancePursuit,
    "optuna": Optuna,
    "gpcam": GpCAM,
}
