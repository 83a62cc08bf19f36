"""The records that a calibrator's kernels share, and where they lie.

    keys      one KEY per key; row 0 is the pool
    heap      header | SETTINGS | the method's settings | judged bits | first tails | blocks
    ticket    TICKET | one NOTE per tail | one INTERVAL per level

A tail is one bound of one level, with its own threshold. A symmetric score has one tail a level.
Levels lie in rising order, each with its tails together.
"""

from numpy.typing import DTypeLike

from streamconf.kernels.drift.records import DRIFT, TUNING
from streamconf.kernels.heap import BLOCK, HEADER_WORDS
from streamconf.kernels.jit import inlined
from streamconf.kernels.ranks import MISS_RATE
from streamconf.kernels.views import WORD, Floats, Layout, Record, layout, record
from streamconf.kernels.window import WINDOW

POOL = 0
OK, POOLED, EMPTY, WARMING_UP = range(4)  # a prediction has the highest status of its levels

LARGEST_VALUE = 1e150  # so that squares and sums of labels stay finite
LARGEST_WEIGHT = 1e100

SETTINGS = layout(
    fingerprint=int,  # of the settings; tells this calibrator's tickets from another's
    levels=int,
    first_level=int,  # the place of the level that the user named first
    tails_per_level=int,
    symmetric=int,  # the score is a distance, and one threshold sets both bounds
    banded=int,  # CQR: the caller gives a band
    online_scale=int,
    needs_warm_up=int,  # no bound is finite until the window supports its level
    counts_every_miss=int,  # also those from before a drift alarm, which a miss bound may need
    pooled=int,
    floor=float,
    ceiling=float,
    window=int,
    last_entry_word=int,
    max_age=float,
    decay_rate=float,  # -log(decay)
    always_decay=int,  # also when the caller gives a weight
    drift=TUNING,
    ticket_words=int,
    issued=int,  # predictions so far, over all keys
)

JUDGED_BITS = 1 << 18  # which of the latest predictions have had their label
METHOD_SETTINGS_AT = HEADER_WORDS + SETTINGS.itemsize // WORD
JUDGED_AT = METHOD_SETTINGS_AT + 32
FIRST_TAILS_AT = JUDGED_AT + JUDGED_BITS // 64

INTERVAL = layout(lower=float, upper=float, status=int)

# What a caller may say about a prediction; NaN where nothing was said.
CONTEXT = layout(time=float, weight=float, scale=float, band_low=float, band_high=float)


def key_layout(**own: DTypeLike) -> Layout:
    return layout(
        seed=int,
        issued=int,
        judged=int,
        epoch=float,  # the log of a new score's weight, which grows instead of old ones decaying
        origin=float,  # the epoch at which a stored weight is 1
        fast_error=float,
        mean_error=float,
        tails=BLOCK,
        window=WINDOW,
        drift=DRIFT,
        **own,
    )


def tail_layout(**own: DTypeLike) -> Layout:
    """`sign` is 1 for an upper bound or a symmetric score, and -1 for a lower bound."""
    return layout(index=int, sign=float, miss_rate=MISS_RATE, **own)


def ticket_layout(**own: DTypeLike) -> Layout:
    """All that the label of one prediction will need."""
    return layout(
        given=CONTEXT,
        fingerprint=int,  # of the settings and the key
        row=int,  # of its key
        number=int,  # among all predictions
        serial=int,  # among those of its key
        spent=int,
        prediction=float,
        low=float,  # bounds are measured from here: the centre, twice, or the caller's band
        high=float,
        scale=float,
        floor=float,  # bounds are clipped to these
        ceiling=float,
        epoch=float,
        own_weight=float,  # on the scale of the window when it was issued
        label=float,  # set for `observe` and `absorb`, as is `score`
        score=float,
        **own,
    )


def note_layout(**own: DTypeLike) -> Layout:
    """What a tail remembers of one prediction."""
    return layout(threshold=float, **own)


TICKET = ticket_layout()


@inlined
def settings_of(heap: Floats) -> Record:
    return record(heap, HEADER_WORDS, SETTINGS)


@inlined
def method_settings(heap: Floats, kind: Layout) -> Record:
    return record(heap, METHOD_SETTINGS_AT, kind)
