"""The nodes of the label join: one hash table by identity, and three queues, oldest first."""

from typing import Any

from streamconf.kernels.jit import entry, inlined
from streamconf.kernels.views import Record, layout, prefetch, words

# A queue is a ring through the node of its own number. Node 0 also ends a hash chain.
PENDING, EARLY, FINISHED = QUEUES = range(3)
FIRST_NODE = len(QUEUES)
LABEL_ONLY = -1  # the horizon of a label that has no prediction
CLOCK_EVENTS = 32

NODE = layout(
    identity=("u8", 2),
    chain="i4",  # the next node of its bucket, or the next free one
    older="i4",
    newer="i4",
    queue="i4",
    horizon="i4",
    slot="i4",
    series=int,
    serial=int,  # among its series' predictions
    time=float,
    since=float,  # when its wait began, on the join's clock
    tag=float,
    label=float,  # NaN until one comes
)

TABLE = layout(
    max_sizes=(int, len(QUEUES)),
    sizes=(int, len(QUEUES)),
    timeout=float,  # inf for none
    free_node=int,
    fresh_node=int,  # this node and those after it have never been used
    free_slots=int,  # how many are stacked up for reuse
    fresh_slot=int,
    timed_events=int,
    recent_times=(float, CLOCK_EVENTS),
)


@inlined
def bucket_of(buckets: Any, identity: Any) -> int:
    return int(identity[0] & (len(buckets) - 1))


@inlined
def fetch_bucket(buckets: Any, identity: Any) -> None:
    prefetch(buckets, bucket_of(buckets, identity) // 2)  # two to a word


@inlined
def fetch_node(nodes: Any, index: int) -> None:
    prefetch(nodes, index * words(NODE))
    prefetch(nodes, (index + 1) * words(NODE) - 1)


@inlined
def is_same(node: Record, identity: Any) -> bool:
    return bool(node.identity[0] == identity[0] and node.identity[1] == identity[1])


@inlined
def enqueue(table: Record, nodes: Any, index: int, queue: int) -> None:
    node, ring = nodes[index], nodes[queue]
    node.queue, node.older, node.newer = queue, ring.older, queue
    nodes[ring.older].newer = index
    ring.older = index
    table.sizes[queue] += 1


@inlined
def dequeue(table: Record, nodes: Any, index: int) -> None:
    node = nodes[index]
    nodes[node.older].newer, nodes[node.newer].older = node.newer, node.older
    table.sizes[node.queue] -= 1


@inlined
def _chain(nodes: Any, buckets: Any, index: int) -> None:
    """Chains are kept in order of horizon, which is then the order that a label judges them in."""
    node = nodes[index]
    bucket = bucket_of(buckets, node.identity)
    before, after = 0, buckets[bucket]
    while after != 0 and nodes[after].horizon < node.horizon:
        before, after = after, nodes[after].chain
    node.chain = after
    if before == 0:
        buckets[bucket] = index
    else:
        nodes[before].chain = index


@inlined
def add(table: Record, nodes: Any, buckets: Any, identity: Any, horizon: int) -> int:
    """A node that is in the hash table, but not yet in a queue."""
    index = int(table.free_node)
    if index == 0:
        index = table.fresh_node
        table.fresh_node += 1
    else:
        table.free_node = nodes[index].chain
    node = nodes[index]
    node.identity[0], node.identity[1], node.horizon = identity[0], identity[1], horizon
    _chain(nodes, buckets, index)
    return index


@inlined
def discard(table: Record, nodes: Any, buckets: Any, index: int) -> None:
    dequeue(table, nodes, index)
    node = nodes[index]
    bucket = bucket_of(buckets, node.identity)
    before = buckets[bucket]
    if before == index:
        buckets[bucket] = node.chain
    else:
        while nodes[before].chain != index:
            before = nodes[before].chain
        nodes[before].chain = node.chain
    node.chain, table.free_node = table.free_node, index


@entry
def list_queues(nodes: Any, out: Any) -> None:
    size = 0
    for queue in range(FIRST_NODE):
        index = nodes[queue].newer
        while index != queue:
            out[size], size, index = index, size + 1, nodes[index].newer


@entry
def link(tables: Any, nodes: Any, buckets: Any, indexes: Any, into_queues: bool) -> None:
    """Put nodes into the hash table and, if they are new, at the end of the queues they name."""
    for index in indexes:
        _chain(nodes, buckets, index)
        if into_queues:
            enqueue(tables[0], nodes, index, nodes[index].queue)
