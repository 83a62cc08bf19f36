"""Hashes of keys and ids. Stored state holds them, so they must never change."""

from typing import Any

import numpy as np

from streamconf.kernels.chance import mix
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.views import Ints

_SEEDS = (np.uint64(0x243F6A8885A308D3), np.uint64(0x13198A2E03707344))
_MURMUR_SEED, _MURMUR_FACTOR = 0x9747B28C, 0x5BD1E995
_LOW_HALF = 0xFFFFFFFF


@inlined
def _hash(data: Any, start: int, stop: int, out: Any, row: int) -> None:
    """Two 64-bit hashes, fed eight bytes at a time."""
    first, second = _SEEDS[0] + np.uint64(stop - start), _SEEDS[1]
    for at in range(start, stop, 8):
        word = np.uint64(0)
        for i in range(at, min(at + 8, stop)):
            word = word << np.uint64(8) | np.uint64(data[i])
        first = mix(mix(first) ^ word)
        second = mix(second + mix(word + first))
    out[row, 0], out[row, 1] = first, second


@inlined
def _murmur2(data: Any, start: int, stop: int) -> int:
    """The hash behind Kafka's default partitioner."""
    state = _MURMUR_SEED ^ (stop - start)
    for at in range(start, stop, 4):
        word = 0
        for i in range(min(4, stop - at)):
            word |= int(data[at + i]) << 8 * i
        if at + 4 <= stop:
            word = word * _MURMUR_FACTOR & _LOW_HALF
            word = (word ^ word >> 24) * _MURMUR_FACTOR & _LOW_HALF
            state = (state * _MURMUR_FACTOR & _LOW_HALF) ^ word
        else:
            state = (state ^ word) * _MURMUR_FACTOR & _LOW_HALF
    state = (state ^ state >> 13) * _MURMUR_FACTOR & _LOW_HALF
    return (state ^ state >> 15) & 0x7FFFFFFF


@entry
def hash_texts(utf8: Any, lengths: Ints, out: Any, with_murmur2: bool) -> None:
    """Hash texts that lie end to end, given their lengths in characters."""
    stop = 0
    for row in range(len(lengths)):
        start = stop
        for _ in range(lengths[row]):
            stop += 1
            while stop < len(utf8) and utf8[stop] & 0xC0 == 0x80:
                stop += 1
        _hash(utf8, start, stop, out, row)
        if with_murmur2:
            out[row, 1] = _murmur2(utf8, start, stop)


@entry
def hash_numbers(numbers: Ints, digits: Any, out: Any) -> None:
    """Hash numbers from 0 up as their decimal text; `digits` is scratch space for 20 bytes."""
    for row in range(len(numbers)):
        rest, start = numbers[row], len(digits)
        while rest > 0 or start == len(digits):
            start -= 1
            digits[start], rest = 48 + rest % 10, rest // 10
        _hash(digits, start, len(digits), out, row)
