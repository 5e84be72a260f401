"""The solvers' inner loops. `psllite.compiled.source` describes how they are written."""

from psllite.compiled.library import Library
from psllite.solvers.native import atoms, curvature, graphs, rows

LIBRARY = Library(
    "solvers",
    (
        rows.sweep,
        rows.merge,
        atoms.choose_groups,
        atoms.project,
        atoms.balance,
        curvature.direction,
        curvature.remember,
        atoms.reflect,
        atoms.anchor,
        graphs.unite,
        graphs.number_sets,
    ),
)
