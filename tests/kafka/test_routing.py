import zlib

from kafka.partitioner.default import murmur2

from streamconf.kafka.routing import RoutingWatch

KEYS = [b"store-%d" % number for number in range(200)]
BY_MURMUR2 = [key for key in KEYS if (murmur2(key) & 0x7FFFFFFF) % 4 == 1]
BY_CRC32 = [key for key in KEYS if zlib.crc32(key) % 4 == 1]


def test_early_labels_from_the_same_partitioner_raise_no_warning(caplog):
    for keys in BY_MURMUR2, BY_CRC32:
        watch = RoutingWatch(1, 4)
        watch.see_keys(keys[:20], keys[20:])
        watch.see_counts(labels=5000, lone=100)
    assert not caplog.records


def test_labels_from_another_partitioner_raise_one_warning(caplog):
    RoutingWatch(1, 4).see_keys(BY_MURMUR2, BY_CRC32)
    [warning] = caplog.messages
    assert "murmur2, which places predictions" in warning


def test_many_lone_labels_raise_a_warning_unless_there_is_one_partition(caplog):
    for partitions in 1, 4:
        RoutingWatch(0, partitions).see_counts(labels=1000, lone=750)
    [warning] = caplog.messages
    assert "750 of 1000 labels" in warning
