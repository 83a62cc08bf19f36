"""What a key remembers about drift."""

from streamconf.kernels.heap import BLOCK
from streamconf.kernels.views import layout

Event = tuple[int, float, float]  # a prediction's serial, time and score

GROWING, SHRINKING, BIASED_HIGH, BIASED_LOW, UNKNOWN = range(5)
REWEIGHT, RESET, REPORT = range(3)
NOTHING, ERRORS, MISSES = range(3)

TUNING = layout(
    run_length=float,
    cusum=int,
    spacing=float,
    max_held=int,
    response=int,
    relays=int,  # what waits in the queue for a detector in Python
)

CHANGE = layout(
    serial=int,  # of the first prediction after it
    time=float,
    direction=int,
)

ALARM = layout(serial=int, time=float, evidence=float, change=CHANGE)

MONITOR = layout(
    block=BLOCK,
    size=int,
    seen=int,
    evidence=float,  # on the scale of the run length
    suspect=CHANGE,
    alarms=int,
    calm_from=float,  # the value of `seen` at which earlier alarms stop raising the bar
    alarm=ALARM,  # the latest
)

QUEUE = layout(
    block=BLOCK,
    size=int,
    next=int,  # the serial whose turn it is
    newest=int,
    patience=float,  # in predictions, beyond the least
    skipped=int,  # labels that the monitor never saw
)

DRIFT = layout(
    monitor=MONITOR,
    queue=QUEUE,
    recalibrations=int,
    adapts=int,  # whether the method moves the centre or the scale of its scores
    change=int,  # predictions with a lower serial teach no controller
    cut=int,  # the scores of those with a lower serial get the stale weight
    stale_weight=float,
)
