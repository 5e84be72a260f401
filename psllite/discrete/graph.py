"""The Boolean reading as a factor graph, where atoms that exclude each other are one variable."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from psllite._util.arrays import Floats, Ids, Indices, Mask, spans, starts_of, sums
from psllite.discrete.native import records
from psllite.discrete.native.records import HUGE, Factors
from psllite.discrete.rows import exclusive_groups
from psllite.problem import Rows

HEAVY = 2.0**24  # a cost that would round away the decimals of those that are added to it
_WIDEST_SPREAD = 1e10


def largest_losses(rows: Rows) -> Floats:
    return np.maximum(rows.losses(rows.lowest), rows.losses(rows.highest))


class Graph:
    """Variables, each in one of its states, and the factors that join them.

    A state makes one atom true, or none. So a lone atom is a variable of two states, and a hard
    "exactly one" or "at most one" is a variable with a state for each of its atoms. A state without
    an atom comes first. Variables are numbered by component, and states by variable.

    A soft row over one variable is folded into the ``costs`` of its states, unless it is so heavy
    that lighter ones would be lost beside it. ``rows`` must not use the atoms that are
    ``fixed``, which get no variable.
    """

    def __init__(self, rows: Rows, fixed: Floats | None = None) -> None:
        self.rows, self.fixed = rows, np.full(rows.size, np.nan) if fixed is None else fixed
        groups = exclusive_groups(rows)
        free = np.flatnonzero(np.isnan(self.fixed))
        variable_of, optional = _variables(rows, groups, free)
        per_entry = variable_of[rows.columns]
        joins = rows.reduce(np.minimum, per_entry) != rows.reduce(np.maximum, per_entry)
        heavy = _too_heavy_to_fold(rows, ~joins, per_entry, len(groups))
        self.is_factor = (joins | heavy | rows.hard) & (rows.widths > 0)
        self.is_factor[groups] = False
        factors = rows.take(self.is_factor)

        labels = replace(factors, size=len(optional), columns=variable_of[factors.columns]).labels()
        order = np.argsort(labels, kind="stable")
        variable_of[free] = np.argsort(order)[variable_of[free]]
        optional = optional[order]
        self.components: Indices = labels[order]
        """The component of each variable."""
        self.component_starts = starts_of(np.bincount(labels))
        self.sizes: Indices = np.bincount(variable_of[free], minlength=len(order)) + optional
        """How many states each variable has."""
        self.first = starts_of(self.sizes)
        self.variables = np.repeat(np.arange(len(order)), self.sizes)
        """The variable of each state."""
        self.state_components = self.components[self.variables]
        self.atoms: Indices = np.full(len(self.variables), -1)
        """The atom of each state, or −1."""
        self.has_atom = np.ones(len(self.variables), bool)
        self.has_atom[self.first[:-1][optional]] = False
        self.atoms[self.has_atom] = free[np.argsort(variable_of[free], kind="stable")]
        self.state_of = np.full(rows.size, -1)
        self.state_of[self.atoms[self.has_atom]] = np.flatnonzero(self.has_atom)

        self.factors = factors.renumbered(self.state_of, len(self.variables))
        """The rows that are neither folded nor a variable, with states for columns."""
        self.factor_variables = self.variables[self.factors.columns]
        self.factor_components = self.components[self.factor_variables[self.factors.starts[:-1]]]
        self.joined: Mask = np.bincount(self.factor_components, minlength=self.count) > 0
        """Whether each component has a factor. Any other is one variable."""

        folded = ~(self.is_factor | rows.hard)
        entries = np.flatnonzero(folded[rows.owners])
        self._folded_rows = owners = rows.owners[entries]
        self._folded_states = self.state_of[rows.columns[entries]]
        self._base = rows.losses(rows.constants) * folded
        excess = rows.constants[owners] + rows.coefficients[entries]
        self._steps = rows.losses(excess, owners) - self._base[owners]
        self.costs = np.zeros(len(self.variables))
        self.weights = np.zeros(len(self.factors))
        self.weigh(rows.weights)

    @property
    def count(self) -> int:
        """The number of components."""
        return len(self.component_starts) - 1

    def weigh(self, weights: Floats) -> None:
        """Give all the rows new weights."""
        terms = weights[self._folded_rows] * self._steps
        self.costs[:] = sums(self._folded_states, terms, len(self.costs))
        self.weights[:] = weights[self.is_factor]
        self.offset = float(weights @ self._base)
        """What the folded rows cost while no atom is true."""

    def least_costs(self) -> Floats:
        """The own cost of each variable's cheapest state."""
        return np.minimum.reduceat(self.costs, self.first[:-1])

    def cost_ranges(self) -> Floats:
        """How much dearer each variable's dearest state is."""
        return np.maximum.reduceat(self.costs, self.first[:-1]) - self.least_costs()

    def expected_losses(self, probabilities: Floats, of_factors: Floats) -> Floats:
        """E[d^exponent] for each of the rows, given the states' probabilities."""
        terms = probabilities[self._folded_states] * self._steps
        losses = self._base + sums(self._folded_rows, terms, len(self._base))
        losses[self.is_factor] = of_factors
        return losses

    def per_atom(self, per_state: Floats) -> Floats:
        """A number for each state as one for each atom. A fixed atom has its value."""
        values = self.fixed.copy()
        values[self.atoms[self.has_atom]] = per_state[self.has_atom]
        return values

    def indicator(self, states: np.ndarray) -> Floats:
        """1 for each of these states, and 0 for the others."""
        chosen = np.zeros(len(self.variables))
        chosen[states] = 1
        return chosen

    def values_in(self, states: np.ndarray) -> Floats:
        """Each atom's value."""
        return self.per_atom(self.indicator(states))

    def states_with(self, true_atoms: Indices) -> Indices:
        """Each variable's state. One that has none of these atoms is in its first."""
        states, true = self.first[:-1].copy(), self.state_of[true_atoms]
        states[self.variables[true]] = true
        return states

    def truths(self, states: Ids, atoms: Mask) -> Mask:
        """For each row of states, the values of these atoms."""
        own = self.state_of[atoms]
        return np.equal(states[:, self.variables[own]], own)

    def broken(self, states: np.ndarray) -> Mask:
        """The components in which these states break a hard row."""
        return np.isinf(self.energies(states))

    def members(self, components: Mask) -> Indices:
        """The variables of some components."""
        return np.flatnonzero(components[self.components])

    @cached_property
    def atom_components(self) -> Indices:
        """−1 for a fixed atom."""
        return np.append(self.state_components, -1)[self.state_of]

    @cached_property
    def factor_bits(self) -> Floats:
        """log₂ of the number of joint states of each factor's variables."""
        changes = np.diff(self.factor_variables, prepend=-1) != 0
        changes[self.factors.starts[:-1]] = True
        return self.factors.total(changes * np.log2(self.sizes)[self.factor_variables])

    def atoms_of(self, components: Mask) -> Mask:
        return np.append(components, False)[self.atom_components]

    @cached_property
    def row_components(self) -> Indices:
        """−1 for a row without atoms."""
        return self.rows.reduce(np.maximum, self.atom_components[self.rows.columns] + 1) - 1

    @cached_property
    def _by_component(self) -> list[tuple[Indices, Indices]]:
        """The atoms, and the rows, in order of their components; and where each one's begin."""
        orders = [(each, np.argsort(each)) for each in (self.atom_components, self.row_components)]
        numbers = np.arange(self.count + 1)
        return [(order, np.searchsorted(labels[order], numbers)) for labels, order in orders]

    def cut(self, components: Indices) -> tuple[Indices, Rows]:
        """The atoms of some components, and their rows over those, in time of their size."""
        atoms, rows = (
            np.sort(order[spans(starts[components], starts[components + 1] - starts[components])])
            for order, starts in self._by_component
        )
        return atoms, self.rows.take(rows).over(atoms)

    def energies(self, states: np.ndarray) -> Floats:
        """Each component's cost, without `offset`. It is infinite where a hard row is broken."""
        factors = self.factors
        excess = factors.excess(self.indicator(states))
        broken = factors.distances(excess) > factors.slack
        costs = np.where(broken, np.inf, self.weights * factors.losses(excess))
        own = sums(self.components, self.costs[states], self.count)
        return own + sums(self.factor_components, costs, self.count)

    @cached_property
    def record(self) -> Factors:
        """What the compiled loops read. It follows `weigh`."""
        return self.record_of(self.factors, self.weights)

    def record_of(self, factors: Rows, weights: Floats, cap: float = HUGE) -> Factors:
        order = np.argsort(factors.columns, kind="stable")
        traits = np.empty((len(factors), records.TRAITS))
        traits[:, records.SQUARED] = factors.exponents == 2
        traits[:, records.MIRROR] = -1.0 * factors.equality
        traits[:, records.SLACK] = np.minimum(factors.slack, HUGE)
        traits[:, records.SCALE] = 1 / factors.largest
        traits[:, records.CAP] = cap / np.maximum(np.abs(weights), 1 / HUGE)
        return Factors(
            first=self.first,
            variables=self.variables.astype(np.int32),
            has_atom=self.has_atom.astype(np.int32),
            costs=self.costs,
            state_starts=starts_of(np.bincount(factors.columns, minlength=factors.size)),
            state_rows=factors.owners[order].astype(np.int32),
            state_coefficients=factors.coefficients[order],
            rows=len(factors),
            row_starts=factors.starts,
            row_states=factors.columns.astype(np.int32),
            row_coefficients=factors.coefficients,
            constants=factors.constants,
            weights=weights,
            traits=traits,
        )


def _too_heavy_to_fold(rows: Rows, unary: Mask, entry_variables: Indices, groups: int) -> Mask:
    """In a group, two states may both escape a row and differ by far less, however light it is."""
    costs = np.abs(rows.weights) * largest_losses(rows)
    variables = np.minimum(rows.reduce(np.maximum, entry_variables), groups)
    counted = unary & (costs > 0) & (variables < groups)
    lightest = np.full(groups + 1, np.inf)
    np.minimum.at(lightest, variables[counted], costs[counted])
    return costs > np.minimum(HEAVY, _WIDEST_SPREAD * lightest[variables])


def _variables(rows: Rows, groups: Indices, free: Indices) -> tuple[Indices, Mask]:
    """Each atom's variable, and whether each variable may leave all its atoms false."""
    grouped, variable_of = rows.take(groups), np.full(rows.size, -1)
    variable_of[grouped.columns] = grouped.owners
    lone = free[variable_of[free] < 0]
    variable_of[lone] = len(groups) + np.arange(len(lone))
    return variable_of, np.concatenate([~grouped.equality, np.ones(len(lone), bool)])
