"""Optional packages."""

import importlib
from types import ModuleType

from psllite.errors import MissingExtraError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}; "
            f'in a clone of psllite, run: pip install ".[{extra}]"'
        ) from error
