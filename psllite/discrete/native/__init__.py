"""The inner loops over a factor graph. `psllite.compiled.source` describes how they are written."""

from psllite.compiled.library import Library
from psllite.discrete.native import buckets, chains, mean_field, ordering

ELIMINATION = Library("elimination", (ordering.order_variables, buckets.eliminate))
SAMPLING = Library("sampling", (chains.sweep,))
MEAN_FIELD = Library("mean-field", (mean_field.relax, mean_field.expect))
