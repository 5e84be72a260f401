import json
import random

import pytest

from psllite.config import load
from psllite.errors import PSLError
from tests.language.mutations import mutated

pytestmark = pytest.mark.filterwarnings("ignore::psllite.errors.PSLWarning")

EVALUATION = {
    "evaluator": "CategoricalEvaluator",
    "primary": True,
    "options": {"eval.closetruth": 1 > 0},
}
CONFIG = {
    "rules": ["2: Ad(P, 'x') -> Sale(P) ^2", "Sale(+P) <= 1 ."],
    "options": {"inference.relax": True, "inference.relax.multiplier": 5, "random.seed": 1},
    "infer": {"rules": "m.psl", "options": {"runtime.inference.method": "ADMMInference"}},
    "predicates": {
        "Ad": {"types": ["Integer", "String"], "observations": [[1, "x", 0.5], [2, "x"]]},
        "Sale/1": {"arity": 1, "targets": {"all": ["sale.txt"]}, "evaluations": [EVALUATION]},
        "Other/1": {"force-open": True, "type": "StandardPredicate", "function": None},
    },
}
LEGACY = """predicates:
  Sale/1: &kind open
  Ad:
    - closed
    - types: [Integer, String]
targets:
  Sale: [sale.txt]
"""
SPARE = [
    *"[]{},:'\"\\\n\t #&*!|>-?%@é\x85",
    "null",
    "1e999",
    "-1",
    "[]",
    "{}",
    "<<",
    "*kind",
    "\\u0000",
]
VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**30,
    "",
    "x",
    "/",
    "a" * 5000,
    "\0",
    [],
    {},
    [[]],
    [{}],
    {"a": 1},
]


def with_other_value(value, chance):
    if not isinstance(value, dict | list) or not value or chance.random() < 0.15:
        return chance.choice(VALUES)
    copy = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = with_other_value(value[key], chance)
    return copy


def damaged(chance):
    text = json.dumps(CONFIG, indent=1)
    name = chance.choice(["c.json", "c.yaml", "m.data"])
    if name == "m.data":
        return name, mutated(LEGACY, SPARE, chance)
    if chance.random() < 0.5:
        return name, mutated(text, SPARE, chance)
    return name, json.dumps(with_other_value(CONFIG, chance))


def loads(folder, name, text):
    (folder / "m.psl").write_text("1: !Sale(P)")
    (folder / "sale.txt").write_text("1\n2\n")
    (folder / name).write_text(text, encoding="utf-8")
    try:
        load(folder / name.replace(".data", ".psl"))
    except PSLError:
        return False
    return True


def test_a_damaged_config_loads_or_is_refused_in_our_words(tmp_path):
    assert loads(tmp_path, "c.yaml", json.dumps(CONFIG))
    assert loads(tmp_path, "m.data", LEGACY)
    chance = random.Random(0)
    assert {loads(tmp_path, *damaged(chance)) for _ in range(300)} == {True, False}
