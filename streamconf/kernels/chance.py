"""Seeded random numbers whose whole state is a counter (SplitMix64; Steele et al. 2014)."""

import numpy as np

from streamconf.kernels.jit import inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mix(word: np.uint64) -> np.uint64:
    """A one-to-one scramble in which every bit moves every other."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def uniform(seed: int, counter: int) -> float:
    """Draw number `counter` of the stream `seed`, strictly between 0 and 1."""
    bits = mix(mix(np.uint64(seed)) + _GOLDEN * np.uint64(counter))
    return (float(np.int64(bits >> np.uint64(12))) + 0.5) * 2.0**-52
