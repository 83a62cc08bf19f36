"""CSV and its relatives: find the header and the separator, and tidy what DuckDB refuses."""

import contextlib
import csv
import itertools
import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamconf.errors import InputError
from streamconf.replay.columns import Column, count_matches, match_columns
from streamconf.replay.database import file_literal, literal
from streamconf.replay.sources import Source
from streamconf.replay.totals import ends_with_total

__all__ = ["Delimited"]

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 100
MAX_LINE_BYTES = 1 << 20
_WIDEST_IN_PLACE = 1000  # DuckDB sets memory aside for every column, wanted or not
_LINE_END = re.compile(rb"[\r\n]")


class Delimited(Source):
    """DuckDB reads a regular file in place.

    A very wide one, or one with a title, mixed line ends or ragged rows, first goes through
    Python's csv module, which is slower but can say what it found on each line.
    """

    def __init__(self, path: Path, scratch: Path, columns: Sequence[Column]) -> None:
        _require_short_lines(path)
        self._path = path
        self._tidied = scratch / "tidied"
        self._title_lines, self._separator, self.headers = _find_header(path, columns)
        self.places = match_columns(columns, self.headers)
        # Semicolons are what spreadsheets write where the decimal mark is a comma.
        self.usual_decimal = None if self._separator == ";" else "."
        self.may_end_with_totals = ends_with_total(path)

    def sql(self) -> str:
        if self._title_lines or len(self.headers) > _WIDEST_IN_PLACE:
            self.tidy()
        cells = [f"c{place}" for place in range(len(self.headers))]
        if self._tidied.exists():
            cells = [f"c{place}" for place in self._wanted()]
            scan = _scan_sql(self._tidied, ",", ["position", "intact", *cells])
            typed = "position::BIGINT AS position, intact = '1' AS intact"
            return f"(SELECT * REPLACE ({typed}) FROM {scan})"
        scan = _scan_sql(self._path, self._separator, cells)
        filled = f"CASE WHEN c0 >= '!' THEN true ELSE trim(concat({', '.join(cells)})) <> '' END"
        return (
            f"(FROM (SELECT row_number() OVER () - 1 AS position, true AS intact, * FROM {scan})"
            f" WHERE {filled})"
        )

    def tidy(self) -> bool:
        if self._tidied.exists():
            return False
        wanted, width = self._wanted(), len(self.headers)
        with self._tidied.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["position", "intact", *wanted])
            for position, (_, cells) in enumerate(self._records()):
                if not "".join(cells).strip():
                    continue
                if len(cells) == width or self._is_intact(cells):
                    cells += [""] * (width - len(cells))
                    writer.writerow([position, 1, *[cells[place] for place in wanted]])
                else:
                    writer.writerow([position, 0, *[""] * len(wanted)])
        return True

    def _is_intact(self, cells: list[str]) -> bool:
        """Whether a record differs from the header only by trailing separators."""
        surplus = cells[len(self.headers) :] + self.headers[len(cells) :]
        return not "".join(surplus).strip()

    def locate(self, position: int) -> tuple[str, str]:
        line, cells = next(itertools.islice(self._records(), position, None))
        shown = self._separator.join(cells)[:60]
        if self._is_intact(cells):
            return f"line {line}", f"{shown!r} holds the totals of the rows above it"
        return f"line {line}", (
            f"{shown!r} has {len(cells)} cell{'s' * (len(cells) != 1)} "
            f"where the header has {len(self.headers)}"
        )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record below the header with its first line, counted as DuckDB counts them."""
        with self._path.open(encoding="utf-8", newline="") as file:
            lines = itertools.islice(file, self._title_lines, None)
            reader = csv.reader(
                lines, delimiter=self._separator, skipinitialspace=True, strict=True
            )
            lines_read = 0
            try:
                next(reader)
                lines_read = reader.line_num
                for cells in reader:
                    if cells or len(self.headers) == 1:
                        yield self._title_lines + lines_read + 1, cells
                    lines_read = reader.line_num
            except csv.Error as error:
                line = self._title_lines + lines_read + 1
                raise InputError(f"line {line}: check its quotation marks ({error})") from None


def _require_short_lines(path: Path) -> None:
    """DuckDB drops a last line that outgrows its buffer, and says nothing."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in range(0, len(data) - MAX_LINE_BYTES, MAX_LINE_BYTES):
            if not _LINE_END.search(data, start, start + MAX_LINE_BYTES):
                raise InputError(f"the line at byte {start:,} is longer than the limit of 1 MiB")


def _scan_sql(path: Path, separator: str, names: Sequence[str]) -> str:
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({file_literal(path)}, columns = {{{columns}}}, delim = {literal(separator)},"
        " header = true, quote = '\"', escape = '\"', auto_detect = false, buffer_size = 4194304,"
        " hive_partitioning = false, compression = 'none')"
    )


def _find_header(path: Path, columns: Sequence[Column]) -> tuple[int, str, list[str]]:
    """The first of the lines that name the most wanted columns, its separator and its cells."""
    with path.open(encoding="utf-8", newline="") as file:
        lines = [file.readline(1 << 20) for _ in range(HEADER_SEARCH_LINES)]
    candidates = []
    for number, separator in itertools.product(range(len(lines)), SEPARATORS):
        if lines[number].strip():
            with contextlib.suppress(csv.Error):
                reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
                candidates.append((number, separator, next(reader)))
    if not candidates:
        raise InputError("it has no header line")
    best = max(candidates, key=lambda candidate: count_matches(columns, candidate[2]))
    if count_matches(columns, best[2]):
        return best
    return max(candidates, key=lambda candidate: len(candidate[2]))
