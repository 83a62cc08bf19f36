"""Turns a table's rows into the engine's events, with each label at its due place."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamconf.calibration.settings import seconds
from streamconf.engine.config import Config
from streamconf.engine.events import Events, Identities, Texts, identify
from streamconf.errors import InputError, StateError
from streamconf.kernels.views import Ints
from streamconf.replay.fields import CLASS, FEATURE, feature_names
from streamconf.replay.reader import BATCH_ROWS, Table
from streamconf.replay.rows import Rows
from streamconf.replay.schedule import LabelSchedule, Released
from streamconf.storage.envelope import checked_array, checking, require

__all__ = ["EARLIER_FILE", "Fed", "Feed"]

EARLIER_FILE = -1  # the position of a label that a resumed run has inherited
# Keeps ids made from row numbers apart from the real ids of a deployment seeded with this state.
_MADE_UP = np.uint64(0x5EED)


class Fed(NamedTuple):
    """Some rows, and their predictions merged with the labels that arrive among them.

    A prediction's `tag` is its row's number in time order, counted on through resumed runs.
    """

    frame: pl.DataFrame
    rows: Rows  # the same, without the text
    events: Events
    positions: NDArray[np.int64]  # of each event's row in the file


class Feed:
    def __init__(self, table: Table, config: Config) -> None:
        self._table = table
        self._keys = list(table.vocabularies.get("key", [""]))
        self._features = {name: self._categories(name) for name in feature_names(config)}
        self.has_features = bool(self._features or config.learner)
        self._wait = config.replay.delay
        if self._wait is None and "label_time" not in table.columns:
            self._wait = 0
        if self._wait is None and "time" not in table.columns:
            raise InputError(
                f"{table.path}: it has label times but no column {config.fields.time!r} to compare "
                'them with; name that column with time = "NAME" under [fields], or pass --delay'
            )
        carry = ["position", "key", "identity", *table.columns.keys() & {"y"}]
        rows_late = self._wait if isinstance(self._wait, int) else None
        self.schedule = LabelSchedule(rows_late, carry)

    @property
    def labels_revealed(self) -> str:
        if isinstance(self._wait, int):
            return f"{self._wait:,} row{'s' * (self._wait > 1)} late" if self._wait else "at once"
        return f"{self._wait} late" if self._wait else "at their label times"

    def batches(self, size: int = BATCH_ROWS) -> Iterator[Fed]:
        for frame in self._table.batches(size):
            rows = Rows(
                {c.name: c.to_numpy() for c in frame if c.dtype != pl.String or c.name == "y"}
            )
            self._require_later(rows)
            numbers = self.schedule.rows_seen + np.arange(rows.size)
            rows["key"] = rows.get("key", np.zeros(rows.size)).astype(np.int64)
            rows["identity"] = self._identify(frame, rows["key"], numbers)
            rows["row"] = numbers
            if isinstance(self._wait, str):
                rows["label_time"] = rows["time"] + seconds("delay", self._wait)
            self._no_rows = rows.take(np.arange(0))
            yield self._merge(frame, rows, self.schedule.release(rows))

    def remaining(self, size: int = BATCH_ROWS) -> Iterator[Fed]:
        """The labels that were still on their way after the last of the `batches`."""
        labels, slots = self.schedule.flush()
        for start in range(0, len(slots), size):
            part = slice(start, start + size)
            yield self._merge(
                pl.DataFrame(), self._no_rows, Released(labels.take(part), slots[part])
            )

    def export(self) -> dict[str, Any]:
        """What `resume` needs. Key codes and positions mean nothing in another file."""
        waiting = self.schedule.in_flight
        used, waiting["key"] = np.unique(waiting["key"], return_inverse=True)
        del waiting["position"]
        return {
            "rows": self.schedule.rows_seen,
            "last_time": self.schedule.last_time,
            "delay": self.schedule.delay,
            "keys": [self._keys[code] for code in used.tolist()],
            "labels": {n: c.tolist() if c.dtype == object else c for n, c in waiting.items()},
        }

    def resume(self, saved: Any) -> None:
        with checking("replay"):
            schedule, labels = self.schedule, saved["labels"]
            schedule.rows_seen = int(saved["rows"])
            schedule.last_time = None if saved["last_time"] is None else float(saved["last_time"])
            if not (size := len(labels["row"])):
                return
            if saved["delay"] != schedule.delay:
                was = (
                    "by their times" if saved["delay"] is None else f"with --delay {saved['delay']}"
                )
                raise StateError(f"the saved run has labels on their way; reveal them {was} again")
            codes = {key: code for code, key in enumerate(self._keys)}
            recoded = np.array([codes.setdefault(str(key), len(codes)) for key in saved["keys"]])
            self._keys = list(codes)
            y = labels["y"]
            waiting = Rows(
                position=np.full(size, EARLIER_FILE),
                key=recoded[checked_array(labels["key"], np.int64, size)],
                identity=checked_array(labels["identity"], np.uint64, size, 2),
                y=np.array(y, object)
                if isinstance(y, list)
                else checked_array(y, np.float64, size),
                row=checked_array(labels["row"], np.int64, size),
                due=checked_array(
                    labels["due"], float if saved["delay"] is None else np.int64, size
                ),
            )
            require(len(waiting["y"]) == size, "a label has no value")
            schedule.hold(waiting)

    def _require_later(self, rows: Rows) -> None:
        last = self.schedule.last_time
        if last is not None and "time" in rows and rows["time"][0] < last:
            where = self._table.locate(int(rows["position"][0]))
            raise InputError(
                f"{self._table.path}: {where} is {last - rows['time'][0]:,.10g} s before the end "
                "of the saved run, so its interval would rest on later labels; give later rows"
            )

    def _identify(self, frame: pl.DataFrame, codes: Ints, numbers: Ints) -> Identities:
        keys = self._keys
        if len(keys) > 2 * len(codes):  # hashing every key for every batch would be the main cost
            used, codes = np.unique(codes, return_inverse=True)
            keys = [keys[code] for code in used.tolist()]
        if "id" in frame:
            ids = frame["id"].str
            lengths = ids.len_chars().cast(pl.Int64).to_numpy(writable=True)
            return identify(keys, codes, Texts(ids.join().cast(pl.Binary).item(), lengths))
        identity = identify(keys, codes, numbers)
        identity[:, 0] ^= _MADE_UP
        return identity

    def _merge(self, frame: pl.DataFrame, rows: Rows, released: Released) -> Fed:
        labels, is_label = released.labels, released.is_label(rows.size)
        order = np.empty(len(is_label), np.intp)
        order[np.flatnonzero(~is_label)] = np.arange(rows.size)
        order[np.flatnonzero(is_label)] = np.arange(rows.size, len(order))

        def merged(of_rows: Any, of_labels: Any, blank: Any = np.nan) -> Any:
            if of_rows is None:
                of_rows = np.full(rows.size, blank)
            if of_labels is None:
                of_labels = np.full(labels.size, blank)
            return np.concatenate([of_rows, of_labels]).take(order, axis=0)

        def optional(of_rows: Any, of_labels: Any = None, blank: Any = np.nan) -> Any:
            return None if of_rows is of_labels is None else merged(of_rows, of_labels, blank)

        y = labels.get("y")
        y_text, y_number = (y, None) if y is not None and y.dtype == object else (None, y)
        horizon = rows["horizon"].astype(np.int64) if "horizon" in rows else None
        events = Events(
            is_label=is_label,
            keys=self._keys,
            key_codes=merged(rows["key"], labels["key"]),
            identity=merged(rows["identity"], labels["identity"]),
            time=merged(rows.get("time"), labels.get("time")),
            value=merged(rows.get("y_pred", rows.get("score")), y_number),
            payload=optional(_probabilities(rows), y_text, None),
            features=optional(self._feature_dicts(rows), blank=None),
            horizon=optional(horizon, blank=0),
            weight=optional(rows.get("weight")),
            scale=optional(rows.get("scale")),
            band_low=optional(rows.get("band_low")),
            band_high=optional(rows.get("band_high")),
            tag=merged(rows["row"], None),
        )
        return Fed(frame, rows, events, merged(rows["position"], labels["position"]))

    def _categories(self, feature: str) -> NDArray[np.object_] | None:
        texts = self._table.vocabularies.get(FEATURE + feature)
        return None if texts is None else np.array([text or None for text in texts], object)

    def _feature_dicts(self, rows: Rows) -> NDArray[np.object_] | None:
        if not self.has_features:
            return None
        columns = {}
        for name, categories in self._features.items():
            values = rows[FEATURE + name]
            if categories is None:
                columns[name] = np.where(np.isnan(values), np.array(None), values)
            else:
                columns[name] = categories[values]
        return _dicts(columns, rows.size)


def _probabilities(rows: Rows) -> NDArray[np.object_] | None:
    classes = {n.removeprefix(CLASS): column for n, column in rows.items() if n.startswith(CLASS)}
    return _dicts(classes, rows.size) if classes else None


def _dicts(columns: dict[str, NDArray[Any]], size: int) -> NDArray[np.object_]:
    """A dict for each row, without the values that are None."""
    dicts: list[dict[str, Any]] = [{} for _ in range(size)]
    for name, column in columns.items():
        for row, value in zip(dicts, column.tolist(), strict=True):
            if value is not None:
                row[name] = value
    return np.fromiter(dicts, object, size)
