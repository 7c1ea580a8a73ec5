"""Fast work in double precision: evaluation on arrays, bounds over boxes, searches, and a route."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
