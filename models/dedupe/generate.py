"""Synthetic people, each with one or more faulty records: python generate.py SIZE FOLDER"""

import csv
import random
import sys
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase, digits

COLUMNS = ("first_name", "surname", "dob", "birth_place", "postcode", "gender", "occupation")
MISSING = (0.0, 0.08, 0.2, 0.15, 0.2, 0.2, 0.5)
JOBS = "baker clerk doctor farmer judge miner nurse painter sailor smith teacher weaver".split()  # noqa: SIM905


def generate(size: int, most: int = 12, seed: int = 0) -> list[tuple[str, ...]]:
    """Rows of an id, the columns and the person. A person has up to ``most`` records."""
    chance = random.Random(seed)

    def word() -> str:
        syllables = range(chance.randint(2, 4))
        return "".join(
            chance.choice("bcdfghjklmnprstvwz") + chance.choice("aeiou") for _ in syllables
        )

    def vocabulary(count: int, flat: int):
        words, sums = (
            [word() for _ in range(count)],
            list(accumulate(1 / (flat + n) for n in range(count))),
        )
        return lambda: chance.choices(words, cum_weights=sums)[0]

    names = {"male": vocabulary(300, 2), "female": vocabulary(300, 2)}
    surname, town = vocabulary(size, size // 100 + 5), vocabulary(size // 10 + 5, 3)

    def postcode(place: str) -> str:
        return f"{place[:2]}{chance.randint(1, 9)} {chance.randrange(10)}{word()[:2]}"

    def person() -> list[str]:
        gender, place = chance.choice(list(names)), town()
        day = f"{chance.randint(1900, 1999)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        return [
            names[gender](),
            surname(),
            day,
            place,
            postcode(place),
            gender,
            chance.choice(JOBS),
        ]

    def typo(text: str) -> str:
        at = chance.choice([at for at, letter in enumerate(text) if letter.isalnum()])
        return (
            text[:at]
            + chance.choice(digits if text[at].isdigit() else ascii_lowercase)
            + text[at + 1 :]
        )

    def faulty(true: list[str]) -> list[str]:
        cells = [
            new if chance.random() < 0.08 else old for old, new in zip(true, person(), strict=True)
        ]
        cells = [
            typo(c) if n in (0, 1, 2, 4) and chance.random() < 0.2 else c
            for n, c in enumerate(cells)
        ]
        return ["" if chance.random() < p else cell for cell, p in zip(cells, MISSING, strict=True)]

    rows = []
    while len(rows) < size:
        true, name = person(), f"p{len(rows)}"
        rows += [(*true, name), *((*faulty(true), name) for _ in range(chance.randrange(most)))]
    return [(f"r{number}", *row) for number, row in enumerate(chance.sample(rows[:size], size))]


def write(rows: list[tuple[str, ...]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tables = {
        "records.tsv": [("id", *COLUMNS), *(row[:-1] for row in rows)],
        "truth.tsv": [("id", "cluster"), *((row[0], row[-1]) for row in rows)],
    }
    for name, table in tables.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(table)


if __name__ == "__main__":
    write(generate(int(sys.argv[1])), Path(sys.argv[2]))
