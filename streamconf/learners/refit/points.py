"""The latest labelled points, and the reading of features into one."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from streamconf.calibration.ranges import FINITE
from streamconf.errors import InputError
from streamconf.kernels.state import LARGEST_VALUE
from streamconf.kernels.views import Floats
from streamconf.storage.arrays import grown
from streamconf.storage.envelope import checked_array, require

Features: TypeAlias = Mapping[Any, float] | Sequence[float] | Floats

MAX_FEATURES = 256

_NOTHING = np.zeros(0)


class Points:
    """A ring of rows, each a point's features and then its label. The first `x` fixes them."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.names: tuple[Any, ...] | None = None
        self.learned = 0
        self.rows = self._ring = np.zeros((0, 0))

    @property
    def width(self) -> int:
        """The numbers in a row; 0 until the features are fixed."""
        return int(self._ring.shape[1])

    def read(self, x: Any) -> Floats:
        """A new row for `x`, with room for the label."""
        names = self.names
        try:
            if hasattr(x, "keys"):
                names = names if self.width else _checked_names(x)
                if names is None or len(x) != len(names) or not all(n in x for n in names):
                    raise InputError(self._mismatch(x))
                values = [x[name] for name in names]
            elif isinstance(x, str | bytes | set | frozenset):
                raise TypeError
            else:
                _check_count(len(x))
                values = x.tolist() if isinstance(x, np.ndarray) else x
        except TypeError:
            raise InputError(f"x must be a dict or a sequence of numbers; got {x!r:.80}") from None
        if self.width not in (0, len(values) + 1):
            raise InputError(f"x has {len(values)} features, and must have {self.width - 1}")
        row = _as_row(values, names)
        if not self.width:
            self.names, self._ring = names, np.zeros((0, len(row)))
            self.rows = self._ring
        return row

    def push(self, row: Floats) -> tuple[int, Floats]:
        """Returns the row's slot, and the row that it replaced or else an empty one."""
        slot, full = self.learned % self.limit, self.learned >= self.limit
        self._ring = grown(self._ring, slot + 1)
        evicted = self._ring[slot].copy() if full else _NOTHING
        self._ring[slot] = row
        self.learned += 1
        if not full:
            self.rows = self._ring[: self.learned]
        return slot, evicted

    def export(self) -> dict[str, Any]:
        return {"names": self.names, "learned": self.learned, "rows": self.rows}

    def restore(self, content: dict[str, Any]) -> None:
        learned, names = content["learned"], content["names"]
        require(isinstance(learned, int) and 0 <= learned < 2**62, "a count is impossible")
        rows = checked_array(content["rows"], np.float64, min(learned, self.limit), -1)
        self.names = None if names is None else _checked_names(dict.fromkeys(names))
        features = rows.shape[1] - 1
        require(0 < features <= MAX_FEATURES or rows.shape == (0, 0), "the points are misshapen")
        require(self.names is None or len(self.names) == features, "a feature has no name")
        require(np.isfinite(rows).all(), "a point is not finite")
        self.learned, self.rows, self._ring = learned, rows, rows

    def _mismatch(self, x: Any) -> str:
        if self.names is None:
            return "x must be a sequence, as the first was: these features have no names"
        missing = [name for name in self.names if name not in x]
        unknown = [name for name in dict(x) if name not in self.names]
        fault = f"lacks {missing!r:.200}" if missing else f"also has {unknown!r:.200}"
        return f"x must have the same features every time, but it {fault}"


def _check_count(features: int) -> None:
    if not 1 <= features <= MAX_FEATURES:
        raise InputError(f"x must have 1 to {MAX_FEATURES} features; got {features:,}")


def _checked_names(x: Any) -> tuple[Any, ...]:
    _check_count(len(x))
    names = tuple(x.keys())
    for name in names:
        if not isinstance(name, str | int):
            raise InputError(f"a feature's name must be text or a whole number; got {name!r:.80}")
    return names


def _as_row(values: Any, names: tuple[Any, ...] | None) -> Floats:
    try:
        if math.hypot(*values) <= LARGEST_VALUE:
            return np.array([*values, 0.0], float)
    except (TypeError, ValueError, OverflowError):
        pass
    pairs = zip(names or range(len(values)), values, strict=True)
    return np.array([*(FINITE.one(f"x[{name!r:.80}]", value) for name, value in pairs), 0.0])
