"""A batch of rows, held as numpy columns."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

__all__ = ["Rows"]


class Rows(dict[str, NDArray[Any]]):
    """Columns of equal length by name.

    >>> rows = Rows(y=np.array([1.0, 2.0, 3.0]))
    >>> Rows.join([rows, rows.take(slice(1))]).size
    4
    """

    @property
    def size(self) -> int:
        return len(next(iter(self.values()), ()))

    def take(self, which: slice | NDArray[np.intp]) -> Self:
        if isinstance(which, slice):
            return type(self)({name: column[which] for name, column in self.items()})
        return type(self)({name: column.take(which, axis=0) for name, column in self.items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch after another. There must be at least one."""
        return cls({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
