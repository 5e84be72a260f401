"""Names for the array types that the stages pass to each other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ids = NDArray[np.int32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
