"""Every ground rule as a line of text."""

from typing import IO

from psllite._util.arrays import Floats
from psllite._util.progress import Progress, silent
from psllite.grounding import Potentials

_BATCH_ROWS = 20_000


def write_ground_rules(
    potentials: Potentials, file: IO[str], values: Floats | None = None, progress: Progress = silent
) -> None:
    """LINQS PSL's three tab-separated columns; with ``values``, the satisfaction as a fourth."""
    file.write("Weight\tSquared?\tRule" + ("\n" if values is None else "\tSatisfaction\n"))
    for block, start in zip(potentials.problem.blocks, potentials.starts.tolist(), strict=False):
        distances = None if values is None else block.distances(values)
        for begin in range(0, len(block), _BATCH_ROWS):
            progress("writing ground rules", start + begin, len(potentials))
            rows = range(start + begin, start + min(begin + _BATCH_ROWS, len(block)))
            for row, rule in enumerate(potentials.ground_rules(rows), begin):
                weight = "." if rule.weight is None else repr(rule.weight)
                met = "" if distances is None else f"\t{1 - distances[row]:.6f}"
                file.write(f"{weight}\t{str(rule.squared).lower()}\t{rule.text}{met}\n")
    file.flush()
