"""Synthetic models of a chosen size, written as LINQS configs. The same seed gives the same files.

python -m benchmarks.generators voter-linear 1e6 FOLDER
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

Columns = list[np.ndarray]
Generated = tuple[list[str], dict[str, tuple[str, Columns]]]
"""Rules, and for each ``Predicate/arity`` its partition and columns."""


def _distinct(left: np.ndarray, right: np.ndarray) -> Columns:
    pairs = np.unique((left.astype(np.int64) << 32) + right)
    return [pairs >> 32, pairs & 0xFFFFFFFF]


def voter(size: int, random: np.random.Generator, squared: bool) -> Generated:
    """People lean to one of two parties, and follow three kinds of tie with heavy-tailed degree."""
    people = max(size // 24, 4)
    power = " ^2" if squared else ""
    everyone, parties = np.arange(people), np.arange(2)
    rules = [f"1.0: Leans(A, P) -> Votes(A, P){power}", "Votes(A, +P) = 1 ."]
    tables: dict[str, tuple[str, Columns]] = {
        "Leans/2": ("observations", [everyone, random.choice(2, people), random.random(people)]),
        "Votes/2": ("targets", [np.repeat(everyone, 2), np.tile(parties, people)]),
    }
    for name, weight, degree in (("Spouse", 0.4, 1), ("Friend", 0.1, 4), ("Colleague", 0.03, 6)):
        influence = random.pareto(2.0, people) + 1
        leaders = random.choice(people, people * degree, p=influence / influence.sum())
        followers = (leaders + random.integers(1, people, len(leaders))) % people
        rules.append(f"{weight}: {name}(A, B) & Votes(A, P) -> Votes(B, P){power}")
        tables[f"{name}/2"] = "observations", _distinct(leaders, followers)
    return rules, tables


def transitivity(size: int, random: np.random.Generator) -> Generated:
    """Noisy similarities within planted clusters, and transitivity over every triple."""
    count = max(round(size ** (1 / 3)) + 1, 3)
    cluster = random.integers(0, max(count // 10, 2), count)
    left, right = np.nonzero(~np.eye(count, dtype=bool))
    similarity = random.normal(np.where(cluster[left] == cluster[right], 0.75, 0.25), 0.2)
    rules = [
        "1.0: Similar(A, B) -> Same(A, B) ^2",
        "1.0: Same(A, B) -> Similar(A, B) ^2",
        f"{10 / count:.4f}: Same(A, B) & Same(B, C) & (A != C) -> Same(A, C) ^2",
    ]
    return rules, {
        "Similar/2": ("observations", [left, right, np.clip(similarity, 0.01, 0.99)]),
        "Same/2": ("targets", [left, right]),
    }


def matching(size: int, random: np.random.Generator) -> Generated:
    """A planted one-to-one matching among 20 candidates each; every atom is in two hard sums."""
    count = max(size // 42, 4)
    partner = random.permutation(count)
    candidates = np.column_stack([partner, random.integers(0, count, (count, 19))])
    left, right = _distinct(np.repeat(np.arange(count), 20), candidates.ravel())
    similarity = random.normal(np.where(partner[left] == right, 0.75, 0.35), 0.15)
    rules = [
        "1.0: Similar(A, B) -> Match(A, B) ^2",
        "0.1: !Match(A, B) ^2",
        "Match(A, +B) <= 1 .",
        "Match(+A, B) <= 1 .",
    ]
    return rules, {
        "Similar/2": ("observations", [left, right, np.clip(similarity, 0.01, 0.99)]),
        "Match/2": ("targets", [left, right]),
    }


def ten_atoms(size: int, random: np.random.Generator) -> Generated:
    """Ten people in a ring of friends, whatever the size: it measures start-up."""
    people = np.arange(10)
    rules = [
        "2.0: Stress(A) -> Smokes(A) ^2",
        "1.0: Friend(A, B) & Smokes(A) -> Smokes(B) ^2",
        "0.5: !Smokes(A) ^2",
    ]
    return rules, {
        "Stress/1": ("observations", [people, random.random(10)]),
        "Friend/2": ("observations", [people, np.roll(people, 1)]),
        "Smokes/1": ("targets", [people]),
    }


GENERATORS: dict[str, Callable[[int, np.random.Generator], Generated]] = {
    "voter-linear": partial(voter, squared=False),
    "voter-squared": partial(voter, squared=True),
    "transitivity": transitivity,
    "matching": matching,
    "ten-atoms": ten_atoms,
}


def generate(name: str, size: float, folder: str | Path, seed: int = 0) -> str:
    """Write a model of about ``size`` ground rules, and return the path of its config."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rules, tables = GENERATORS[name](int(size), np.random.default_rng(seed))
    predicates: dict[str, Any] = {}
    for predicate, (partition, columns) in tables.items():
        file = f"{predicate.partition('/')[0].lower()}_{partition}.txt"
        line = "\t".join("%.4f" if column.dtype.kind == "f" else "%d" for column in columns) + "\n"
        with (folder / file).open("w", encoding="utf-8") as out:
            out.writelines(line % row for row in zip(*(c.tolist() for c in columns), strict=True))
        predicates[predicate] = {partition: [file]}
    config = folder / "model.json"
    config.write_text(json.dumps({"rules": rules, "predicates": predicates}, indent=2), "utf-8")
    return str(config)


@click.command()
@click.argument("name", type=click.Choice(list(GENERATORS)))
@click.argument("ground_rules", type=click.FloatRange(min=1))
@click.argument("folder", type=click.Path(file_okay=False))
@click.option("--seed", default=0, show_default=True)
def main(name: str, ground_rules: float, folder: str, seed: int) -> None:
    """Write a synthetic model of about GROUND_RULES ground rules into FOLDER."""
    click.echo(generate(name, ground_rules, folder, seed))


if __name__ == "__main__":
    main()
