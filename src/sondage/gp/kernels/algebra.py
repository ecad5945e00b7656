"""A kernel is a covariance with named hyperparameters, and so are sums and products of kernels."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Parameters, Theta
from sondage.gp.pairs import Diagonal, Pairs
from sondage.gp.priors import LogNormal, Prior
from sondage.parts import base, named, part

SIGNAL = Parameter(LogNormal(1.3, 0.6), amplitude=True)  # in spreads of the readings
SHARE = LogNormal(0.5, 1.5)  # the signal of what explains only a part, perhaps a very small one
LEAST_EXPONENT = -100  # well above the subnormal numbers, on which arithmetic is many times slower


@base("kernel")
class Kernel(ABC):
    @abstractmethod
    def parameters(self, frame: Frame) -> Parameters: ...

    @abstractmethod
    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        """The covariance of each pair. What does not depend on theta is worked out only once."""

    def variance(self, theta: Theta, x: np.ndarray, frame: Frame) -> np.ndarray:
        return self.between(Diagonal(x), frame)(theta).values

    @property
    def label(self) -> str:
        """What its hyperparameters' names begin with in a sum or a product."""
        return type(self).__name__.lower()

    def __add__(self, other: Any) -> "Sum":
        return Sum((*_operands(self, Sum), *_operands(other, Sum)))

    def __mul__(self, other: Any) -> "Product":
        return Product((*_operands(self, Product), *_operands(other, Product)))


def variables(on: Any) -> tuple[str | int, ...]:
    """One variable or a list of them, by name or by position."""
    return (on,) if isinstance(on, str | int) else checks.listed(on, "on")


def clipped_exp(exponent: np.ndarray) -> np.ndarray:
    """It overwrites its argument."""
    return np.exp(np.maximum(exponent, LEAST_EXPONENT, out=exponent), out=exponent)


def with_signal(shape: Evaluated, theta: Theta) -> Evaluated:
    """signal² × the shape."""
    signal = theta["signal"]

    def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
        by_theta = {name: signal[0] ** 2 * by for name, by in shape.vjp(gradient).items()}
        return by_theta | {"signal": 2 * signal[0] * (shape.values[0] @ gradient)}

    return Evaluated(signal**2 * shape.values, vjp)


def as_share(parameters: Parameters) -> Parameters:
    return {k: replace(p, prior=SHARE) if p == SIGNAL else p for k, p in parameters.items()}


@dataclass(frozen=True)
class _Combination(Kernel):
    of: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        kernels = tuple(part(kernel, "kernel") for kernel in checks.listed(self.of, "of"))
        if len(kernels) < 2:
            raise SondageError(f"A {self.label} needs at least two kernels.")
        object.__setattr__(self, "of", kernels)

    @property
    def _prefixes(self) -> list[str]:
        labels = [kernel.label for kernel in self.of]
        return [
            f"{label}{labels[: i + 1].count(label) if labels.count(label) > 1 else ''}."
            for i, label in enumerate(labels)
        ]

    def _named(self, each: list[dict[str, Any]]) -> dict[str, Any]:
        pairs = zip(self._prefixes, each, strict=True)
        return {prefix + name: value for prefix, own in pairs for name, value in own.items()}

    def _evaluated(self, formulas: list[Formula], theta: Theta) -> list[Evaluated]:
        return [
            formula({k.removeprefix(prefix): v for k, v in theta.items() if k.startswith(prefix)})
            for prefix, formula in zip(self._prefixes, formulas, strict=True)
        ]


def _operands(kernel: Any, kind: type[_Combination]) -> tuple[Any, ...]:
    return kernel.of if isinstance(kernel, kind) else (kernel,)


@named("kernel", "sum")
class Sum(_Combination):
    """A sum models independent effects, each with its own size."""

    def parameters(self, frame: Frame) -> Parameters:
        return self._named([as_share(kernel.parameters(frame)) for kernel in self.of])

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        formulas = [kernel.between(pairs, frame) for kernel in self.of]

        def covariance(theta: Theta) -> Evaluated:
            terms = self._evaluated(formulas, theta)
            return Evaluated(
                reduce(operator.add, (term.values for term in terms)),
                lambda gradient: self._named([term.vjp(gradient) for term in terms]),
            )

        return covariance


@named("kernel", "product")
class Product(_Combination):
    """A product is high only where every factor is. One gives the size; the others are shapes."""

    def parameters(self, frame: Frame) -> Parameters:
        each = [kernel.parameters(frame) for kernel in self.of]
        signals = [[name for name in own if name.split(".")[-1] == "signal"] for own in each]
        # A user's covariance has its size built in, so it is the one to give it.
        stated = [
            any(own[name].amplitude and not isinstance(own[name].prior, Prior) for name in names)
            for own, names in zip(each, signals, strict=True)
        ]
        sized = stated.index(True) if any(stated) else 0
        for i, (own, names) in enumerate(zip(each, signals, strict=True)):
            if i != sized:
                own |= {name: replace(own[name], amplitude=False) for name in names}
                own[names[0]] = Parameter(1.0)
        return self._named(each)

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        formulas = [kernel.between(pairs, frame) for kernel in self.of]

        def covariance(theta: Theta) -> Evaluated:
            factors = self._evaluated(formulas, theta)

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                others = ([f.values[0] for f in factors if f is not one] for one in factors)
                by_factor = [reduce(operator.mul, rest, gradient) for rest in others]
                return self._named([f.vjp(by) for f, by in zip(factors, by_factor, strict=True)])

            return Evaluated(reduce(operator.mul, (factor.values for factor in factors)), vjp)

        return covariance
