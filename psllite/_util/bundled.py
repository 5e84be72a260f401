"""The example models and rule files that ship with the package."""

from pathlib import Path


def bundled(name: str) -> Path:
    """The folder ``models`` or ``ep_rules``: inside an installed package, beside it in a clone."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
