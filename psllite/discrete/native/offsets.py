"""Where the loops find their arrays, in the lists of addresses that they are given."""

HUGE = 1e150  # the cost of the impossible: sums of it stay finite
IMPOSSIBLE = 1e140
WIDEST = 28  # variables in a clique

# The graph. Its factors are held twice: by state, and by row.
FIRST, VARIABLES, HAS_ATOM, COSTS, STATE_STARTS, STATE_ROWS, STATE_COEFFICIENTS = range(7)
ROW_STARTS, ROW_STATES, ROW_COEFFICIENTS, CONSTANTS, WEIGHTS, ROW_TRAITS = range(7, 13)
# For a chain, the pairs of states that rows of two atoms join. BONDS count the hard ones too.
PAIR_STARTS, PAIR_STATES, COUPLINGS, BONDS = range(13, 17)
# A row's traits. MIRROR is −1 for an equality, and SCALE is 1 over its largest coefficient.
SQUARED, MIRROR, SLACK, SCALE, TRAITS = range(5)

# The search for an order of elimination.
RANKS, SCOPE_SIZES, SCOPES, BITS, NEIGHBOUR_BITS, NEIGHBOURS, LINKS, EDGES = range(8)
QUEUE, QUEUED, CLIQUE = range(8, 11)
QUEUE_STEPS = 4  # to a bit

# The buckets: their layout, the loops' working memory, and what comes out.
CLIQUE_STARTS, CLIQUES, BUCKET_STARTS, BUCKET_ROWS, CHILD_STARTS, CHILDREN, MESSAGES = range(7)
ENTRY_ROWS, STATE_HEADS, NEXT_ENTRIES, SAVED, CHILD_HEADS, NEXT_CHILDREN, ROW_EXCESS = range(7, 14)
ENERGIES, CHOSEN, PROBABILITIES, LOSSES = range(14, 18)
# A batch of buckets.
UPWARD, DOWNWARD, LEVELS, RANDOM = range(4)
# A level of the walk through a clique's states.
ENERGY, BROKEN, CELL, MASS, LEVEL = range(5)
# What a pass over the buckets does. The first two go up, and the others down.
MINIMISE, SUM, SPREAD, PICK_BEST, PICK_RANDOM = range(5)

# A Markov chain.
STATES, EXCESS, FIELDS, SEED, SOFT, ODDS, TOTALS, LOCKS, GOALS, PATH, STACK, WALKS = range(12)
# A step of a walk.
MOVED, OLD, NEW, STEP = range(4)
