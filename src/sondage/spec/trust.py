"""The folders whose code this user lets run. The record is kept outside them, as they get sent."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from platformdirs import user_config_path

from sondage import durable
from sondage.errors import SondageError

MARK = "user.sondage"  # an extended attribute, which no archive or mail carries


def is_trusted(folder: Path) -> bool:
    try:
        return _record(folder).read_bytes() == _identity(folder)
    except OSError:
        return False


def grant(folder: Path) -> None:
    if not is_trusted(folder):
        with suppress(AttributeError, OSError):
            os.setxattr(folder, MARK, uuid4().hex.encode())
        durable.replace(_record(folder), _identity(folder))


def grant_if_possible(folder: Path) -> None:
    """For one that was made here. Most name no code, so a read-only home is no reason to fail."""
    with suppress(SondageError):
        grant(folder)


def revoke(folder: Path) -> None:
    _record(folder).unlink(missing_ok=True)


def _record(folder: Path) -> Path:
    name = sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    return user_config_path("sondage", appauthor=False) / "trusted" / name


def _identity(folder: Path) -> bytes:
    """Another folder that takes its place is not trusted.

    Only Linux gives a removed folder's number to the next one, and only Linux needs the mark.
    """
    mark = b""
    with suppress(AttributeError, OSError):
        mark = os.getxattr(folder, MARK)
    return b"%s\n%d %s\n" % (os.fsencode(folder.resolve()), folder.stat().st_ino, mark)
