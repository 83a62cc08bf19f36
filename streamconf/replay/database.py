"""The scratch DuckDB database in which a file is parsed, ordered and written."""

import glob
from pathlib import Path

import duckdb

__all__ = ["Database", "connect", "file_literal", "identifier", "literal", "reserve_memory"]

Database = duckdb.DuckDBPyConnection

# Tables and sorts that outgrow this spill to the scratch folder, which keeps memory flat.
MEMORY_MB = 128
MEMORY_MB_PER_COLUMN = 2


def connect(scratch: Path) -> Database:
    return duckdb.connect(
        config={
            # One thread costs the least CPU in all, and keeps rows in the order of the file.
            "threads": 1,
            "memory_limit": f"{MEMORY_MB}MB",
            "temp_directory": str(scratch / "spill"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
    )


def reserve_memory(database: Database, columns: int) -> None:
    """Raise the limit to fit the table's width: each column needs a few blocks in memory."""
    database.execute(f"SET memory_limit = '{MEMORY_MB + MEMORY_MB_PER_COLUMN * columns}MB'")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: Path) -> str:
    """A literal for just this file: DuckDB would take brackets and stars for a pattern."""
    return literal(glob.escape(str(path.absolute())))
