"""Checks on users' values, with the messages that every layer shares."""

import math
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Real
from typing import Any

from sondage.errors import SondageError


def finite(value: object, what: str) -> float:
    # A float is tried first, since the abstract class is ten times as slow to ask.
    if isinstance(value, bool) or not isinstance(value, (float, Real)) or not math.isfinite(value):
        raise SondageError(f"{what} must be a finite number, not {value!r}.")
    return float(value)


def positive(value: object, what: str) -> float:
    if (number := finite(value, what)) <= 0:
        raise SondageError(f"{what} must be above 0, not {number:g}.")
    return number


def whole(value: object, what: str, least: float = -math.inf) -> int:
    number = finite(value, what)
    if not number.is_integer() or number < least:
        limit = f" of at least {least:g}" if math.isfinite(least) else ""
        raise SondageError(f"{what} must be a whole number{limit}, not {value!r}.")
    return int(value) if isinstance(value, int) else int(number)


def parsed(value: Any, what: str) -> float:
    """A number, or the text of one. NaN and infinities pass: their meaning is the caller's."""
    try:
        return float("" if isinstance(value, bool) else value)
    except (TypeError, ValueError, OverflowError):
        raise SondageError(f"{what} must be a number, not {value!r}.") from None


def settle_band(band: Any) -> None:
    """Checks a frozen dataclass's `above` and `below`, and makes a missing one infinite."""
    for name, open_end in (("above", -math.inf), ("below", math.inf)):
        given = getattr(band, name)
        object.__setattr__(
            band, name, open_end if given in (None, open_end) else finite(given, name)
        )
    if math.isinf(band.above) and math.isinf(band.below):
        raise SondageError("Give below, above, or both for what lies between.")
    if band.above >= band.below:
        raise SondageError(f"Nothing is both above {band.above:g} and below {band.below:g}.")


def shown(value: float, uncertainty: float) -> str:
    """With three digits, or as many more as two of the uncertainty need."""
    sharpness = abs(value) / uncertainty if uncertainty else 0.0
    digits = min(max(3, math.ceil(math.log10(max(sharpness, 1))) + 1), 15)
    return f"{float(f'{value:.{digits}g}'):.15g}"


@contextmanager
def within(place: str) -> Iterator[None]:
    """Adds the place to the message of a user's error."""
    try:
        yield
    except SondageError as error:
        raise type(error)(f"{place}: {error}") from None


@contextmanager
def blaming(function: str, hint: str = "") -> Iterator[None]:
    """An error inside a user's function is the user's to mend, so it says whose it is."""
    try:
        yield
    except SondageError:
        raise
    except Exception as error:
        raise SondageError(f"{function} raised {type(error).__name__}: {error}.{hint}") from error


def like(value: object, kind: Any, what: str, example: str) -> None:
    if not isinstance(value, kind):
        raise SondageError(f"{what} must be like {example}, not {value!r}.")


def plain(word: str) -> str:
    """As a person would compare it: whatever its case, spacing or coding of accents."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().replace("\u200b", "").split())


def text(value: object, what: str) -> None:
    if not isinstance(value, str):
        raise SondageError(f"{what} must be text, not {value!r}.")


def listed(values: Any, what: str) -> tuple[Any, ...]:
    if isinstance(values, str | Mapping | set) or not isinstance(values, Iterable):
        raise SondageError(f"{what} must be a list, not {values!r}.")
    return tuple(values)


def among(name: object, known: Collection[str], what: str) -> str:
    """The name, if it is known; otherwise an error that offers the nearest spelling."""
    if isinstance(name, str) and name in known:
        return name
    folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    hint = f' Did you mean "{folded[nearest[0]]}"?' if nearest else ""
    options = f"one of {', '.join(known)}" if known else "allowed here"
    raise SondageError(f'{what} "{name}" is not {options}.{hint}')
