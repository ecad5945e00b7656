"""The exceptions."""


class SondageError(ValueError):
    """A mistake in what Sondage was given. The message says what to do about it."""


class Exhausted(SondageError):  # noqa: N818
    """Nothing is left to try."""


class NoneWithinLimits(SondageError):  # noqa: N818
    """There is no best yet, because no run keeps to the limits on its results."""


class RunFailed(Exception):  # noqa: N818
    """Raised by a measuring function, to record its run as failed and go on with the next."""

    def __init__(self, reason: str = "", cause: str = "instrument") -> None:
        super().__init__(reason)
        self.cause = cause
