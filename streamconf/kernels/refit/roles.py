"""Which slots of the window each fit trains on, and which it is scored on.

Roles go by slot and never by content, so they leave the points exchangeable.
"""

from typing import Any, TypeAlias

from streamconf.kernels.chance import uniform
from streamconf.kernels.jit import entry, inlined

WHOLE, FOLDS, HALVES = range(3)
UNUSED, TRAINED, SCORED = range(3)

Scheme: TypeAlias = tuple[int, int, int]  # WHOLE, FOLDS or HALVES; the number of fits; a seed


@inlined
def role_of(scheme: Scheme, fit: int, slot: int, size: int) -> int:
    """HALVES tosses a coin for each pair of slots, so every fit is scored on equally many."""
    kind, fits, seed = scheme
    if kind == WHOLE:
        return TRAINED
    if kind == FOLDS:
        return SCORED if slot % fits == fit else TRAINED
    if (uniform(seed, slot // 2 * fits + fit) < 0.5) == (slot % 2 == 0):
        return TRAINED
    return SCORED if slot | 1 < size else UNUSED


@entry
def write_roles(scheme: Scheme, fit: int, roles: Any) -> None:
    for slot in range(len(roles)):
        roles[slot] = role_of(scheme, fit, slot, len(roles))
