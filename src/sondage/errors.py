"""The exceptions."""


class SondageError(ValueError):
    """A mistake in what Sondage was given. The message says what to do about it."""


class Exhausted(SondageError):  # noqa: N818
    """Nothing is left to try."""
