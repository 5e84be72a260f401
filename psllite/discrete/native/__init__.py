"""The inner loops over a factor graph. `psllite.compiled.source` describes how they are written."""

from psllite.compiled.library import Library
from psllite.discrete.native import buckets, clusters, gibbs, mean_field, ordering, repairs

# Apart, so that a first run compiles only what its model needs. Exact, since rows are too
# short to gain from vector instructions.
ORDERING = Library("ordering", (ordering.order_variables,), exact=True)
ELIMINATION = Library("elimination", (buckets.eliminate,), exact=True)
GIBBS = Library("gibbs", (gibbs.sweep,), exact=True)
REPAIRS = Library("repairs", (repairs.cross,), exact=True)
CLUSTERS = Library("clusters", (clusters.turn_clusters,), exact=True)
MEAN_FIELD = Library("mean-field", (mean_field.relax, mean_field.expect), exact=True)
