"""The inner loops. `psllite.compiled.source` describes how they are written.

A soft row is *active* if it pushes. In place of a weight, a hard row has its force.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from psllite.compiled.library import Library
from psllite.compiled.source import F64, I32, I64, shift
from psllite.solvers.native.records import RowRecord


class Linearised(NamedTuple):
    """At an optimum: each row's ``excess``, and each atom's ``stiffness`` and ``push``."""

    excess: F64
    stiffness: F64
    push: F64
    greatest_force: F64


class Reduced(NamedTuple):
    """The system over the free atoms. ``places`` has each atom's place among them, or -1.

    ``counts`` is how many soft rows it has, and how many in all. ``shrink`` is what each hard row
    was multiplied by.
    """

    places: I32
    scale: F64
    diagonal: F64
    counts: I64
    starts: I64
    columns: I32
    coefficients: F64
    shrink: F64


def _is_active(rows: RowRecord, row: int, excess: float) -> bool:
    return rows.exponents[row] != 0 and (excess > 0 or rows.mirror[row] != 0)


def _product(rows: RowRecord, row: int, vector: F64) -> float:
    total = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.coefficients[entry] * vector[rows.columns[entry]]
    return total


def linearise(all_rows: Sequence[RowRecord], x: F64, states: Sequence[Linearised]) -> None:
    """Add up the rows' curvature and force on each atom."""
    rows, state, greatest = all_rows[0], states[0], 0.0
    for row in range(rows.number):
        excess = state.excess[row] = _product(rows, row, x) + rows.constants[row]
        if rows.exponents[row] == 0:
            curvature, force = 0.0, rows.weights[row]
        elif _is_active(rows, row, excess):
            curvature = 2 * rows.weights[row]
            force = curvature * excess
        else:
            continue
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            atom, coefficient = rows.columns[entry], rows.coefficients[entry]
            state.stiffness[atom] += curvature * coefficient * coefficient
            state.push[atom] += force * coefficient
            greatest = max(greatest, abs(force * coefficient))
    state.greatest_force[0] = greatest


def _copy_row(rows: RowRecord, row: int, factor: float, system: Reduced, end: int) -> int:
    """Write a row's free atoms from ``end`` on, scaled. Gives the new end."""
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        place = system.places[rows.columns[entry]]
        if place >= 0:
            system.columns[end] = place
            system.coefficients[end] = factor * rows.coefficients[entry] * system.scale[place]
            end += 1
    return end


def reduce_rows(
    all_rows: Sequence[RowRecord], excess: F64, count: int, walls: I64, systems: Sequence[Reduced]
) -> None:
    """Copy the active soft rows, and then so many hard ones, which get the length 1."""
    rows, system, kept, end = all_rows[0], systems[0], 0, 0
    for row in range(rows.number):
        if _is_active(rows, row, excess[row]):
            longer = _copy_row(rows, row, math.sqrt(2 * rows.weights[row]), system, end)
            if longer == end + 1:  # Most rows have one free atom, and only add to the diagonal.
                coefficient = system.coefficients[end]
                system.diagonal[system.columns[end]] += coefficient * coefficient
            elif longer > end:
                kept, end = kept + 1, longer
                system.starts[kept] = end
    for wall in range(count):
        begin, length = end, 0.0
        end = system.starts[kept + wall + 1] = _copy_row(rows, walls[wall], 1.0, system, begin)
        for entry in range(begin, end):
            length += system.coefficients[entry] * system.coefficients[entry]
        system.shrink[wall] = 1 / math.sqrt(length) if length > 0 else 0.0
        for entry in range(begin, end):
            system.coefficients[entry] *= system.shrink[wall]
    system.counts[0], system.counts[1] = kept, kept + count


def differentiate(
    all_rows: Sequence[RowRecord], excess: F64, adjoint: F64, in_weights: F64, in_constants: F64
) -> None:
    """The loss's gradients in the soft rows' weights and constants."""
    rows = all_rows[0]
    for row in range(rows.number):
        move = -2 * _product(rows, row, adjoint) if _is_active(rows, row, excess[row]) else 0.0
        in_weights[row], in_constants[row] = excess[row] * move, rows.weights[row] * move


def multiply(
    atoms: int, soft: int, rows: int, starts: I64, columns: I32, coefficients: F64, diagonal: F64,
    vector: F64, product: F64,
) -> None:  # fmt: skip
    """[SᵀS + diagonal, Gᵀ; G, 0] times a vector. S is the first ``soft`` rows, and G the rest."""
    for atom in range(atoms):
        product[atom] = diagonal[atom] * vector[atom]
    for row in range(rows):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += coefficients[entry] * vector[columns[entry]]
        if row >= soft:
            product[atoms + row - soft] = total
            total = vector[atoms + row - soft]
        for entry in range(starts[row], starts[row + 1]):
            product[columns[entry]] += coefficients[entry] * total


def minres(
    atoms: int, soft: int, rows: int, starts: I64, columns: I32, coefficients: F64, diagonal: F64,
    answer: F64, work: F64, state: F64, allowed: float, most: int,
) -> None:  # fmt: skip
    """Go on with Paige and Saunders's MINRES, until the residual that it tracks is ``allowed``.

    ``work`` holds two Lanczos vectors, two directions and a spare. ``state`` holds that residual,
    the last Lanczos norm, and the cosines and sines of the last two rotations.
    """
    size = atoms + rows - soft
    v, old_v, spare = work, shift(work, size), shift(work, 4 * size)
    w, old_w = shift(work, 2 * size), shift(work, 3 * size)
    for _ in range(most):
        residual, beta, cosine, old_cosine = state[0], state[1], state[2], state[3]
        sine, old_sine = state[4], state[5]
        if not abs(residual) > allowed:
            return
        multiply(atoms, soft, rows, starts, columns, coefficients, diagonal, v, spare)
        alpha = length = 0.0
        for at in range(size):
            spare[at] -= beta * old_v[at]
            alpha += spare[at] * v[at]
        for at in range(size):
            spare[at] -= alpha * v[at]
            length += spare[at] * spare[at]
        new_beta = math.sqrt(length)
        unrotated = cosine * alpha - old_cosine * sine * beta
        pivot = math.sqrt(unrotated * unrotated + length)
        if pivot == 0:
            state[0] = 0.0
            return
        near, far = sine * alpha + old_cosine * cosine * beta, old_sine * beta
        inverse, normaliser = 1 / pivot, 1 / new_beta if new_beta > 0 else 0.0
        step = residual * unrotated * inverse
        for at in range(size):
            direction = (v[at] - near * w[at] - far * old_w[at]) * inverse
            answer[at] += step * direction
            old_w[at], w[at] = w[at], direction
            old_v[at], v[at] = v[at], spare[at] * normaliser
        state[0], state[1] = -residual * new_beta * inverse, new_beta
        state[2], state[3] = unrotated * inverse, cosine
        state[4], state[5] = new_beta * inverse, sine


LIBRARY = Library(
    "sensitivity", (linearise, reduce_rows, differentiate, multiply, minres), exact=True
)
