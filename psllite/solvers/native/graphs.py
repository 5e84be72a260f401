"""Disjoint sets of atoms."""

from psllite.compiled.source import I32, I64


def _root(parent: I32, atom: int) -> int:
    while parent[atom] != atom:
        parent[atom] = parent[parent[atom]]
        atom = parent[atom]
    return atom


def unite(parent: I32, columns: I32, rows: int, width: int, starts: I64) -> None:
    """Join the atoms of each row. A ``width`` of 0 means that the rows begin at ``starts``."""
    for row in range(rows):
        begin = row * width if width else starts[row]
        end = begin + width if width else starts[row + 1]
        for entry in range(begin + 1, end):
            if parent[columns[entry]] != parent[columns[begin]]:
                first, second = _root(parent, columns[begin]), _root(parent, columns[entry])
                parent[max(first, second)] = min(first, second)


def number_sets(parent: I32, size: int) -> None:
    """Replace each parent, which is never after its child, by the number of its set."""
    found = 0
    for atom in range(size):
        if parent[atom] == atom:
            parent[atom] = found
            found += 1
        else:
            parent[atom] = parent[parent[atom]]
