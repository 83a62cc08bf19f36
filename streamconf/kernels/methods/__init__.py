"""One module per method. Each is compiled into its own copy of `issue` and `learn`.

A module defines five layouts (`split` has the bare ones):

    SETTINGS   filled from the fields of the same names on the method's Python object
    KEY, TAIL  state, which starts as zeros; BLOCK and WINDOW fields of KEY may grow
    TICKET, NOTE   what a prediction, and each of its tails, carries to its label

and five kernels (`split` has idle ones):

    prepare(heap, key, ticket)
        Before the thresholds. May move `ticket.low` and `ticket.high`, set `ticket.scale`, and
        narrow `ticket.floor` and `ticket.ceiling`.
    threshold(heap, key, ticket, tail, note) -> q
        The tail covers the labels with `tail.sign * score <= q`. Not called while warming up.
    observe(heap, key, ticket, tail, note, missed)
        A label came for a tail that had a threshold. `missed` is about the bound as issued,
        after nesting and limits. `ticket.score` is NaN if the scale was zero.
    absorb(heap, key, ticket)
        Once per label, after `observe` and before `ticket.score` joins `key.window`; a score
        set to NaN stays out.
    forget(heap, key, tail)
        Drift was found: clear what the tail's controller learnt before it.

State and tickets can come from a file, so whatever they hold, a kernel must stay inside its
arrays: take an index modulo the size of its block.
"""
