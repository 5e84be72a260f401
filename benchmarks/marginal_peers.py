"""All marginals of a pairwise Markov network, by ProbLog or by pgmpy. It needs no psllite.

A true atom costs its entry in ``costs``, and an edge whose ends differ costs ``weight``.
The arguments are the peer, a JSON file of those, and a limit in CPU seconds.
"""

import json
import math
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

Solver = Callable[[list[float], list[list[int]], float], list[float]]


def problog() -> Solver:
    from problog import get_evaluatable
    from problog.program import PrologString

    def solve(costs: list[float], edges: list[list[int]], weight: float) -> list[float]:
        lines = [f"{1 / (1 + math.exp(cost))}::on({n})." for n, cost in enumerate(costs)]
        for k, (a, b) in enumerate(edges):
            lines.append(f"{math.exp(-weight)}::excused({k}). ok({k}) :- excused({k}).")
            lines.append(f"ok({k}) :- on({a}), on({b}). ok({k}) :- \\+on({a}), \\+on({b}).")
            lines.append(f"evidence(ok({k})).")
        found = get_evaluatable().create_from(PrologString("\n".join([*lines, "query(on(_))."])))
        values = {int(term.args[0]): value for term, value in found.evaluate().items()}
        return [values[n] for n in range(len(costs))]

    return solve


def pgmpy() -> Solver:
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import BeliefPropagation
    from pgmpy.models import DiscreteMarkovNetwork

    def solve(costs: list[float], edges: list[list[int]], weight: float) -> list[float]:
        network, apart = (
            DiscreteMarkovNetwork([(f"x{a}", f"x{b}") for a, b in edges]),
            math.exp(-weight),
        )
        for n, cost in enumerate(costs):
            network.add_factors(DiscreteFactor([f"x{n}"], [2], [1, math.exp(-cost)]))
        for a, b in edges:
            network.add_factors(DiscreteFactor([f"x{a}", f"x{b}"], [2, 2], [1, apart, apart, 1]))
        propagation, values = BeliefPropagation(network), {}
        propagation.calibrate()
        for clique, belief in propagation.get_clique_beliefs().items():
            for name in clique:
                own = belief.marginalize(
                    [other for other in clique if other != name], inplace=False
                )
                values[name] = float(own.values[1] / own.values.sum())
        return [values[f"x{n}"] for n in range(len(costs))]

    return solve


if __name__ == "__main__":
    solver = {"problog": problog, "pgmpy": pgmpy}[sys.argv[1]]()
    request, began = json.loads(Path(sys.argv[2]).read_text()), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, float(sys.argv[3]))
    try:
        answer: dict[str, object] = {"values": solver(**request)}
    except Exception as error:
        answer = {"error": type(error).__name__}
    print(json.dumps(answer | {"seconds": time.process_time() - began}))
