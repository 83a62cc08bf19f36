"""The output file: plain CSV, one row for each prediction, in the order of the input."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamconf.replay.columns import Kind
from streamconf.replay.database import identifier, literal, reserve_memory
from streamconf.replay.reader import Table

__all__ = ["Writer"]

_FORMULA_STARTS = "=+-@\t\r\n"


class Writer:
    """Collects result columns beside the table's own rows, and then writes them all.

    The input columns in `before` and `after` are copied to either side of the results. A result
    column of integers with an entry in `vocabularies` is written as those words.
    """

    def __init__(
        self,
        table: Table,
        before: Sequence[str],
        after: Sequence[str],
        vocabularies: Mapping[str, Sequence[str]],
    ) -> None:
        self._table = table
        self._before, self._after = before, after
        self._vocabularies = vocabularies
        self._results: dict[str, str] = {}

    def add(self, positions: NDArray[np.int64], columns: Mapping[str, NDArray[Any]]) -> None:
        """Every row of the table must be added once, in any order if it was not in time order."""
        numbers, select, texts = {"position": positions}, ["position"], []
        for i, column in enumerate(columns.values()):
            if column.dtype.kind in "OUT":  # DuckDB takes arrays of text only through pandas
                texts.append(msgspec.json.encode(column.tolist()).decode())
                select.append(f"t{len(texts)}.text AS r{i}")
            else:
                numbers[f"r{i}"] = np.ascontiguousarray(column)
                select.append(f"r{i}")
        joins = "".join(
            f""" POSITIONAL JOIN (SELECT unnest(from_json(${n}, '["VARCHAR"]')) AS text) t{n}"""
            for n in range(1, len(texts) + 1)
        )
        database = self._table.database
        verb = "INSERT INTO results" if self._results else "CREATE OR REPLACE TABLE results AS"
        if not self._results:
            reserve_memory(database, len(self._table.columns) + len(columns))
            self._results = {
                name: self._result_sql(name, f"r{i}", column)
                for i, (name, column) in enumerate(columns.items())
            }
        database.register("batch", numbers)
        database.execute(f"{verb} SELECT {', '.join(select)} FROM batch{joins}", texts)
        database.unregister("batch")

    def write(self, path: Path) -> None:
        table = self._table
        # Without it, nothing would show which input row a result belongs to.
        cells = [("row", "input.position + 1")] if table.skipped else []
        cells += [*map(self._copy, self._before), *self._results.items()]
        cells += map(self._copy, self._after)
        select = ", ".join(f"{sql} AS {identifier(_as_text(name))}" for name, sql in cells)
        results = "results" if table.was_in_order else "(FROM results ORDER BY position)"
        table.database.execute(
            f"COPY (SELECT {select} FROM input POSITIONAL JOIN {results}) TO {literal(str(path))}"
            " (FORMAT csv, HEADER, COMPRESSION 'none', USE_TMP_FILE false)"
        )

    def _copy(self, name: str) -> tuple[str, str]:
        column, value = self._table.columns[name], self._table.sql_name(name)
        if column.kind is Kind.VERBATIM:
            is_number = f"try_cast(replace({value}, ',', '.') AS DOUBLE) NOTNULL"
            sql = f"nullif(CASE WHEN {is_number} THEN {value} ELSE {_text_sql(value)} END, '')"
        elif column.kind.is_text:
            sql = _text_sql(value)
        elif column.kind is Kind.COUNT:
            sql = f"{value}::INTEGER"
        else:
            sql = f"CASE WHEN NOT isnan({value}) THEN {_float_sql(value)} END"
        return column.header, sql

    def _result_sql(self, name: str, value: str, column: NDArray[Any]) -> str:
        if name in self._vocabularies:
            words = ", ".join(literal(_as_text(word)) for word in self._vocabularies[name])
            return f"[{words}][{value} + 1]"
        if column.dtype.kind in "OUT":
            return _text_sql(value)
        return _float_sql(value) if column.dtype.kind == "f" else value


def _as_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.startswith(tuple(_FORMULA_STARTS)) else text


def _text_sql(value: str) -> str:
    starts = ", ".join(str(ord(start)) for start in _FORMULA_STARTS)
    return f"CASE WHEN ascii({value}) IN ({starts}) THEN '''' || {value} ELSE {value} END"


def _float_sql(value: str) -> str:
    """The shortest digits that read back exactly. The JSON writer finds them in half the work.

    DuckDB reads numpy's NaN as NULL.
    """
    return (
        f"CASE WHEN isfinite({value}) THEN to_json({value})::VARCHAR"
        f" ELSE coalesce({value}::VARCHAR, 'nan') END"
    )
