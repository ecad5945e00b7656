"""Packages in which a new module needs no mention anywhere else."""

from importlib import import_module
from pkgutil import iter_modules


def load_modules(package: str) -> None:
    """Each enters what it defines as it is imported."""
    for module in iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
