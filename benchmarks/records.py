"""models/dedupe beside Splink: quality, calibration, time and memory, and growth.

    python -m benchmarks.records FOLDER [--splink PYTHON]
    python -m benchmarks.records --sizes 10000 100000 [--splink PYTHON]

FOLDER holds records.tsv and truth.tsv; with --sizes the records are synthetic. PYTHON has Splink.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

from benchmarks import processes
from benchmarks.processes import Record

_MODEL = Path(__file__).parents[1] / "models" / "dedupe"
_SPLINK = Path(__file__).with_name("records_splink.py")
_THRESHOLD = "0.9"


def probabilities(source: str, target: str) -> None:
    """Write the model's probability for each candidate pair."""
    from psllite import records

    _, model, store = runpy.run_path(str(_MODEL / "dedupe.py"))["dedupe"](records.read(source))
    found = model.marginals(store)["People"].to_pandas(["a", "b", "kind"])
    found[found.pop("kind") == "same"].to_csv(target, sep="\t", index=False)


def quality(clusters: str, pairs: str | None, truth: str) -> Record:
    """The calibration error is the mean gap between probability and truth, over ten bins."""
    from psllite import records

    found: Record = records.scores(clusters, truth)
    if pairs:
        person = records.read(truth).set_index("id").cluster
        a, b, p = (cells for _, cells in records.read(pairs).items())
        p = p.astype(float)
        miss = p - (a.map(person) == b.map(person))
        gaps = miss.groupby((p * 10).clip(upper=9).astype(int)).sum()
        found |= {"brier": (miss**2).mean(), "calibration_error": gaps.abs().sum() / len(p)}
    return found


def count(source: str) -> int:
    from psllite import records

    blocks = runpy.run_path(str(_MODEL / "dedupe.py"))["BLOCKS"]
    return len(records.candidates(records.read(source), blocks))


def compare(folder: Path, scratch: Path, splink: str | None, calibrate: bool) -> None:
    source, out = str(folder / "records.tsv"), scratch / "out"
    print(f"{source}: {processes.call('records.count', source):,} candidate pairs")
    runs = {"psllite": ([sys.executable, str(_MODEL / "dedupe.py"), source, f"{out}.ours"], "ours")}
    if splink:
        runs["Splink"] = [splink, str(_SPLINK), source, str(out), _THRESHOLD], _THRESHOLD
    for name, (command, suffix) in runs.items():
        run = processes.run(command)
        if calibrate and name == "psllite":
            processes.call("records.probabilities", source, f"{out}.pairs")
        pairs = f"{out}.pairs" if calibrate else None
        found = processes.call("records.quality", f"{out}.{suffix}", pairs, folder / "truth.tsv")
        figures = ", ".join(f"{key} {value:.3f}" for key, value in found.items())
        print(f"  {name}: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--sizes", type=int, nargs="*", default=[])
    parser.add_argument("--splink", metavar="PYTHON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if arguments.folder:
            compare(arguments.folder.resolve(), scratch, arguments.splink, calibrate=True)
        for size in arguments.sizes:
            folder = scratch / f"synthetic-{size}"
            processes.run([sys.executable, str(_MODEL / "generate.py"), str(size), str(folder)])
            compare(folder, scratch, arguments.splink, calibrate=False)


if __name__ == "__main__":
    main()
