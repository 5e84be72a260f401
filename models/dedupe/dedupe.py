"""Group the records of each person, with no labels: python dedupe.py RECORDS.tsv CLUSTERS.tsv"""

import sys
from pathlib import Path

import pandas

from psllite import Model, PSLError, Store, records

HERE = Path(__file__).parent
BLOCKS = ["surname", "postcode", ["first_name", "birth_place"], {"dob": None, "first_name": 2}]
BLOCKS += [{"surname": 3, "first_name": 2}, {"surname": 3, "dob": 4}]
FIELDS = {"first_name": records.text(), "surname": records.text(), "dob": records.date()}
FIELDS |= {"postcode": records.code(), "birth_place": records.exact()}
FIELDS |= {"gender": records.exact(), "occupation": records.exact()}


def store_of(people, pairs):
    store = Store()
    store.declare("Count", 2, numeric=True)
    store.observe("Count", pairs)
    store.observe("Agree", records.compare(people, pairs, FIELDS))
    for kind in ("same", "different"):
        store.target("People", pairs.iloc[:, :2].assign(kind=kind))
    return store


def dedupe(people, rules=HERE / "dedupe.psl"):
    """The clusters; and the learned model and its store, if any two records share a block."""
    pairs = records.candidates(people, BLOCKS).assign(count=1.0)
    if pairs.empty:
        return records.cluster(people, pairs), None, None
    some = pairs.sample(min(len(pairs), 50_000), random_state=0)  # enough to learn from
    strangers = records.sample_others(people, pairs)
    strangers["count"] *= len(some) / len(pairs)
    training, store = store_of(people, pandas.concat([some, strangers])), store_of(people, pairs)
    training.truth("People", strangers.iloc[:, :2].assign(kind="different"))
    model = Model.from_file(rules).learn(training, method="em", start=HERE / "start.psl")
    found = model.marginals(store)["People"].to_pandas(["a", "b", "kind", "p"])
    same, other = found[found.kind == "same"], found[found.kind == "different"]
    hard = {"cannot_link": same[same.p == 0], "must_link": other[other.p == 0]}  # by hard rules
    return records.cluster(people, same, **hard), model, store


if __name__ == "__main__":
    try:
        source, target = sys.argv[1:] if len(sys.argv) == 3 else sys.exit(__doc__)
        dedupe(records.read(source, dates=["dob"]))[0].to_csv(target, sep="\t", index=False)
    except (PSLError, OSError) as error:
        sys.exit(f"error: {error}")
