"""Sondage decides which experiment to run next."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from sondage import inference as inference
    from sondage.analysis.arrays import fit as fit
    from sondage.analysis.fit import Fit as Fit
    from sondage.campaign.campaign import Campaign as Campaign
    from sondage.decide import acquisitions as acquisitions
    from sondage.decide.conclusions import Best as Best
    from sondage.decide.conclusions import FoundRegion as FoundRegion
    from sondage.decide.costs import Travel as Travel
    from sondage.decide.stopping import Advice as Advice
    from sondage.decide.stopping import Stop as Stop
    from sondage.decide.strategies.level_set import Region as Region
    from sondage.decide.strategies.mapping import Map as Map
    from sondage.decide.strategies.optimum import Maximize as Maximize
    from sondage.decide.strategies.optimum import Minimize as Minimize
    from sondage.decide.strategies.target import Target as Target
    from sondage.errors import Exhausted as Exhausted
    from sondage.errors import NoneWithinLimits as NoneWithinLimits
    from sondage.errors import RunFailed as RunFailed
    from sondage.errors import SondageError as SondageError
    from sondage.gp import kernels as kernels
    from sondage.gp import means as means
    from sondage.gp import noise as noise
    from sondage.gp.priors import LogNormal as LogNormal
    from sondage.gp.priors import Normal as Normal
    from sondage.gp.priors import Uniform as Uniform
    from sondage.inference.model import Model as Model
    from sondage.own import acquisition as acquisition
    from sondage.own import kernel as kernel
    from sondage.own import mean as mean
    from sondage.own import noise_variance as noise_variance
    from sondage.results import Estimate as Estimate
    from sondage.results import Result as Result
    from sondage.results import Run as Run
    from sondage.space.variables import Choice as Choice
    from sondage.space.variables import Context as Context
    from sondage.space.variables import Integer as Integer
    from sondage.space.variables import Levels as Levels
    from sondage.space.variables import Real as Real
    from sondage.surrogate.checkup import Checks as Checks
    from sondage.surrogate.drift import Drift as Drift
    from sondage.surrogate.mixture import Prediction as Prediction

# Names load on first use, so that `import sondage` and `sondage --help` do not wait for SciPy.
_NAMES = {
    "analysis.arrays": ["fit"],
    "surrogate.checkup": ["Checks"],
    "analysis.fit": ["Fit"],
    "campaign.campaign": ["Campaign"],
    "results": ["Estimate", "Result", "Run"],
    "decide.conclusions": ["Best", "FoundRegion"],
    "decide.costs": ["Travel"],
    "decide.strategies.level_set": ["Region"],
    "decide.strategies.mapping": ["Map"],
    "decide.strategies.optimum": ["Maximize", "Minimize"],
    "decide.strategies.target": ["Target"],
    "decide.stopping": ["Advice", "Stop"],
    "errors": ["Exhausted", "NoneWithinLimits", "RunFailed", "SondageError"],
    "gp.priors": ["LogNormal", "Normal", "Uniform"],
    "surrogate.drift": ["Drift"],
    "surrogate.mixture": ["Prediction"],
    "inference.model": ["Model"],
    "own": ["acquisition", "kernel", "mean", "noise_variance"],
    "space.variables": ["Choice", "Context", "Integer", "Levels", "Real"],
}
_MODULES = ["decide.acquisitions", "gp.kernels", "gp.means", "gp.noise", "inference"]
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
_HOMES |= {module.rpartition(".")[2]: module for module in _MODULES}


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sondage' has no attribute {name!r}")
    home = import_module(f"sondage.{_HOMES[name]}")
    return home if _HOMES[name] in _MODULES else getattr(home, name)


if not TYPE_CHECKING:  # a type checker would take any misspelt name for a lazy one
    __getattr__ = _load
