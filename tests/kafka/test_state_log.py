import random

import pytest

from streamconf.errors import StateError
from streamconf.kafka import state_log
from streamconf.kafka.state_log import LogReader, Owner, StateLog, unpack

OWNER = Owner("group", ("events",), 4)


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(state_log, "CHUNK_BYTES", 16)
    monkeypatch.setattr(state_log, "SNAPSHOT_CHUNKS_PER_COMMIT", 3)


def read(records, owner=OWNER):
    reader = LogReader(owner)
    for offset, record in enumerate(records):
        reader.add(offset, *record)
    return reader


def restored(records):
    """The state here is just all entries so far, joined."""
    reader = read(records)
    entries = reader.journal()
    if reader.snapshot:
        return b"".join(unpack(entry.chunks) for entry in [reader.snapshot, *entries])
    return None


def started(state):
    log, records = StateLog(OWNER, 100), []
    log.begin_snapshot(state)
    while log.writing_snapshot:
        records += log.continue_snapshot()
    return log, records


@pytest.mark.parametrize("seed", range(5))
def test_every_commit_can_be_restored_whenever_the_writer_dies(seed):
    rng = random.Random(seed)
    state = rng.randbytes(100)
    log, records = started(state)
    trims = 0
    for _ in range(150):
        entry = rng.randbytes(rng.randrange(40))
        state += entry
        records += log.journal(entry)
        if log.snapshot_due:
            log.begin_snapshot(state)
            snapshot_start = len(records)
        records += (chunks := log.continue_snapshot())
        if chunks and not log.writing_snapshot:
            del records[:snapshot_start]
            trims += 1
        assert restored(records) == state
        if rng.random() < 0.03:
            log = StateLog(OWNER, 100, log.sequence, log.snapshot_bytes, log.journal_bytes)
    assert trims > 3


def test_a_first_snapshot_that_was_never_finished_is_no_state():
    _, records = started(random.Random(0).randbytes(100))
    assert restored(records[:-1]) is None


def test_no_record_but_the_last_entry_can_go_missing_unnoticed():
    log, records = started(bytes(range(100)))
    for entry in (b"a", bytes(range(50)), b"b", bytes(range(50))):
        records += log.journal(entry)
    for index in range(len(records)):
        with pytest.raises(StateError, match="lacks"):
            restored(records[:index] + records[index + 1 :])


@pytest.mark.parametrize(
    ("owner", "cause"),
    [
        (Owner("group", ("events",), 8), "had 4 partitions .* has 8 now"),
        (Owner("other", ("events",), 4), "belongs to group 'group'"),
        (Owner("group", ("other",), 4), "reading events"),
    ],
)
def test_another_deployments_log_is_refused(owner, cause):
    with pytest.raises(StateError, match=cause):
        read(started(b"")[1], owner)


@pytest.mark.parametrize(
    ("key", "cause"),
    [(b'{"version":2}', "upgrade"), (None, "did not write"), (b"store-7", "did not write")],
)
def test_a_newer_or_foreign_record_is_refused(key, cause):
    with pytest.raises(StateError, match=cause):
        read([(key, b"")])


def test_damage_is_refused_or_harmless():
    rng = random.Random(0)
    log, records = started(b"snapshot " * 30)
    records += log.journal(rng.randbytes(40)) + log.journal(b"entry " * 20)
    expected, refused = restored(records), 0
    for _ in range(3000):
        damaged = [list(record) for record in records]
        record, part = rng.choice(damaged), rng.randrange(2)
        data = bytearray(record[part])
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        record[part] = bytes(data)
        try:
            assert restored(damaged) == expected
        except StateError:
            refused += 1
    assert refused > 2000
