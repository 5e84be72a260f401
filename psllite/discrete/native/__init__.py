"""The inner loops over a factor graph. `psllite.compiled.source` describes how they are written."""

from psllite.compiled.library import Library
from psllite.discrete.native import buckets, clusters, gibbs, mean_field, ordering, repairs

# Apart, so that a first run compiles only what its model needs.
ORDERING = Library("ordering", (ordering.order_variables,))
ELIMINATION = Library("elimination", (buckets.eliminate,))
GIBBS = Library("gibbs", (gibbs.sweep,))
REPAIRS = Library("repairs", (repairs.cross,))
CLUSTERS = Library("clusters", (clusters.turn_clusters,))
MEAN_FIELD = Library("mean-field", (mean_field.relax, mean_field.expect))
