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

PROGRAMS = int(os.environ.get("PSLLITE_COMPARED_PROGRAMS", "12"))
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


def answers(script, folder):
    arguments = [sys.executable, "-c", script, folder / "programs.json", folder / "answers.json"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads((folder / "answers.json").read_text())


@pytest.mark.skipif(
    not (importlib.util.find_spec("pslpython") and shutil.which("java")),
    reason="needs pslpython and Java",
)
def test_random_programs_give_the_same_frames(tmp_path):
    programs = list(map(program, range(PROGRAMS)))
    (tmp_path / "programs.json").write_text(json.dumps(programs))
    theirs = answers(SCRIPT, tmp_path)
    ours = answers(SCRIPT.replace("pslpython", "psllite.compat.pslpython"), tmp_path)
    for given, expected, found in zip(programs, theirs, ours, strict=True):
        assert found.keys() == expected.keys()
        for name, (columns, rows) in expected.items():
            close = [[*row[:-1], pytest.approx(row[-1], abs=0.003)] for row in rows]
            assert found[name] == [columns, close], given
