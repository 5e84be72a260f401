"""Belief propagation where only hard "at most one" and "exactly one" rules join the variables.

One-to-one links are the usual case. It is exact on trees, and on matchings it converges (Williams
and Lau, IEEE Transactions on Aerospace and Electronic Systems 50(4), 2014). Across short cycles it
is too sure.

An *entry* is a state in a row. ``messages`` has the factor by which the entry's row multiplies the
state's odds, and ``odds`` what the state's odds would be without that row. ``beliefs`` are the
states' probabilities, times their variable's entry in ``totals``.
"""

import numpy as np

from psllite._util.arrays import Floats, Mask
from psllite.compiled.library import Library
from psllite.compiled.source import F64, I64
from psllite.discrete.graph import Graph
from psllite.discrete.rows import allow_one_atom

_SETTLED = 1e-4
# A state is never less likely than exp(-this) times its variable's best, so nothing underflows.
_WIDEST = 100.0
_TINY = 1e-120


def matched_components(graph: Graph) -> Mask:
    """The components that `Matching` can take."""
    rows = graph.factors
    suits = allow_one_atom(rows)
    repeated = (np.diff(graph.factor_variables) == 0) & (np.diff(rows.owners) == 0)
    suits[rows.owners[1:][repeated]] = False
    return graph.joined & (np.bincount(graph.factor_components[~suits], minlength=graph.count) == 0)


class Matching:
    """Over the ``wanted`` components. Each run starts from the last one's messages."""

    def __init__(self, graph: Graph, wanted: Mask) -> None:
        self._graph = graph
        self._variables = wanted[graph.components]
        self.states: Mask = self._variables[graph.variables]
        self._rows = graph.factors.take(wanted[graph.factor_components])
        self._messages = np.ones(len(self._rows.columns))
        self.probabilities: Floats = np.zeros(len(graph.variables))
        self.log_partition = 0.0
        """Bethe's estimate of log Z, over these components."""

    def run(self, most_sweeps: int) -> bool:
        """Answer the graph's present costs. Says whether the probabilities settled."""
        graph, rows, messages = self._graph, self._rows, self._messages
        least = graph.least_costs()
        beliefs = np.exp(-np.minimum(graph.costs - least[graph.variables], _WIDEST))
        np.multiply.at(beliefs, rows.columns, messages)
        totals = np.add.reduceat(beliefs, graph.first[:-1])
        optional, odds = 1.0 - rows.equality, np.zeros(len(messages))
        layout = rows.starts, rows.columns, optional, graph.variables, graph.first
        arrays = (*layout, beliefs, totals, messages, odds, np.zeros(len(messages)))
        settled = False
        for _ in range(most_sweeps):
            _LOOPS.run(pass_messages, len(rows), *arrays)
            before, self.probabilities = self.probabilities, beliefs / totals[graph.variables]
            if settled := bool(np.abs(self.probabilities - before).max() <= _SETTLED):
                break
        self.log_partition = float(
            (np.log(totals) - least)[self._variables].sum()
            + np.log(optional + rows.total(odds)).sum()
            - np.log1p(odds * messages).sum()
        )
        return settled


def _rest(beliefs: F64, first: I64, total: float, variable: int, state: int) -> float:
    """The belief in the variable's other states."""
    if beliefs[state] < 0.5 * total:
        return total - beliefs[state]
    rest = 0.0  # Subtracting would lose all the digits.
    for other in range(first[variable], first[variable + 1]):
        if other != state:
            rest += beliefs[other]
    return rest


def pass_messages(
    rows: int,
    starts: I64,
    states: I64,
    optional: F64,
    variables: I64,
    first: I64,
    beliefs: F64,
    totals: F64,
    messages: F64,
    odds: F64,
    scratch: F64,
) -> None:
    """Each row in turn. ``optional`` is 1 where a row may have no true state, and else 0."""
    for row in range(rows):
        begin, end, earlier = starts[row], starts[row + 1], optional[row]
        for entry in range(begin, end):
            state = states[entry]
            variable = variables[state]
            totals[variable] = _rest(beliefs, first, totals[variable], variable, state)
            beliefs[state] /= messages[entry]
            floor = _TINY * (beliefs[state] + _TINY)  # A forced state has finite odds.
            odds[entry] = beliefs[state] / max(totals[variable], floor)
            scratch[entry] = earlier
            earlier += odds[entry]
        later = 0.0
        for entry in range(end - 1, begin - 1, -1):
            state = states[entry]
            messages[entry] = 1 / max(scratch[entry] + later, _TINY)
            later += odds[entry]
            beliefs[state] *= messages[entry]
            totals[variables[state]] += beliefs[state]


_LOOPS = Library("matching", (pass_messages,), exact=True)
