"""The constants that compiled loops share with their callers, and where their arguments lie."""

TILE = 256
HUGE = 1e150
TINY = 1e-150

MAX_VIOLATION = 1e-4
# Rules lighter than the heaviest by more than this are lost in its rounding.
WIDEST_RATIO = 1e12
# A ray must prove that some hard row is broken by this much, so that rounding proves nothing.
RAY_MARGIN = 1e-9

# A block's line in a list. Arrays are given by address; a stride is 0 or 1; CSR has STARTS.
LENGTH, OFFSET, EXPONENT, EQUALITY, WIDTH, STARTS, COLUMNS, COEFFICIENTS = range(8)
CONSTANTS, CONSTANT_STRIDE, WEIGHTS, WEIGHT_STRIDE, FIELDS = range(8, 13)

# A group's line: its row, and the addresses of that row's own columns, coefficients and constant.
ROW, MEMBERS, IS_EQUALITY, COLUMNS_AT, COEFFICIENTS_AT, CONSTANT_AT, GROUP_FIELDS = range(7)

# What a pass does.
GRADIENT = 0  # forces of the augmented Lagrangian, in which squared rows are exact
MEASURE = 1  # forces as stored
STEP = 2  # ADMM's step for each row
RESCALE = 3  # choose each row's penalty σ
COUNT = 4  # a positive stiffness for each row that matters

# Settings of a pass.
COMMIT, LIGHTEST, BLEND, PENALTY, REACH, EPOCH, SETTINGS = range(7)

# A lane's memory: its totals (the last two are maxima), its tiles, then sums for each atom.
OBJECTIVE, LAGRANGIAN, MERIT, VIOLATION_COST, MOVE, TRAVEL, NORM = range(7)
VIOLATION, RESIDUAL, TOTALS = range(7, 10)
EXCESS, WEIGHT, FORCE, STIFFNESS, SIZE, LEAST, BUSY, AHEAD, SUMS = (
    TOTALS + tile * (TILE + 8) for tile in range(9)
)
