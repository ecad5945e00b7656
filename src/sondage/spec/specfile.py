"""`campaign.toml`: the file that people edit, which is followed as it changes."""

import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sondage import durable, references
from sondage.checks import within
from sondage.errors import SondageError
from sondage.spec import tables, trust
from sondage.spec.columns import matched, with_units
from sondage.spec.specification import Spec
from sondage.spec.tables import CANDIDATES, SECTIONS, text_of, to_table
from sondage.tables import writer
from sondage.tables.text import decoded
from sondage.tables.units import without_unit

NAME = "campaign.toml"
MAX_BYTES = 2**20
UNTRUSTED = (
    'campaign.toml names the code "{}", which is not run because {} is not trusted. The runs can '
    'be listed, told and exported. If you trust whoever sent it, use "sondage trust", or '
    "Campaign.open(path, trust=True)."
)


class SpecFile:
    """A folder's specification, read again whenever it or its list of candidates changes.

    `passed` are the options that a Python program gave, whose functions no import may find.
    """

    def __init__(self, folder: Path, passed: Mapping[str, Any] | None = None) -> None:
        self.folder, self.passed = folder, dict(passed or {})
        self.candidates: Path | None = None
        self.is_trusted = False  # by this process, whatever is on record
        self.withheld: list[str] = []  # code that it names, and that was not run
        self._last: Spec | None = None
        self._read_from: object = None  # the file's bytes and the stamp, when it was last read

    def _stamp(self) -> object:
        listed = self.candidates
        modified = listed.stat().st_mtime_ns if listed and listed.exists() else None
        return modified, bool(self.withheld) and self._may_run()

    def trust(self) -> None:
        _read(self.folder)
        self.is_trusted = True
        trust.grant_if_possible(self.folder)

    def _may_run(self) -> bool:
        return self.is_trusted or trust.is_trusted(self.folder)

    def read(self) -> Spec:
        data = _read(self.folder)
        if self._last is None or self._read_from != (data, self._stamp()):
            self._last, self.withheld = None, []
            with within(NAME):
                arguments = tables.arguments(_table(data), self.folder, self.passed, self._load)
                self.candidates = arguments.get("candidates")
                self._read_from = data, self._stamp()
                self._last = Spec(**arguments)
        return self._last

    def _load(self, reference: str) -> Any:
        if not self._may_run():
            self.withheld.append(reference)
            return references.Absent(reference, UNTRUSTED.format(reference, self.folder))
        try:
            return references.load(reference, self.folder)
        except SondageError as error:
            return references.Absent(reference, f"{NAME}: {error}")

    def require_units_in_candidates(self, names: Collection[str]) -> None:
        """Of variables whose unit is changing: bare numbers in the list could be in either."""
        variables = self.read().variables
        if not (self.candidates and (changing := variables.keys() & names)):
            return
        found = matched(self.candidates, variables)
        for name in sorted(changing & found.used.keys()):
            column = found.used[name]
            if not (without_unit(found.sheet.headings[column]).unit or found.sheet.units[column]):
                raise SondageError(
                    f"The unit of {name} has changed, and {self.candidates.name} does not say "
                    f'which its numbers are in. Give it in the heading, as in "{name} (min)".'
                )

    def rewrite(self, spec: Spec, keys: Collection[str]) -> None:
        """Makes the file say `spec`, whose `keys` are new. Its other lines and comments stay."""
        import tomlkit

        tables.require_storable(spec.goals)
        document: Any = tomlkit.parse(decoded(_read(self.folder))[0])
        old, new = to_table(self.read()), to_table(spec)
        changed = [key for key in new if repr(new[key]) != repr(old[key])]
        for key in changed:
            if key in SECTIONS:
                _rewrite_section(document.setdefault(key, {}), old[key], new[key])
            else:
                document.pop(key, None)
                document.update({} if new[key] in (None, []) else {key: tables.inline(new[key])})
        durable.replace(self.folder / NAME, tomlkit.dumps(document))
        self.passed |= {key: getattr(spec, key) for key in keys}
        self._last = None

    def copy_to(self, folder: Path) -> None:
        """With its modules and its list of candidates, whether or not it can be read."""
        for file in [*self.folder.glob("*.py"), *self.folder.glob(NAME)]:
            durable.replace(folder / file.name, file.read_bytes())
        with suppress(SondageError):
            listed = _table(_read(self.folder)).get("candidates")
            if isinstance(listed, str) and (self.folder / listed).is_file():
                _copy_candidates(self.folder, Path(listed), folder)


def _rewrite_section(section: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    kept = [name for name in section if name in new]
    is_reordered = kept != list(new)[: len(kept)]  # the first goal is the one that a model is for
    for name in [name for name in section if is_reordered or name not in new]:
        del section[name]
    for name, entry in new.items():
        if name not in section or entry != old.get(name):
            section[name] = tables.inline(entry)


def _copy_candidates(source: Path, listed: Path, target: Path) -> None:
    """A list that lies outside the folder is taken in, so that the copy stands alone."""
    import tomlkit

    durable.replace(target / listed.name, (source / listed).read_bytes())
    if str(listed) != listed.name:
        document = tomlkit.parse(decoded(_read(source))[0])
        document["candidates"] = listed.name
        durable.replace(target / NAME, tomlkit.dumps(document))


def _read(folder: Path) -> bytes:
    try:
        with (folder / NAME).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise SondageError(f'There is no {NAME} in {folder}. "sondage init" writes one.') from None
    except OSError as error:
        raise SondageError(f"{folder / NAME} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SondageError(f"{NAME} is over the limit of {MAX_BYTES // 2**20} MB.")
    return data


def _table(data: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(decoded(data)[0])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SondageError(f"{error}.") from None


def write(folder: Path, spec: Spec) -> None:
    tables.require_storable(spec.goals)
    if spec.candidates is not None:
        listed = folder / CANDIDATES
        if not listed.exists():
            writer.write_table(listed, with_units(spec.candidate_columns(), spec.described))
        elif not np.array_equal(spec.candidate_points(listed), spec.candidates):
            raise SondageError(f"{listed} exists with other rows. Move it first.")
    durable.replace(folder / NAME, text_of(spec))


def require_agreement(given: Spec, keys: list[str], stored: Spec, folder: Path) -> None:
    """Refuse arguments, named by `keys`, that differ from the folder's specification."""
    ours, theirs = to_table(given), to_table(stored)
    differences = []
    if "rules" in keys:
        keys = [*keys, "python_rules"]
    for key in keys:
        here, there = ours[key], theirs[key]
        if key in ("variables", "results"):
            pairs = {f"{key}.{name}": (here.get(name), there.get(name)) for name in here | there}
        else:
            pairs = {key: (here, there)}
        differences += [f"{k} is {a} here and {b} there" for k, (a, b) in pairs.items() if a != b]
    compares_candidates = "candidates" in keys and not differences
    if compares_candidates and given.candidate_columns() != stored.candidate_columns():
        differences.append("the candidates differ")
    if differences:
        raise SondageError(
            f"The arguments differ from the campaign in {folder}: {'; '.join(differences)}. "
            f"To change the campaign, edit {folder / NAME}. To take it as it is, use Campaign.open."
        )
