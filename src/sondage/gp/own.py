"""Users' own functions are called, checked and differentiated here."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.frame import Columns, Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Parameters, Theta, count
from sondage.gp.priors import Prior
from sondage.parts import Own

Points = tuple[np.ndarray, np.ndarray]  # codes, and which of their rows each entry is at

STEPS = np.array([[-1e-5], [1e-5]])  # in z, for central differences
FARTHEST = 30  # in z, which is infinite at the end of a prior's range
LEAST_PADDING = 4096  # entries, so that all small problems share one compilation by JAX


class NotFinite(SondageError):  # noqa: N818
    """A search may step back from this; anywhere else it is the user's to mend."""


def parameters(own: Own, prefix: str = "") -> Parameters:
    return {prefix + name: Parameter(prior, rugged=True) for name, prior in own.options.items()}


def call(own: Own, shape: tuple[int, ...], *arguments: Any, **values: Any) -> np.ndarray:
    """The function's result, as finite numbers of the given shape."""
    hint = " It is given arrays that broadcast, and its hyperparameters as keywords."
    with checks.blaming(f"The {own.role} {own.label}", hint), np.errstate(all="ignore"):
        returned = own(*arguments, **values)
    try:
        result = np.broadcast_to(np.asarray(returned).astype(float, casting="same_kind"), shape)
    except (TypeError, ValueError):
        raise SondageError(
            f"The {own.role} {own.label} must return a real number for each point that it is "
            f"given, but returned {type(returned).__name__} of shape {np.shape(returned)}."
        ) from None
    if not np.isfinite(result).all():
        first = tuple(np.argwhere(~np.isfinite(result))[0])
        at = ", ".join(f"{k} = {np.broadcast_to(v, shape)[first]:g}" for k, v in values.items())
        where = f", with {at}" if at else ""
        raise NotFinite(f"The {own.role} {own.label} gave {result[first]}{where}.")
    return result


def formula(own: Own, frame: Frame, points: Sequence[Points], prefix: str = "") -> Formula:
    """The function at each entry, in the user's units. It has an argument for each of `points`."""
    x, rows = points[0]
    entries = len(rows)
    if entries and _is_jax(own, frame, x, len(points)):
        return _by_jax(own, frame, points, entries, prefix)
    columns = [Columns(frame, *where) for where in points]

    def evaluate(theta: Theta) -> Evaluated:
        values = {name: theta[prefix + name] for name in own.options}

        def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
            by_theta = {}
            for name, prior in own.options.items():
                if isinstance(prior, Prior):
                    # Steps in the prior's own terms suit any unit, and stay inside its range.
                    z = np.clip(prior.standard(values[name]), -FARTHEST, FARTHEST)
                    ends = prior.value(z + STEPS)
                    below, above = call(own, (2, entries), *columns, **values | {name: ends})
                    by_theta[prefix + name] = (above - below) @ gradient / (np.ptp(ends) or 1)
            return by_theta

        shape = count(theta), entries
        return Evaluated(call(own, shape, *columns, **values) if entries else np.empty(shape), vjp)

    return evaluate


def _is_jax(own: Own, frame: Frame, x: np.ndarray, arguments: int) -> bool:
    """A function that is written in jax.numpy returns a JAX array."""
    if (jax := sys.modules.get("jax")) is None:
        return False
    middle = {
        name: prior.value(np.zeros((1, 1))) if isinstance(prior, Prior) else np.full((1, 1), prior)
        for name, prior in own.options.items()
    }
    try:
        with np.errstate(all="ignore"):
            return isinstance(own(*[Columns(frame, x[:1])] * arguments, **middle), jax.Array)
    except Exception:
        return False  # the real call will say what is wrong


def _by_jax(own: Own, frame: Frame, points: Sequence[Points], entries: int, prefix: str) -> Formula:
    """JAX compiles anew for each shape, so entries and members are padded to a few sizes."""
    import jax

    def padded(size: int, least: int) -> np.ndarray:
        return np.arange(max(least, 1 << (size - 1).bit_length())) % size

    padding = padded(entries, LEAST_PADDING)
    columns = [Columns(frame, x, rows[padding]) for x, rows in points]

    def evaluate(theta: Theta) -> Evaluated:
        members = padded(count(theta), 1)
        values = {name: theta[prefix + name][members] for name in own.options}

        def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
            weights = np.pad(gradient, (0, len(padding) - entries))
            with jax.enable_x64(True):
                by_theta = jax.grad(lambda at: (own(*columns, **at) * weights).sum())(values)
            return {prefix + name: np.asarray(by)[0] for name, by in by_theta.items()}

        with jax.enable_x64(True):
            result = call(own, (len(members), len(padding)), *columns, **values)
        return Evaluated(result[: count(theta), :entries], vjp)

    return evaluate
