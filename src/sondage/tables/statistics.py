"""The statistics that people put under a table, and the words that they label them with."""

import re
from collections.abc import Callable, Sequence

import numpy as np

Statistic = Callable[[Sequence[float]], Sequence[float]]  # each value that the word may stand for


def _spreads(values: Sequence[float]) -> list[float]:
    sd, mean = float(np.std(values, ddof=1)), float(np.mean(values)) or np.nan
    return [sd, float(np.std(values)), sd**2, sd / len(values) ** 0.5, sd / mean, 100 * sd / mean]


# These are no names for a sample or a person.
PLAIN: dict[str, Statistic] = {
    r"(grand |sub)?totals?|sum|summe": lambda values: [sum(values)],
    r"mean|average|avg|mittelwert|moyenne": lambda values: [sum(values) / len(values)],
    r"median": lambda values: [float(np.median(values))],
    r"std?\.? ?dev(\.?[sp])?|standard (deviation|error)|variance|%? ?rsd|stabw": _spreads,
}
# These may be.
DOUBLE: dict[str, Statistic] = {
    r"max(imum)?": lambda values: [max(values)],
    r"min(imum)?": lambda values: [min(values)],
    r"best|worst": lambda values: [max(values), min(values)],
    r"sd|std|sem|cv": _spreads,
    r"(?-i:n)|count": lambda values: [len(values)],
}
WORDS = "|".join(f"(?:{words})" for words in PLAIN | DOUBLE)
LABEL = re.compile(rf"(.{{1,20}}? )??(?P<word>{WORDS})[.:]*([ (].{{0,40}})?", re.IGNORECASE)


def named(word: str, among: dict[str, Statistic]) -> Statistic | None:
    fitting = (each for words, each in among.items() if re.fullmatch(words, word, re.IGNORECASE))
    return next(fitting, None)
