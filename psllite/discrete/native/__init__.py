"""The inner loops over a factor graph. `psllite.compiled.source` describes how they are written."""

from psllite.compiled.library import Library
from psllite.discrete.native import buckets, diagrams, ladder, ordering

# Apart, so that a first run compiles only what its model needs. Exact, since regrouped sums would
# lose small costs beside large ones.
ORDERING = Library("ordering", (ordering.order_variables,), exact=True)
ELIMINATION = Library("elimination", (buckets.eliminate,), exact=True)
DIAGRAMS = Library("diagrams", (diagrams.unfold, diagrams.fold), exact=True)
GIBBS = Library("gibbs", (ladder.advance,), exact=True)
