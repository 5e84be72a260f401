"""Labels from a crowd's answers, with no truth: python crowd.py ANSWERS.tsv LABELS.tsv"""

import argparse
import csv
import sys
from itertools import product
from pathlib import Path

import psllite


def label(answers: Path) -> list[tuple[str, str, float]]:
    """Each item, its likeliest label, and that label's probability."""
    store = psllite.Store()
    store.declare("Says", 3)
    store.observe("Says", answers, columns=["worker", "item", "answer"])
    rows = list(store.rows("Says"))
    if not rows:
        raise psllite.DataError(f"{answers} has no answers")
    items, classes = (dict.fromkeys(row[column] for row in rows) for column in (1, 2))
    store.declare("Label", 2)
    store.target("Label", product(items, classes))

    model = psllite.Model.from_file(Path(__file__).with_name("crowd.psl"))
    labels = model.learn(store, method="em").marginals(store)["Label"]
    chance = dict(zip(labels, labels.to_numpy().round(6).tolist(), strict=True))
    return [(item, best, chance[item, best]) for item, best in labels.best().items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, help="a table with the columns worker, item, answer")
    parser.add_argument("labels", type=Path, help="receives the columns item, label, probability")
    arguments = parser.parse_args()
    try:
        table = [("item", "label", "probability"), *label(arguments.answers)]
        with arguments.labels.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(table)
    except (psllite.PSLError, OSError) as error:
        sys.exit(f"error: {error}")
