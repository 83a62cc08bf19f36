"""The state of all keys, and the running of plans on it. `Calibrator` and the engine share it."""

import contextlib
import math
import operator
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.calibration import inputs
from streamconf.calibration.alarms import Alarm, AlarmSource
from streamconf.calibration.keys import Key, checked_key, key_seed, stored_key
from streamconf.calibration.ordering import Ordering
from streamconf.calibration.settings import ON_DRIFT, Settings
from streamconf.errors import InputError
from streamconf.kernels import checks, state, window, window_entries
from streamconf.kernels.entries import NO_ROOM, NOBODY, SHOWN, entries_for
from streamconf.kernels.heap import HEADER_WORDS
from streamconf.kernels.step import window_weight
from streamconf.kernels.views import WORD, Floats, Ints, offset_of
from streamconf.levels import rate_fields
from streamconf.storage.envelope import checked_array, require
from streamconf.storage.store import Store

CACHED_BYTES = 2 << 20
_POOL_ROWS = np.array([state.POOL])
_JUDGED = slice(state.JUDGED_AT, state.FIRST_TAILS_AT)


class Columns(NamedTuple):
    """What the rows of a plan point at."""

    key_rows: Ints
    predictions: Floats
    labels: Floats
    context: Floats


class Shown(NamedTuple):
    """The tickets that a plan asked to see. Bounds have a column per level, in the user's order."""

    lower: Floats
    upper: Floats
    details: NDArray[np.void]  # SHOWN records, if they were asked for
    alarms: list[tuple[int, Alarm]]  # each with the step of the plan that raised it


class Core:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings = settings.resolved()
        self.levels = settings.levels
        self.rows: dict[Key, int] = {}
        self.keys: list[Key] = [None]  # by row; the first is the pool's
        self.method = method = settings.chosen_method.kernels
        self.entries = entries_for(method, settings.drift.kernels if settings.drift else None)

        tails = settings.tails
        self.tail_words = len(tails) * method.TAIL.itemsize // WORD
        notes = len(tails) * method.NOTE.itemsize + len(self.levels) * state.INTERVAL.itemsize
        self.ticket_words: int = (method.TICKET.itemsize + notes) // WORD
        self.blank_ticket = inputs.NO_CONTEXT.tobytes().ljust(self.ticket_words * WORD, b"\0")
        self._level_places = [sorted(self.levels).index(level) for level in self.levels]

        self.store = Store(method.KEY, state.FIRST_TAILS_AT + self.tail_words)
        self.alarms = AlarmSource(self.store, method, settings.drift)
        self.store.add_rows(1)
        self.store.make_room(self.tail_words)
        self._write_settings()
        first_tails = self.store.heap[state.FIRST_TAILS_AT :][: self.tail_words].view(method.TAIL)
        first_tails["index"] = range(len(tails))
        first_tails["sign"] = [tail.sign for tail in tails]
        first_tails["miss_rate"] = [rate_fields(tail.miss_rate) for tail in tails]

    def rows_of(self, keys: Sequence[Any]) -> Ints:
        """The row of each key. New keys are added: all of them or, on an error, none."""
        with self.store.lock:
            with contextlib.suppress(KeyError, TypeError):
                return self._known_rows(keys)
            self.add_keys(self.unknown(keys))
            return self._known_rows(keys)

    def unknown(self, keys: Sequence[Any]) -> list[Key]:
        """Those of `keys` that have no row yet, if they are keys and within the limit."""
        try:
            new = [checked_key(key) for key in dict.fromkeys(keys) if key not in self.rows]
        except TypeError as error:
            raise InputError(f"key must be text or a whole number: {error}") from None
        if new and len(self.rows) + len(new) > self.settings.max_keys:
            raise InputError(
                f"key {new[-1]!r:.80} would pass the limit of {self.settings.max_keys:,} keys; "
                "raise max_keys if the keys are right"
            )
        return new

    def add_keys(self, keys: list[Key]) -> Ints:
        """Give each of some new, checked keys the next row, and return those rows."""
        with self.store.lock:
            first = self.store.add_rows(len(keys))
            self.store.column("seed")[first:] = [key_seed(key, self.settings.seed) for key in keys]
            self.keys += keys
            self.rows.update(zip(keys, range(first, len(self.keys)), strict=True))
            return np.arange(first, len(self.keys))

    def faults(self, predictions: Floats, context: Floats) -> NDArray[np.uint8]:
        """The code from `checks` of what is wrong with each prediction; 0 if nothing is."""
        faults = np.empty(len(predictions), np.uint8)
        checks.find_faults(self.store.heap, predictions, context, faults)
        return faults

    def refuse_faults(self, predictions: Floats, labels: Floats, context: Floats) -> None:
        """Raise for the first row of some columns that cannot be taken."""
        faults = self.faults(predictions, context)
        faults[np.abs(labels) > state.LARGEST_VALUE] = checks.BAD_LABEL
        if faults.any():
            row = int(np.flatnonzero(faults)[0])
            error = inputs.refusal_in(faults[row], predictions, labels, context, row)
            raise InputError(f"row {row}: {error}")

    def fault_in(self, prediction: float, ticket: bytearray) -> int:
        """The fault of one prediction, whose ticket has its context."""
        context = np.frombuffer(ticket, count=inputs.NO_CONTEXT.size).reshape(1, -1)
        return int(self.faults(np.array([prediction]), context)[0])

    def prepare_retry(self, code: int, **given: object) -> None:
        """After a call for one event has failed: make room if it needs that, or else refuse it."""
        if code != NO_ROOM:
            raise inputs.refusal(code, given)
        self.store.make_room()

    def execute(
        self,
        plan: NDArray[np.void],
        tickets: Floats,
        columns: Columns,
        outs: int,
        *,
        details: bool = False,
        p_values: bool = False,
    ) -> Shown:
        """Follow a plan over checked columns. `tickets` has a row per slot."""
        bounds = np.empty((2, outs, len(self.levels)))
        shown = np.zeros(outs if details else 0, SHOWN)
        alarms: list[tuple[int, Alarm]] = []
        store, done, issued = self.store, 0, int(self._record()["issued"])
        order = self._ordering(plan, tickets, columns.key_rows)
        while True:
            done, alarmed = self.entries.run(
                store.heap,
                store.keys,
                (tickets.reshape(-1), order.scratch.reshape(-1)),
                (order.plan, order.origins, issued),
                done,
                tuple(columns),
                (bounds, shown),
                details and p_values,
            )
            if alarmed != NOBODY:
                if alarm := self.alarms.fetch(self.keys[alarmed], alarmed):
                    alarms.append((order.original_step(done - 1), alarm))
            elif done == len(plan):
                break
            else:
                store.make_room()
        if len(order.origins):
            order.put_back(tickets)
            self._record()["issued"] = issued + order.issued
            alarms.sort(key=operator.itemgetter(0))
        in_order = self._level_places == sorted(self._level_places)
        lower, upper = bounds if in_order else bounds[:, :, self._level_places]
        return Shown(lower, upper, shown, alarms)

    def window_weight(self, row: int, ticket: Any) -> float:
        """The weight that a ticket's score would have in its key's window now."""
        with self.store.lock:
            key = self.store.keys.view(np.recarray)[row]
            return window_weight(key, np.rec.array(ticket)[()])

    def ticket_rows(self, tickets: Floats) -> Ints:
        """A view of the key row that each ticket names."""
        return tickets[:, offset_of(state.TICKET, "row") // WORD].view(np.int64)

    def checked_tickets(self, stored: Any) -> Floats:
        tickets = checked_array(stored, np.float64, -1, self.ticket_words)
        rows = self.ticket_rows(tickets)
        require(((rows > state.POOL) & (rows < len(self.keys))).all(), "a ticket has no key")
        return tickets

    def effective_sizes(self, rows: Ints) -> Floats:
        sizes = np.empty(len(rows))
        with self.store.lock:
            places = self.store.places(rows, "window")
            window_entries.effective_sizes(self.store.heap, self.store.key_words(), places, sizes)
        return sizes

    def export(self, rows: Ints | None = None) -> dict[str, Any]:
        """The shared state, with that of the keys in `rows`: all of them by default."""
        self.alarms.require_saveable()
        with self.store.lock:
            rows = np.arange(1, len(self.keys)) if rows is None else rows
            judged = self.store.heap[_JUDGED].view(np.int64)
            return {
                "settings": self.settings,
                "fingerprint": int(self._record()["fingerprint"]),
                "issued": int(self._record()["issued"]),
                "judged": np.trim_zeros(judged, "b").copy(),
                "pool": self.store.export(_POOL_ROWS),
                "keys": [self.keys[row] for row in rows.tolist()],
                "state": self.store.export(rows),
            }

    @classmethod
    def restore(cls, content: dict[str, Any]) -> Self:
        """The shared state alone; `adopt` brings the keys."""
        core = cls(msgspec.convert(content["settings"], Settings))
        require(0 <= content["issued"] < 2**62, "the count of predictions is impossible")
        core._record()["fingerprint"] = content["fingerprint"]
        core._record()["issued"] = content["issued"]
        judged = checked_array(content["judged"], np.int64, -1)
        core.store.heap[_JUDGED].view(np.int64)[: len(judged)] = judged
        core.store.restore(_POOL_ROWS, content["pool"])
        return core

    def adopt(self, content: dict[str, Any]) -> Ints:
        """Add the keys of an `export` with the same settings, and return their rows here."""
        keys = [stored_key(key) for key in content["keys"]]
        require(len(set(keys) - self.rows.keys()) == len(keys), "a key is there twice")
        rows = self.add_keys(keys)
        self.store.restore(rows, content["state"])
        tails, limits = (
            self.store.column(*f)[rows] for f in (("tails", "size"), ("window", "limit"))
        )
        unopened = (tails == 0) & (limits == 0)
        require((unopened | (tails == self.tail_words) & (limits > 0)).all(), "a key is malformed")
        return rows

    def _known_rows(self, keys: Sequence[Any]) -> Ints:
        return np.fromiter(map(self.rows.__getitem__, keys), np.int64, len(keys))

    def _ordering(self, plan: NDArray[np.void], tickets: Floats, key_rows: Ints) -> Ordering:
        """By key if the state is too large for the cache, and a key has several steps."""
        keys, size = len(self.keys), self.store.heap.nbytes + self.store.keys.nbytes
        worth_it = size > CACHED_BYTES and keys > 2 and len(plan) > max(2 * keys, len(tickets) / 8)
        if self.settings.pool or not worth_it:
            return Ordering.as_given(plan)
        return Ordering.by_key(plan, key_rows, self.ticket_rows(tickets), keys, self.ticket_words)

    def _record(self) -> NDArray[np.void]:
        return self.store.record(HEADER_WORDS, state.SETTINGS)

    def _write_settings(self) -> None:
        settings, method = self.settings, self.settings.chosen_method
        remembers_serials = settings.on_drift in ("reweight", "reset")
        last_entry_word = window.SERIAL if remembers_serials else window.SCORE
        shared: dict[str, Any] = {
            "fingerprint": zlib.crc32(msgspec.msgpack.encode(settings, enc_hook=repr)),
            "levels": len(self.levels),
            "first_level": self._level_places[0],
            "tails_per_level": len(settings.tails) // len(self.levels),
            "symmetric": settings.symmetric,
            "banded": settings.score == "cqr",
            "online_scale": settings.score == "normalized",
            "needs_warm_up": True,
            "pooled": settings.pool,
            "floor": settings.limits[0],
            "ceiling": settings.limits[1],
            "window": settings.window,
            "last_entry_word": window.TIME if settings.max_age else last_entry_word,
            "max_age": settings.max_age or 0.0,
            "ticket_words": self.ticket_words,
        } | method.shared_settings(float(settings.tails[-1].miss_rate))
        if settings.drift:
            shared["drift"] = settings.drift.tuning(ON_DRIFT.index(settings.on_drift))
        for name, value in shared.items():
            self._record()[name] = value
        own = self.store.record(state.METHOD_SETTINGS_AT, self.method.SETTINGS)
        for name in self.method.SETTINGS.names:
            own[name] = math.nan if getattr(method, name) is None else getattr(method, name)
