"""Arrays that grow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def grown(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """`array` if it has that many rows, else a copy padded with zeros. Amortized O(1) a row."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
