"""What all who use NumPy share: names for its array types, and a primed allocator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

# Freeing one large block teaches glibc to keep those of a sweep's size instead of returning them
# to the kernel, which would cost a third of each sweep's time in page faults.
np.empty(31 << 20, np.uint8)
