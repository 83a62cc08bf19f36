"""From a file to checked frames of typed columns, in time order.

The whole file is parsed and checked before the first batch, so a bad row costs no work and
leaves no output. Meanwhile the rows of a large file wait on disk.
"""

import contextlib
import itertools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamconf.engine.config.replay import ReadOptions
from streamconf.errors import InputError, SettingError
from streamconf.replay.cells import Spelling
from streamconf.replay.columns import Column, Kind, match_columns
from streamconf.replay.epochs import from_local
from streamconf.replay.faults import MALFORMED, Faults
from streamconf.replay.numbers import look_like_numbers
from streamconf.replay.opening import not_text, open_source
from streamconf.replay.sources import Source, cell_name
from streamconf.replay.spool import Spool, regroup
from streamconf.replay.totals import flag_totals

__all__ = ["BATCH_ROWS", "Skipped", "Table", "read_table"]

BATCH_ROWS = 1 << 16
SAMPLE_ROWS = 500
_KEPT_BYTES = 96 << 20
_BATCH_BYTES = 32 << 20
_REFUSED = "refused by the engine"

Wanted = Sequence[Column]
MoreColumns = Callable[[Sequence[str]], Wanted]


@dataclass
class Skipped:
    """Rows that were left out for one reason, and the first of them."""

    reason: str
    rows: int
    example: str


@contextlib.contextmanager
def read_table(
    path: Path, columns: Wanted, options: ReadOptions | None = None, more: MoreColumns | None = None
) -> Iterator["Table"]:
    """Read and check a CSV, TSV, JSON Lines or Parquet file, gzipped or not.

    `more` is given the file's headers and returns further columns to read, for those whose
    names are not known beforehand.
    """
    options = options or ReadOptions()
    _require_known_zone(options.time_zone)
    with (
        tempfile.TemporaryDirectory(prefix="streamconf-") as folder,
        tempfile.TemporaryFile(buffering=0) as scratch,
    ):
        try:
            source = open_source(path, Path(folder), columns, options)
            if more:
                source.places |= match_columns(more(source.headers), source.headers)
            table = Table(path, source, options, scratch)
        except UnicodeDecodeError:
            raise InputError(f"{path}: {not_text(options.encoding)}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{path}: it cannot be read, and may be damaged ({reason})") from error
        yield table


class Table:
    """The usable rows of a file."""

    columns: dict[str, Column]
    vocabularies: dict[str, list[str]]  # the texts of each coded column, by code
    was_in_order: bool

    def __init__(self, path: Path, source: Source, options: ReadOptions, scratch: IO[bytes]):
        self.path, self.scratch = path, scratch
        self._source, self.may_skip = source, options.skip_bad_rows
        # Parse the file as its first rows suggest, and look at all rows only if that fails.
        head = [frame.head(SAMPLE_ROWS) for frame in itertools.islice(self._records(), 1)]
        spelling = Spelling.infer(source, lambda: head, options)
        faults = self._parse(spelling)
        in_doubt = faults.counts or self._has_numbers_among_categories()
        if in_doubt and (better := Spelling.infer(source, self._records, options)) != spelling:
            faults = self._parse(spelling := better)
        self.skipped = self._explain(faults, spelling)
        self.size = self._rows.rows
        if not self.size:
            because = f" that can be used: {self.skipped[0].example}" if self.skipped else ""
            raise InputError(f"there are no rows below the header{because}")

    def batches(self, size: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        """The rows in time order, ties in the file's order, each with its `position` in the file.

        Numbers and times (epoch seconds) are floats, NaN where blank. A coded column holds
        indexes into its vocabulary. Very long rows come in batches of less than `size`.
        """
        size = min(size, self._rows.rows_in(_BATCH_BYTES))
        return regroup(self._rows if self.was_in_order else self._rows.sorted_by("time"), size)

    def discard(self, positions: NDArray[np.int64], why: str) -> None:
        """Count rows that were read well but refused later. `why` is about the first of them."""
        if not self.skipped or self.skipped[-1].reason != _REFUSED:
            self.skipped.append(Skipped(_REFUSED, 0, f"{self.locate(int(positions[0]))}: {why}"))
        self.skipped[-1].rows += len(positions)

    def locate(self, position: int) -> str:
        """Where in the file a row is, as "line 12"."""
        return self._source.locate(position)[0]

    def _records(self) -> Iterator[pl.DataFrame]:
        return (frame for frame in self._source.frames() if frame.height)

    def _parse(self, spelling: Spelling) -> Faults:
        self.columns = {column.name: column for column in spelling.columns}
        self.scratch.truncate(0)
        self._rows, self.was_in_order, latest = Spool(self.scratch, _KEPT_BYTES), True, -math.inf
        faults = Faults(self.columns)
        coders = {name: _Coder() for name in self._named(Kind.CODED)}
        frames: Iterator[pl.DataFrame] = (
            frame.select("position", "intact").hstack(spelling.read(frame))
            for frame in self._records()
        )
        if self._source.may_end_with_totals:
            frames = flag_totals(frames, self._named(Kind.NUMBER))
        for frame in map(faults.sift, frames):
            if "time" in self.columns and frame.height:
                times = frame["time"]
                self.was_in_order &= times[0] >= latest and times.is_sorted()
                latest = times[-1]
            self._rows.append(frame.with_columns(code(frame[n]) for n, code in coders.items()))
        self.vocabularies = {name: coder.texts() for name, coder in coders.items()}
        return faults

    def _named(self, kind: Kind) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind is kind]

    def _has_numbers_among_categories(self) -> bool:
        """Any cell passes for a category, so no fault shows that the first rows were untypical."""
        features = [column.name for column in self._source.places if column.kind is Kind.FEATURE]
        texts = [text for name in features for text in self.vocabularies.get(name, ())]
        return bool(texts) and look_like_numbers(pl.Series(texts)).any()

    def _explain(self, faults: Faults, spelling: Spelling) -> list[Skipped]:
        if self.may_skip and (names := sorted(faults.counts.keys() - {MALFORMED})):
            self._require_settled(names, spelling)
        skipped = []
        for name, position in sorted(faults.firsts.items(), key=lambda first: first[1]):
            reason, example = self._describe(name, position, spelling)
            if not self.may_skip:
                raise InputError(example + _offer_skipping(sum(faults.counts.values())))
            skipped.append(Skipped(reason, faults.counts[name], example))
        return skipped

    def _require_settled(self, names: Sequence[str], spelling: Spelling) -> None:
        """To skip each 1,234 would be to drop the largest values, which are not bad at all."""
        for frame, name in ((frame, name) for frame in self._records() for name in names):
            if (position := spelling.first_unsettled(name, frame)) is not None:
                raise InputError(self._describe(name, position, spelling)[1])

    def _describe(self, name: str, position: int, spelling: Spelling) -> tuple[str, str]:
        """The kind of a row's fault, and the fault in full."""
        where, malformation = self._source.locate(position)
        if name == MALFORMED:
            return "malformed line", f"{where}: {malformation}"
        place = next(n for column, n in self._source.places.items() if column.name == name)
        header = f"column {self._source.headers[place].strip()!r}"
        frame = next(frame for frame in self._records() if frame["position"][-1] >= position)
        cell = frame.filter(position=position)[cell_name(place)].cast(pl.String).item()
        return f"bad value in {header}", f"{where}, {header}: {spelling.complaint(name, cell)}"


class _Coder:
    """Numbers a column's texts as they first come."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets the texts once no series refers to them.
        self._keeper = pl.Series(dtype=pl.Categorical(self._categories))

    def __call__(self, texts: pl.Series) -> pl.Series:
        return texts.cast(self._keeper.dtype).to_physical()

    def texts(self) -> list[str]:
        return self._categories.to_series().to_list()


def _require_known_zone(zone: str) -> None:
    try:
        from_local(pl.Series([0.0]), zone)
    except pl.exceptions.ComputeError:
        raise SettingError(f"time zone {zone!r} is unknown; write it as Europe/Oslo") from None


def _offer_skipping(bad_rows: int) -> str:
    if bad_rows == 1:
        return "\nMend this row, or pass --skip-bad-rows to leave it out."
    return f"\n{bad_rows:,} rows are bad. Mend them, or pass --skip-bad-rows to leave them out."
