"""The routing figures: python -m benchmarks.routing FOLDER [COST...]

FOLDER holds train.jsonl and test.jsonl, as docs/guides/route.md describes them.
"""

import argparse
from pathlib import Path

from psllite._util.progress import silent
from psllite.experts.routing import comparison, read_log


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("costs", nargs="*", type=float, default=[0.0007, 0.0012])
    arguments = parser.parse_args()
    training, test = (read_log(arguments.folder / f"{name}.jsonl") for name in ("train", "test"))
    points = comparison.curve(training, test, None, silent, arguments.costs)
    print(comparison.table([*points, *comparison.baselines(training, test)]))


if __name__ == "__main__":
    main()
