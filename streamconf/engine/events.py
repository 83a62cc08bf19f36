"""A batch of predictions and labels, as columns."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamconf.calibration.inputs import CONTEXT_FIELDS, NO_CONTEXT
from streamconf.kernels import hashing
from streamconf.kernels.views import Floats, Ints

Features: TypeAlias = dict[str, Any]
Identities: TypeAlias = NDArray[np.uint64]
Objects: TypeAlias = Sequence[Any] | NDArray[np.object_]

_ROUTE_SHIFT = np.uint64(32)


@dataclasses.dataclass(frozen=True, slots=True)
class Events:
    """Row i of every column is event i. NaN or None stands for a value that an event lacks."""

    is_label: NDArray[np.bool_]
    keys: Sequence[str]  # distinct; "" where events have no key
    key_codes: Ints  # places in `keys`
    identity: Identities  # from `identify`
    time: Floats  # seconds since 1970
    value: Floats  # the prediction or the label, where the task's is a number
    payload: Objects | None = None  # the same where it is not: class probabilities, a class
    features: Objects | None = None
    horizon: Ints | None = None
    weight: Floats | None = None
    scale: Floats | None = None
    band_low: Floats | None = None
    band_high: Floats | None = None
    tag: Floats | None = None  # any number, which a prediction hands on to its outcome

    def __len__(self) -> int:
        return len(self.is_label)

    def take(self, rows: Ints) -> Self:
        """Some of the events, in the order of `rows`."""
        columns: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            column = getattr(self, field.name)
            if isinstance(column, np.ndarray) and field.name != "keys":
                columns[field.name] = column.take(rows, axis=0)
            elif column is not None and field.name != "keys":
                columns[field.name] = [column[row] for row in rows.tolist()]
        return dataclasses.replace(self, **columns)

    def context(self, with_time: bool = True) -> Floats:
        """What the events give besides their predictions, as the calibrator's kernels take it."""
        given = [getattr(self, name) for name in CONTEXT_FIELDS]
        if not with_time and all(column is None for column in given[1:]):
            return NO_CONTEXT
        context = np.full((max(len(self), 1), len(given)), math.nan)
        for place, column in enumerate(given):
            if column is not None:
                context[: len(self), place] = column
        return context


class Texts(NamedTuple):
    """Many texts end to end, which spares a Python object for each."""

    utf8: bytes
    lengths: Ints  # in characters

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return cls("".join(texts).encode(errors="surrogatepass"), lengths)


def identify(keys: Sequence[str], key_codes: Ints, ids: Sequence[str] | Texts | Ints) -> Identities:
    """128 bits for each (key, id): 96 of hash, and the key's murmur2 for `partitions_of`.

    Ids are text, or an array of numbers from 0 up, which count as their decimal text.
    """
    if isinstance(ids, np.ndarray):
        identity = np.empty((len(ids), 2), np.uint64)
        hashing.hash_numbers(np.ascontiguousarray(ids, np.int64), np.empty(20, np.uint8), identity)
    else:
        identity = _hash_texts(ids if isinstance(ids, Texts) else Texts.of(ids), False)
    of_key = _hash_texts(Texts.of(keys), True).take(key_codes, axis=0)
    identity[:, 0] = identity[:, 0] * np.uint64(3) + of_key[:, 0]
    identity[:, 1] = identity[:, 1] >> _ROUTE_SHIFT | of_key[:, 1] << _ROUTE_SHIFT
    return identity


def partitions_of(identity: Identities, partitions: int) -> Ints:
    """Where Kafka's default partitioner, murmur2 of the key, sends each event."""
    return (identity[:, 1] >> _ROUTE_SHIFT).astype(np.int64) % partitions


def partitions_of_keys(keys: Sequence[str], partitions: int) -> Ints:
    return _hash_texts(Texts.of(keys), True)[:, 1].astype(np.int64) % partitions


def _hash_texts(texts: Texts, with_murmur2: bool) -> Identities:
    hashes = np.empty((len(texts.lengths), 2), np.uint64)
    hashing.hash_texts(np.frombuffer(texts.utf8, np.uint8), texts.lengths, hashes, with_murmur2)
    return hashes
