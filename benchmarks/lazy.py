"""Entity resolution with transitivity over all triples, on synthetic records.

python -m benchmarks.lazy squared 2000
python -m benchmarks.lazy hard 2000
python -m benchmarks.lazy squared 50000 --lazy-targets
"""

import json
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.processes import run

_TRANSITIVE = "Same(A, B) & Same(B, C) & (A != C) -> Same(A, C)"
RULES = {
    "squared": f"2.0: {_TRANSITIVE} ^2",
    "linear": f"2.0: {_TRANSITIVE}",
    "hard": f"{_TRANSITIVE} .",
}


def similarities(records: int, noisy: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Entities have 8 records on average. Four in five of their pairs look alike, and each record
    looks like two strangers. If ``noisy``, every other pair has a small similarity too."""
    random = np.random.default_rng(0)
    entity = np.sort(random.integers(0, max(records // 8, 1), records))
    pairs = [
        (np.flatnonzero(entity[gap:] == entity[:-gap]), gap) for gap in range(1, min(records, 30))
    ]
    left = np.concatenate([firsts for firsts, _ in pairs])
    right = np.concatenate([firsts + gap for firsts, gap in pairs])
    seen = random.random(len(left)) < 0.8
    strangers = np.sort(random.integers(0, records, (2, records)), axis=0)
    others = np.triu_indices(records if noisy else 0, 1)
    left = np.concatenate([left[seen], strangers[0], others[0]])
    right = np.concatenate([right[seen], strangers[1], others[1]])
    ranges = (0.6, 1.0, seen.sum()), (0.3, 0.9, records), (0.0, 0.3, len(others[0]))
    values = np.concatenate([random.uniform(*each) for each in ranges]).round(3)
    first = np.unique(left * records + right, return_index=True)[1]
    first = first[left[first] != right[first]]
    left, right, values = left[first], right[first], values[first]
    return np.append(left, right), np.append(right, left), np.tile(values, 2)


def write(folder: Path, kind: str, records: int, noisy: bool, listed: bool) -> None:
    rules = ["4.0: Similar(A, B) -> Same(A, B) ^2", RULES[kind], "1.0: !Same(A, B) ^2"]
    (folder / "model.psl").write_text("\n".join(rules), encoding="utf-8")
    (folder / "data").mkdir()
    with (folder / "data/similar_obs.tsv").open("w", encoding="utf-8") as file:
        rows = zip(*(column.tolist() for column in similarities(records, noisy)), strict=True)
        file.writelines(f"r{a}\tr{b}\t{value}\n" for a, b, value in rows)
    if listed:
        with (folder / "data/same_targets.tsv").open("w", encoding="utf-8") as file:
            for a in range(records):
                file.write("".join([f"r{a}\tr{b}\n" for b in range(records) if a != b]))


@click.command()
@click.argument("kind", type=click.Choice(list(RULES)))
@click.argument("records", type=int)
@click.option("--lazy-targets", is_flag=True, help="List no pairs.")
@click.option("--noisy", is_flag=True, help="Give every pair a similarity.")
def main(kind: str, records: int, lazy_targets: bool, noisy: bool) -> None:
    """Time `psllite infer` as a whole process, from reading the tables to writing the values."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, kind, records, noisy, listed=not lazy_targets)
        command = [sys.executable, "-m", "psllite", "infer", str(folder / "model.psl"), "--json"]
        command += ["--data", str(folder / "data"), "--output", str(folder / "out")]
        done = run(command + ["--lazy-targets", "Same"] * lazy_targets)
    answer = json.loads(done.output)
    shown = {key: answer[key] for key in ("status", "gap", "targets", "ground_rules", "seconds")}
    click.echo(json.dumps({"process": done.record(), **shown}))


if __name__ == "__main__":
    main()
