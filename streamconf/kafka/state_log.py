"""How one partition's state lies in the state topic.

Each batch adds a numbered journal entry. When the journal outgrows the last snapshot, a new
snapshot is written, and all before it is deleted. Entries are compressed and cut into chunks, one
to a record. A large snapshot is spread over several transactions, between later journal entries,
so no transaction grows with the state.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec
import zstandard

from streamconf.errors import StateError

VERSION = 1
CHUNK_BYTES = 512 << 10
SNAPSHOT_CHUNKS_PER_COMMIT = 16

Kind = Literal["journal", "snapshot"]
Record = tuple[bytes, bytes]
Count = Annotated[int, msgspec.Meta(ge=0)]


class Owner(msgspec.Struct, frozen=True):
    """The deployment that wrote a log. Under any other its keys and offsets mean nothing."""

    group: str
    topics: tuple[str, ...]
    partitions: int

    def require(self, stored: "Owner") -> None:
        if stored.partitions != self.partitions:
            raise StateError(
                f"the input had {stored.partitions} partitions when the state was stored and has "
                f"{self.partitions} now, so keys have moved away from their calibration: start a "
                "new group on new topics, with --initial-state to keep it calibrated"
            )
        if stored != self:
            raise StateError(
                f"the state topic belongs to group {stored.group!r} reading "
                f"{', '.join(stored.topics)}: restore those settings, or name a new state_topic"
            )


class _Versioned(msgspec.Struct):
    version: int


class ChunkKey(_Versioned):
    """A record's key, in JSON so that any Kafka tool can show it."""

    owner: Owner
    kind: Kind
    sequence: Count  # Of a snapshot: that of the last journal entry that it includes.
    chunk: Count
    chunks: Count


def read_key(key: bytes | None) -> ChunkKey:
    try:
        if (version := msgspec.json.decode(key or b"", type=_Versioned).version) != VERSION:
            raise StateError(f"the state topic has format {version}: upgrade streamconf")
        return msgspec.json.decode(key or b"", type=ChunkKey)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise StateError(
            f"the state topic holds a record that streamconf did not write ({error}): "
            "give state_topic a topic of its own"
        ) from error


def unpack(chunks: list[bytes]) -> bytes:
    # Unlike `decompress`, this does not allocate whatever size a damaged header claims.
    stream = zstandard.ZstdDecompressor().decompressobj()
    try:
        data = b"".join([stream.decompress(chunk) for chunk in chunks])
    except zstandard.ZstdError as error:
        raise StateError(f"the state topic holds a damaged record ({error})") from error
    if not stream.eof:
        raise StateError("the state topic holds a record that is cut short")
    return data


@dataclass
class StateLog:
    """Where a partition's log stands. It makes the records that come next."""

    owner: Owner
    min_journal_bytes: int
    sequence: int | None = None
    """Of the last entry, or None until a whole snapshot is stored."""
    snapshot_bytes: int = 0
    journal_bytes: int = 0
    stale: bool = False
    """Asks for a snapshot, however short the journal."""
    _unwritten: deque[Record] = field(default_factory=deque)

    @property
    def snapshot_due(self) -> bool:
        outgrown = self.journal_bytes > max(self.snapshot_bytes, self.min_journal_bytes)
        return not self._unwritten and (outgrown or self.stale or self.sequence is None)

    @property
    def writing_snapshot(self) -> bool:
        return bool(self._unwritten)

    def resume(self, reader: "LogReader") -> None:
        assert reader.snapshot
        journal = reader.journal()
        self.sequence = reader.snapshot.sequence + len(journal)
        self.snapshot_bytes = reader.snapshot.size
        self.journal_bytes = sum(entry.size for entry in journal)

    def journal(self, entry: bytes) -> list[Record]:
        assert self.sequence is not None
        self.sequence += 1
        records = self._pack("journal", entry)
        self.journal_bytes += sum(len(key) + len(value) for key, value in records)
        return records

    def begin_snapshot(self, snapshot: bytes) -> None:
        self._unwritten = deque(self._pack("snapshot", snapshot))
        self.snapshot_bytes = sum(len(value) for _, value in self._unwritten)
        self.journal_bytes, self.stale = 0, False

    def continue_snapshot(self) -> list[Record]:
        count = min(len(self._unwritten), SNAPSHOT_CHUNKS_PER_COMMIT)
        records = [self._unwritten.popleft() for _ in range(count)]
        if records and not self._unwritten:
            self.sequence = self.sequence or 0
        return records

    def _pack(self, kind: Kind, data: bytes) -> list[Record]:
        packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)
        starts = range(0, len(packed), CHUNK_BYTES)
        keys = (
            ChunkKey(VERSION, self.owner, kind, self.sequence or 0, chunk, len(starts))
            for chunk in range(len(starts))
        )
        return [
            (msgspec.json.encode(key), packed[start : start + CHUNK_BYTES])
            for key, start in zip(keys, starts, strict=True)
        ]


@dataclass
class Entry:
    sequence: int
    offset: int
    chunks: list[bytes] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(map(len, self.chunks))


class LogReader:
    """Keeps, of the records that it is shown, the last whole snapshot and the journal since."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._partial: dict[Kind, Entry] = {}
        self._journal: list[Entry] = []
        self.snapshot: Entry | None = None
        self.last_offset = 0

    def add(self, offset: int, key: bytes | None, value: bytes | None) -> None:
        header = read_key(key)
        self._owner.require(header.owner)
        self.last_offset = offset
        if header.chunk == 0:  # This also drops a snapshot whose writer died halfway.
            self._partial[header.kind] = Entry(header.sequence, offset)
        entry = self._partial.get(header.kind)
        if not entry or (entry.sequence, len(entry.chunks)) != (header.sequence, header.chunk):
            raise StateError(f"the state topic lacks a record before offset {offset}: {_KEEP_ALL}")
        entry.chunks.append(value or b"")
        if len(entry.chunks) == header.chunks:
            del self._partial[header.kind]
            if header.kind == "journal":
                self._journal.append(entry)
            else:
                self.snapshot = entry
                self._journal = [later for later in self._journal if later.offset > entry.offset]

    def journal(self) -> list[Entry]:
        """The entries to apply to the snapshot, checked to have no gap."""
        first = self.snapshot.sequence + 1 if self.snapshot else -len(self._journal)
        found = [entry.sequence for entry in self._journal]
        if found != list(range(first, first + len(found))) or "journal" in self._partial:
            raise StateError(f"the state topic lacks part of its journal: {_KEEP_ALL}")
        return self._journal


_KEEP_ALL = (
    "records were deleted by retention or by hand. Name a new state_topic to start again, with "
    "--initial-state to be calibrated at once"
)
