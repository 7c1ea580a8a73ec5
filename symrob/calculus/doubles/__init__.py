"""Fast work in double precision: evaluation on arrays, bounds over boxes, and searches."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
