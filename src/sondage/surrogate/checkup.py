"""A checkup is the sanity checks that close Noack and Reyes' paper."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import bdtr, chdtr, chdtrc, ndtr

from sondage.gp.links import RootOfCounts
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood
from sondage.surrogate.learnt import Hyperparameter

RARE = 0.01  # a finding is reported if chance would give it less often than this
R_HAT, EFFECTIVE_SIZE = 1.05, 100  # the most and the least, for chains that have mixed
LEAST_COVERAGE = 0.93  # that the 95 % intervals are tested against
USELESS = 0.95  # of the readings' spread: a larger error is hardly better than their mean's
LISTED = 12  # items in a line
FEW_COUNTS = 4  # on average: replicates of fewer are not tested
TIES_BELOW = 10_000  # counts: two readings of fewer are equal by chance over 0.3 % of the time


@dataclass(frozen=True)
class Replicates:
    """`ratio` is replicates' scatter over the stated standard deviation; None if that was 0."""

    ratio: float | None
    degrees_of_freedom: int
    agree: bool


@dataclass(frozen=True)
class LeaveOneOut:
    """This sums up each sound reading as the others predict it, noise included."""

    error: float  # root mean square
    spread: float  # the error of predicting their mean, for comparison
    coverage: float  # of the 95 % intervals
    readings: int


@dataclass(frozen=True)
class Checks:
    duplicates: list[list[int]]
    missing: dict[int, str]
    outliers: dict[int, float]
    replicates: Replicates | None
    leave_one_out: LeaveOneOut
    hyperparameters: dict[str, Hyperparameter]
    unit: str

    @property
    def problems(self) -> list[str]:
        """What deserves a look, in words."""
        found = [
            f"Runs {_listed(runs)} have the same settings and the same reading. Recorded twice?"
            for runs in self.duplicates
        ]
        by_lack = sorted(self.missing, key=self.missing.__getitem__)
        for lack, runs in groupby(by_lack, self.missing.get):
            found.append(f"{lack}: run {_listed(runs)}.")
        if self.outliers:
            found.append(f"Suspicious, and down-weighted: run {_listed(self.outliers)}.")
        if self.replicates and not self.replicates.agree:
            ratio = self.replicates.ratio
            found.append(
                f"Replicates scatter {ratio:.2g} times as much as their stated noise. Was a "
                "variance given for an sd, or the reverse?"
                if ratio is not None
                else "Replicates that are stated to be exact differ."
            )
        left_out = self.leave_one_out
        held = round(left_out.coverage * left_out.readings)
        if bdtr(held, left_out.readings, LEAST_COVERAGE) < RARE:
            found.append("The intervals are too narrow. Try a rougher kernel, or other noise.")
        if left_out.error > USELESS * left_out.spread:
            found.append("The model predicts hardly better than the readings' mean.")
        if unmixed := [name for name, h in self.hyperparameters.items() if _is_unmixed(h)]:
            found.append(f"The chains have not mixed in {_listed(unmixed)}. Ask for more draws.")
        return found

    def __str__(self) -> str:
        left_out, replicates = self.leave_one_out, self.replicates
        lines = self.problems or ["No duplicates, missing values, outliers or other problems."]
        if replicates and replicates.agree:
            lines.append(
                f"Replicates agree with their stated noise ({replicates.ratio:.2g} times it)."
            )
        error = f"{left_out.error:.3g} {self.unit}".strip()
        lines += [
            f"Leave-one-out error: {error}, against a spread of {left_out.spread:.3g}. "
            f"The 95 % intervals hold {100 * left_out.coverage:.0f} % of "
            f"{left_out.readings} readings.",
            "Hyperparameters, with 95 % intervals:",
        ]
        width = max(map(len, self.hyperparameters), default=0)
        for shared, group in groupby(self.hyperparameters.items(), lambda h: h[0].split("[")[0]):
            members = list(group)
            first_name, _ = members[0]
            if len(members) > LISTED and first_name.endswith("[0]"):
                pinned = sum(h.pinned for _, h in members)
                lines.append(f"  {shared:<{width}}  {len(members)} values, {pinned} pinned down")
            else:
                lines += [f"  {name:<{width}}  {_shown(h)}" for name, h in members]
        return "\n".join(lines)


def _is_unmixed(h: Hyperparameter) -> bool:
    return (h.r_hat or 1) > R_HAT or (h.effective_size or math.inf) < EFFECTIVE_SIZE


def _listed(items: Iterable[object]) -> str:
    words = list(map(str, items))
    rest = f" and {len(words) - LISTED} more" if len(words) > LISTED else ""
    return ", ".join(words[:LISTED]) + rest


def _shown(h: Hyperparameter) -> str:
    value, low, high = h.shown()
    mixing = f", R-hat {h.r_hat:.2f}, effective size {h.effective_size:.0f}" if h.r_hat else ""
    loose = "" if h.pinned else ", not pinned down"
    return f"{value} {h.unit}".strip() + f" ({low} to {high}){mixing}{loose}"


def checkup(
    belief: Belief,
    runs: np.ndarray,
    hyperparameters: dict[str, Hyperparameter],
    missing: dict[int, str],
) -> Checks:
    doubts = belief.outlier_probability[belief.suspicious].tolist()
    return Checks(
        duplicates=sorted(runs[twins].tolist() for twins in _duplicates(belief.likelihood)),
        missing=missing,
        outliers=dict(zip(runs[belief.suspicious].tolist(), doubts, strict=True)),
        replicates=_replicates(belief.likelihood),
        leave_one_out=_leave_one_out(belief),
        hyperparameters=hyperparameters,
        unit=belief.members.process.frame.unit,
    )


def _are_few_counts(likelihood: Likelihood, runs: np.ndarray, few: float = FEW_COUNTS) -> bool:
    """These often tie, and their roots scatter less than the model allows."""
    link = likelihood.process.frame.link
    if not isinstance(link, RootOfCounts):
        return False
    return bool(link.inverse(likelihood.readings.y[runs]).mean() < few * link.quantum)


def _duplicates(likelihood: Likelihood) -> list[np.ndarray]:
    """Exact readings are meant to repeat themselves."""
    readings = likelihood.readings
    found = []
    for runs in readings.replicates:
        noisy = np.sort(runs[(readings.variance[runs] != 0) & (readings.sides[runs] == 0)])
        values, counts = np.unique(readings.y[noisy], return_counts=True)
        if not _are_few_counts(likelihood, runs, TIES_BELOW):
            found += [noisy[readings.y[noisy] == value] for value in values[counts > 1]]
    return found


def _replicates(likelihood: Likelihood) -> Replicates | None:
    """A two-sided χ² test of each setting's readings about their weighted mean."""
    readings = likelihood.readings
    total, degrees = 0.0, 0
    for repeats in readings.replicates:
        runs = repeats[readings.sides[repeats] == 0]
        exact, stated = runs[readings.variance[runs] == 0], runs[readings.variance[runs] > 0]
        if len(exact) and np.ptp(readings.y[exact]):
            return Replicates(None, len(exact) - 1, agree=False)
        if len(stated) > 1 and not _are_few_counts(likelihood, stated):
            y, weights = readings.y[stated], 1 / readings.variance[stated]
            total += weights @ (y - np.average(y, weights=weights)) ** 2
            degrees += len(stated) - 1
    if not degrees:
        return None
    agree = 2 * min(chdtr(degrees, total), chdtrc(degrees, total)) > RARE
    return Replicates(math.sqrt(total / degrees), degrees, bool(agree))


def _leave_one_out(belief: Belief) -> LeaveOneOut:
    likelihood, members, weights = belief.likelihood, belief.members, belief.weights
    sound = ~belief.suspicious & (likelihood.readings.sides == 0)
    sound |= ~sound.any()
    errors, variances = members.leave_one_out()
    response = np.maximum(variances - likelihood.noise(members.theta, belief.cloud.grades), 0)
    ordinary = likelihood.ordinary_noise(members.theta) + members.jitter(members.x)
    below = (weights @ ndtr(errors / np.sqrt(response + ordinary)))[sound]
    unscaled = belief.members.process.frame.unscaled
    read = unscaled(likelihood.y[sound])
    straight = likelihood.bend(members.theta).inverse(likelihood.latent(members.theta).y - errors)
    foretold = unscaled((weights @ straight)[sound])
    return LeaveOneOut(
        error=float(np.sqrt(np.mean((read - foretold) ** 2))),
        spread=float(np.std(read - read[0])),
        coverage=float(np.mean(np.abs(below - 0.5) <= 0.475)),
        readings=int(sound.sum()),
    )
