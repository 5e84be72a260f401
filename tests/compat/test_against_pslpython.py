"""One pslpython script, run on random programs by pslpython itself and by the drop-in."""

import importlib.util
import json
import os
import random
import shutil
import subprocess
import sys
from itertools import product

import pytest

PROGRAMS = int(os.environ.get("PSLLITE_COMPARED_PROGRAMS", "4"))
# On this program LINQS PSL stops short of the optimum of its own ground rules.
STOPS_EARLY = 55
CLOSED = {"Seen": 1, "Link": 2}
OPEN = {"Hot": 1, "Cold": 1, "Pair": 2}

SCRIPT = """
import json, sys
from pslpython.model import Model
from pslpython.partition import Partition
from pslpython.predicate import Predicate
from pslpython.rule import Rule

TIGHT = {
    "runtime.log.level": "OFF",
    "admmreasoner.epsilonabs": 1e-8,
    "admmreasoner.epsilonrel": 1e-6,
}
answers = []
for program in json.load(open(sys.argv[1])):
    model = Model()
    for name, (size, observed, targets) in program["data"].items():
        predicate = Predicate(name, size=size)
        if observed:
            predicate.add_data(Partition.OBSERVATIONS, observed)
        for row in targets:
            predicate.add_data_row(Partition.TARGETS, row)
        model.add_predicate(predicate)
    for text in program["rules"]:
        model.add_rule(Rule(text))
    if program.get("ground"):
        answers.append(model.ground(psl_options=TIGHT))
        continue
    answers.append({
        predicate.name(): [list(map(str, frame.columns)), sorted(frame.values.tolist())]
        for predicate, frame in model.infer(psl_options=TIGHT).items()
    })
json.dump(answers, open(sys.argv[2], "w"))
"""


def logical(draw):
    """Each predicate occurs once, as LINQS PSL crashes on an atom that is written twice."""
    arities = CLOSED | OPEN
    names = draw.sample(list(arities), draw.randint(2, 4))
    body = [(name, draw.sample("ABC", arities[name])) for name in names[:-1]]
    bound = sorted({variable for _, variables in body for variable in variables})
    parts = [f"{name}({', '.join(variables)})" for name, variables in body]
    if len(bound) > 1 and draw.random() < 0.4:
        parts.append(f"({bound[0]} {draw.choice(['!=', '%', '=='])} {bound[1]})")
    arguments = ", ".join(draw.choices([*bound, "'1'"], k=arities[names[-1]]))
    return f"{' & '.join(parts)} -> {draw.choice(['', '', '!'])}{names[-1]}({arguments})"


def arithmetic(draw):
    relation = draw.choice(["<=", ">=", "="])
    return draw.choice(
        [
            f"Hot(A) + 0.5 * Cold(A) {relation} Seen(A)",
            f"Pair(A, B) {relation} 0.5 * Hot(A) + 0.5 * Link(B, A)",
            f"Pair(A, +B) / |B| {relation} Cold(A)",
            f"Link(A, +B) / |B| {relation} Hot(A)",
            f"Hot(A) - Pair(A, '2') {relation} 0.2",
        ]
    )


def program(seed):
    """Synthetic rules and data. Squared priors make the optimum unique."""
    draw = random.Random(seed)
    rules = ["0.5: !Hot(A) ^2", "0.5: Cold(A) >= 0.7 ^2", "0.5: !Cold(A) ^2", "0.5: !Pair(A, B) ^2"]
    bodies = [draw.choice([logical, logical, arithmetic])(draw) for _ in range(draw.randint(2, 5))]
    rules += [
        f"{draw.choice([0.5, 1, 3])}: {body}{draw.choice(['', ' ^2'])}"
        for body in dict.fromkeys(bodies)
    ]
    rules += draw.sample(
        [
            "Pair(A, +B) = 1.0 .",
            "Link(A, B) & Pair(A, B) -> Pair(B, A) .",
            "1: Pair(A, +B) >= 0.9 ^2 {B: Seen(B)}",
        ],
        draw.randint(0, 2),
    )
    data = {}
    for name, size in (CLOSED | OPEN).items():
        first, *atoms = map(list, product([1, 2, 10], repeat=size))
        share = 0.7 if name in CLOSED else 0.0 if name == "Pair" else 0.3
        seen = [atom for atom in atoms if draw.random() < share] + [first] * (name in CLOSED)
        targets = [atom for atom in (first, *atoms) if atom not in seen and name in OPEN]
        data[name] = size, [[*atom, draw.choice([0.2, 0.7, 1.0])] for atom in seen], targets
    return {"rules": rules, "data": data}


def answers(script, programs, folder):
    (folder / "programs.json").write_text(json.dumps(programs))
    arguments = [sys.executable, "-c", script, folder / "programs.json", folder / "answers.json"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads((folder / "answers.json").read_text())


def values_of(answer):
    return {(name, *row[:-1]): row[-1] for name, (_, rows) in answer.items() for row in rows}


def cost(rules, ground, values):
    """The objective and the worst hard violation of some values, on pslpython's ground rules."""
    atoms = {
        int(number): values.get((atom["predicate"], *atom["arguments"]), atom["value"])
        for number, atom in ground["atoms"].items()
    }
    objective = violation = 0.0
    for rule in ground["groundRules"]:
        terms = list(zip(rule["coefficients"], map(atoms.get, rule["atoms"]), strict=True))
        excess = sum(factor * value for factor, value in terms) - rule["constant"]
        clause = 1 - sum(value if factor > 0 else 1 - value for factor, value in terms)
        distance = max(
            0, {"|": clause, "<=": excess, ">=": -excess, "=": abs(excess)}[rule["operator"]]
        )
        if rule["weight"] < 0:
            violation = max(violation, distance)
        else:
            objective += rule["weight"] * distance ** (1 + ("^2" in rules[rule["ruleIndex"]]))
    return objective, violation


@pytest.mark.skipif(
    not (importlib.util.find_spec("pslpython") and shutil.which("java")),
    reason="needs pslpython and Java",
)
def test_random_programs_give_the_same_frames_or_a_better_optimum(tmp_path):
    programs = [program(seed) for seed in (*range(PROGRAMS), STOPS_EARLY)]
    theirs = answers(SCRIPT, programs, tmp_path)
    ours = answers(SCRIPT.replace("pslpython", "psllite.compat.pslpython"), programs, tmp_path)
    disputes = []
    for given, expected, found in zip(programs, theirs, ours, strict=True):
        assert {name: found[name][0] for name in found} == {n: expected[n][0] for n in expected}
        assert values_of(found).keys() == values_of(expected).keys()
        if values_of(found) != pytest.approx(values_of(expected), abs=0.003):
            disputes.append((given | {"ground": True}, values_of(expected), values_of(found)))
    assert len(disputes) <= 1 + PROGRAMS // 10
    grounds = answers(SCRIPT, [given for given, *_ in disputes], tmp_path)
    for (given, expected, found), ground in zip(disputes, grounds, strict=True):
        objective, violation = cost(given["rules"], ground, found)
        assert violation < 1e-4, given
        assert objective < cost(given["rules"], ground, expected)[0], given
