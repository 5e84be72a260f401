"""Compile the loops ahead of their first use: ``python -m psllite._build``.

The package's build runs this, and ships the code in `cache.BUILT`.
"""

import importlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from psllite.compiled import cache, thread_count
from psllite.compiled.library import Library

_PACKAGE = Path(__file__).parent
_MOST_PROCESSES = 4  # each holds numba and LLVM


def libraries() -> list[Library]:
    """Those of every module that makes one."""
    found: list[Library] = []
    for path in sorted(_PACKAGE.rglob("*.py")):
        if path != Path(__file__) and " = Library(" in path.read_text(encoding="utf-8"):
            parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
            module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
            found += [value for value in vars(module).values() if isinstance(value, Library)]
    return list(dict.fromkeys(found))


def _build(number: int) -> str:
    return libraries()[number].build()


def main() -> None:
    cache.BUILT.mkdir(exist_ok=True)
    with ProcessPoolExecutor(min(thread_count(), _MOST_PROCESSES)) as pool:
        current = set(pool.map(_build, range(len(libraries()))))
    for path in cache.BUILT.glob("*.bin"):
        if path.name not in current:
            path.unlink()


if __name__ == "__main__":
    main()
