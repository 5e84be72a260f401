"""The inner loops. `psllite.compiled.source` describes how they are written."""

import math

from psllite.compiled.library import Library
from psllite.compiled.source import F64, I32, I64, shift


def add_loads(
    rows: int, starts: I64, columns: I32, coefficients: F64,
    curvature: F64, forces: F64, stiffness: F64, push: F64,
) -> None:  # fmt: skip
    """Add up the rows' curvature and force on each atom."""
    for row in range(rows):
        if curvature[row] != 0 or forces[row] != 0:
            for entry in range(starts[row], starts[row + 1]):
                atom, coefficient = columns[entry], coefficients[entry]
                stiffness[atom] += curvature[row] * coefficient * coefficient
                push[atom] += forces[row] * coefficient


def gather(
    count: int, chosen: I64, starts: I64, columns: I32, coefficients: F64, places: I32, scale: F64,
    soft: int, factors: F64, new_starts: I64, new_columns: I32, new_coefficients: F64,
) -> None:  # fmt: skip
    """Copy the chosen rows, with each atom at its place, or left out where that is -1, and scaled.

    The first ``soft`` rows are multiplied by their ``factors``. The others get the length 1, and
    their factors are written.
    """
    end = 0
    for index in range(count):
        begin, length = end, 0.0
        for entry in range(starts[chosen[index]], starts[chosen[index] + 1]):
            place = places[columns[entry]]
            if place >= 0:
                coefficient = coefficients[entry] * scale[place]
                new_columns[end], new_coefficients[end] = place, coefficient
                length += coefficient * coefficient
                end += 1
        if index >= soft:
            factors[index] = 1 / math.sqrt(length) if length > 0 else 0.0
        for entry in range(begin, end):
            new_coefficients[entry] *= factors[index]
        new_starts[index + 1] = end


def multiply(
    atoms: int, soft: int, rows: int, starts: I64, columns: I32, coefficients: F64, ridge: float,
    vector: F64, product: F64,
) -> None:  # fmt: skip
    """[SᵀS + ridge, Gᵀ; G, 0] times a vector, where S is the first ``soft`` rows and G the rest."""
    for atom in range(atoms):
        product[atom] = ridge * vector[atom]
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
    atoms: int, soft: int, rows: int, starts: I64, columns: I32, coefficients: F64, ridge: float,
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
        multiply(atoms, soft, rows, starts, columns, coefficients, ridge, v, spare)
        alpha = length = 0.0
        for at in range(size):
            spare[at] -= beta * old_v[at]
            alpha += spare[at] * v[at]
        for at in range(size):
            spare[at] -= alpha * v[at]
            length += spare[at] * spare[at]
        new_beta = math.sqrt(length)
        unrotated = cosine * alpha - old_cosine * sine * beta
        diagonal = math.sqrt(unrotated * unrotated + length)
        if diagonal == 0:
            state[0] = 0.0
            return
        near, far = sine * alpha + old_cosine * cosine * beta, old_sine * beta
        inverse, normaliser = 1 / diagonal, 1 / new_beta if new_beta > 0 else 0.0
        step = residual * unrotated * inverse
        for at in range(size):
            direction = (v[at] - near * w[at] - far * old_w[at]) * inverse
            answer[at] += step * direction
            old_w[at], w[at] = w[at], direction
            old_v[at], v[at] = v[at], spare[at] * normaliser
        state[0], state[1] = -residual * new_beta * inverse, new_beta
        state[2], state[3] = unrotated * inverse, cosine
        state[4], state[5] = new_beta * inverse, sine


LIBRARY = Library("sensitivity", (add_loads, gather, multiply, minres), exact=True)
