"""Outlier flags for many keys, each of which takes its first scores as its reference."""

import math
from typing import Any

from streamconf.kernels import lond, window
from streamconf.kernels.heap import has_room
from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.views import Floats, Ints, Record, layout

WARMING_UP = lond.BLIND + 1

KEY = layout(
    window=window.WINDOW,
    progress=lond.PROGRESS,
    scorer=int,  # a fingerprint of the model that scored the reference
)


@inlined
def _collect(heap: Floats, key: Record, size: int, score: float, scorer: int) -> bool:
    """Whether the key is still gathering its reference. Another model's scores start it anew."""
    if key.window.limit == 0:
        window.open_window(key.window, size, window.SCORE)
    if scorer != key.scorer:
        while key.window.size:
            window.pop(heap, key.window)
        key.scorer, key.progress.events, key.progress.flags = scorer, 0, 0
    if key.window.size == key.window.limit:
        return False
    window.push(heap, key.window, score, 1.0, 0, 0.0)
    return True


@entry
def judge_keyed(
    heap: Floats,
    keys: Any,
    shared_heap: Floats,
    shared_keys: Any,
    rules: Any,
    columns: tuple[Ints, Floats, Ints],
    results: tuple[Floats, Any],
    start: int,
) -> int:
    """Go on until the heap needs room, and return how far. A model in training scores NaN.

    The shared window is every key's reference. If it is empty, its limit is the size of theirs.
    """
    (rows, scores, scorers), (p_values, verdicts) = columns, results
    shared, rule = shared_keys[0].window, rules[0]
    for i in range(start, len(rows)):
        if not has_room(heap):
            return i
        key, score = keys[rows[i]], scores[i]
        if shared.size:
            p_values[i], verdicts[i] = lond.judge(
                shared_heap, shared, rule, key.progress, score, 1.0
            )
        elif math.isnan(score) or _collect(heap, key, shared.limit, score, scorers[i]):
            p_values[i], verdicts[i] = math.nan, WARMING_UP
        else:
            p_values[i], verdicts[i] = lond.judge(heap, key.window, rule, key.progress, score, 1.0)
    return len(rows)
