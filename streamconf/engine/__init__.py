"""Config, events, the join of labels to predictions, and snapshots. No I/O, clock or threads."""
