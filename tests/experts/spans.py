"""A small synthetic process with everything in it: find spans in a row of numbers, name them."""

import numpy as np

from psllite.experts import Kernel, Process, Step


def finder(low):
    return lambda row: {(at, at + 1): True for at, value in enumerate(row) if value >= low}


def wide(row):
    return {(at, at + 2): True for at in range(len(row) - 1) if min(row[at : at + 2]) >= 8}


def namer(modulus):
    return lambda state: {span: f"r{state[0][span[0]] % modulus}" for span in state[1] if span[0]}


def process(budgets=(2, 3), **options):
    value = Kernel("value", lambda row, span: str(row[span[0]]), "same", on="candidate")
    length = Kernel("length", len, "ratio")
    find = Step(
        "find",
        {"eager": finder(3), "right": finder(5), "wide": wide},
        budget=budgets[0],
        kernels=[value, length],
        candidates=lambda row: (),
        conflict=lambda a, b: a[0] < b[1] and b[0] < a[1],
        advance=lambda row, found: (row, tuple(found)),
        carry=2,
        facts={"Width": lambda row, span: str(span[1] - span[0])},
    )
    name = Step(
        "name",
        {"two": namer(2), "three": namer(3), "six": namer(6)},
        budget=budgets[1],
        kernels=[Kernel("value", lambda s, span: s[0][span[0]], on="candidate")],
        candidates=lambda state: state[1],
        action_facts={"Zero": lambda state, span, action: action == "r0"},
    )
    return Process([find, name], **options)


def reward(proposal):
    start, end = proposal.candidate
    row = proposal.state if proposal.step == "find" else proposal.state[0]
    if end - start > 1 or row[start] < 5:
        return proposal.action is None
    return proposal.action == (True if proposal.step == "find" else f"r{row[start] % 3}")


def examples(count, seed=0):
    rng = np.random.default_rng(seed)
    return [(tuple(rng.integers(10, size=rng.integers(7)).tolist()), reward) for _ in range(count)]
