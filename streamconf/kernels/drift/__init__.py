"""Drift detection and recalibration for one key.

A label's error passes through `reorder` to a detector, and an alarm leads to `recalibrate`;
`watch` joins the three. A detector is a module with one kernel:

    weigh(heap, monitor, tuning, seed, serial, time, score)
        Set `monitor.evidence`. If that reaches `tuning.run_length`, also say in `monitor.suspect`
        what changed and when.

Its memory is `monitor.block`, of which `monitor.size` counts the scores. A size of 0 restarts it.
The block grows to `BLOCK_WORDS` at most.
"""
